"""fakelan run: devices for as long as a command runs."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from .._clock.virtual import TestClock
from .._control.addresses import address
from .._errors import TrafficError, UsageError
from .._format.fixture import Fixture
from .._intercept.proxies import bypassing
from .._lan.device import Device
from .._lan.lan import Lan
from .._programs.relay import Relay
from .._sandbox.namespace import Namespace
from .._sandbox.private_lan import PrivateLan
from .._system.commands import Supervisor
from .._table import ServicePorts
from .serving import Options, Served, serving, serving_options
from .templates import rendered
from .traffic import to_stderr
from .watchdog import watchdog

_CHOSEN_BY_THE_NETWORK = ("host", "advertise", "port", *ServicePorts.__annotations__, "control_host", "allow")


def _variables(served: Served) -> dict[str, str]:
    """What tells the command where the devices and the control API are, and to use no proxy for them."""
    found = {"FAKELAN_CONTROL_URL": served.control}
    if served.token:
        found["FAKELAN_CONTROL_TOKEN"] = served.token
    owners = dict.fromkeys(found, "the control API")
    for device in served.lan.devices.values():
        prefix = "FAKELAN_" + re.sub(r"[^A-Z0-9]", "_", device.name.upper())
        ports = {f"{protocol.upper()}_PORT": str(port) for protocol, port in device.ports.items()}
        told = {
            key.upper(): str(value) for key, value in address(device).items() if key not in ("name", "ports")
        }
        for suffix, value in (told | ports).items():
            name = f"{prefix}_{suffix}"
            if owners.setdefault(name, device.name) != device.name:
                raise UsageError(f"{device.name} and {owners[name]} would both set {name}; rename the folder")
            found[name] = value
    hosts = ["127.0.0.1", ".local", *(device.host for device in served.lan.devices.values())]
    lan = served.lan
    return found | (lan.variables() if isinstance(lan, PrivateLan) else bypassing(os.environ, hosts))


def _refuse(names: Sequence[str], other: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} can't go with {other}")


class _LanOfOwnAddresses(Lan):
    """A LAN on which every device is added as with `own_address=True`."""

    def _start(
        self,
        fixture: Fixture,
        name: str | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        tls: bool | None = None,
        *rest: Any,
        **named: Any,
    ) -> Device:
        host, ports = self._own_address(fixture, host, ports, tls=tls)
        return super()._start(fixture, name, state, host, ports, tls, *rest, **named)


def _private_network(stack: ExitStack) -> Callable[..., Lan]:
    _refuse(
        [*_CHOSEN_BY_THE_NETWORK, "own_addresses", "reach"],
        "--private-network, which has addresses of its own",
    )
    namespace = Namespace()
    stack.callback(namespace.close)
    return partial(PrivateLan, namespace)


class _Run(click.Command):
    """A click command that leaves all after the first -- to the program that it runs, options included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["words"] = args[cut + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


@click.command("run", cls=_Run)
@serving_options
@click.option(
    "--private-network",
    is_flag=True,
    help="Give devices their real ports, multicast and broadcast, and cut off the real network. Linux; needs no root.",
)
@click.option(
    "--clock",
    is_flag=True,
    help="Stop time for the devices and for Node and Python programs, until POST /api/clock/advance. Implies --reach.",
)
@click.option(
    "--reach",
    is_flag=True,
    help="Give Node and Python programs the devices' names, real ports and discovery, and block the real network.",
)
@click.option(
    "--own-addresses", is_flag=True, help="Give each device a loopback address, with its real ports. Linux."
)
@click.option(
    "--template",
    "templates",
    type=(click.Path(exists=True, dir_okay=False, path_type=Path), click.Path(path_type=Path)),
    multiple=True,
    metavar="TEMPLATE FILE",
    help="Render a template, with the devices' addresses, into a file that lasts while the command runs.",
)
@click.option("--expect-unmatched", is_flag=True, help="Don't fail on messages that no rule matches.")
def command(
    options: Options,
    private_network: bool,
    clock: bool,
    reach: bool,
    own_addresses: bool,
    templates: tuple[tuple[Path, Path], ...],
    expect_unmatched: bool,
    words: list[str],
) -> None:
    """Serve devices while a command runs.

    The command finds them in FAKELAN_<NAME>_URL, _HOST and _<PROTOCOL>_PORT, and the control API in
    FAKELAN_CONTROL_URL. The exit code is the command's, or 1 if it succeeded and a message went unmatched.
    """
    if not words or not words[0]:
        raise click.UsageError("name a command after --, as in: fakelan run wled -- npm test")
    with ExitStack() as stack:
        if private_network:
            make_lan = _private_network(stack)
        else:
            if own_addresses:
                _refuse(["host", "advertise", "port"], "--own-addresses")
            make_lan = partial(_LanOfOwnAddresses if own_addresses else Lan, reach=reach or clock)
        test_clock = TestClock() if clock else None
        supervisor = Supervisor()
        with watchdog(lambda: bool(supervisor.pending_signal())):
            served = stack.enter_context(serving(options, partial(make_lan, clock=test_clock)))
        if expect_unmatched:
            served.lan.expect_unmatched()
        environment = {**os.environ, **_variables(served)}
        for template, target in templates:
            stack.enter_context(rendered(template, target, served))
        if clock or reach:
            relay = Relay(words[0], served.lan, test_clock)
            stack.callback(relay.close)
            environment = relay.environment(environment)
        try:
            code = supervisor.run(words, environment)
        except OSError as error:
            to_stderr(f"Error: can't run {words[0]}: {error.strerror}\n")
            code = 127 if isinstance(error, FileNotFoundError) else 126
    try:
        served.lan.check()
    except TrafficError as problems:
        text = str(problems).replace("call lan.expect_unmatched()", "pass --expect-unmatched")
        text = re.sub(r"add (\S+) to fakelan_allow.*", r"pass --allow \1.", text)
        to_stderr(f"\nError: {text}\n")
        code = code or 1
    sys.exit(code)
