"""fakelan run: devices for as long as a command runs."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import click
from click.core import ParameterSource

from .._control.addresses import address
from .._errors import TrafficError, UsageError
from .._intercept.proxies import bypassing
from .._lan.lan import Lan
from .._sandbox.namespace import Namespace
from .._sandbox.private_lan import PrivateLan
from .._table import ServicePorts
from .serving import Options, Served, serving, serving_options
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


if sys.platform == "win32":

    class Supervisor:
        def pending_signal(self) -> int:
            return 0

        def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
            signal.signal(signal.SIGINT, lambda *_: None)  # the console tells the command too
            return subprocess.call(command, env=environment, shell=True)
else:
    from .._sandbox.supervisor import Supervisor


def _private_network(stack: ExitStack) -> Callable[..., Lan]:
    for name in _CHOSEN_BY_THE_NETWORK:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            flag = name.replace("_", "-")
            raise click.UsageError(
                f"--{flag} can't go with --private-network, which has addresses of its own"
            )
    namespace = Namespace()
    stack.callback(namespace.close)
    return partial(PrivateLan, namespace)


class _Run(click.Command):
    """All that follows the first -- is the command's, its options included."""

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
@click.option("--expect-unmatched", is_flag=True, help="Don't fail on messages that no rule matches.")
def command(options: Options, private_network: bool, expect_unmatched: bool, words: list[str]) -> None:
    """Serve devices while a command runs.

    The command finds them in FAKELAN_<NAME>_URL, _HOST and _<PROTOCOL>_PORT, and the control API in
    FAKELAN_CONTROL_URL. The exit code is the command's, or 1 if it succeeded and a message went unmatched.
    """
    if not words or not words[0]:
        raise click.UsageError("name a command after --, as in: fakelan run wled -- npm test")
    with ExitStack() as stack:
        make_lan = _private_network(stack) if private_network else Lan
        supervisor = Supervisor()
        with watchdog(lambda: bool(supervisor.pending_signal())):
            served = stack.enter_context(serving(options, make_lan))
        if expect_unmatched:
            served.lan.expect_unmatched()
        environment = {**os.environ, **_variables(served)}
        try:
            code = supervisor.run(words, environment)
        except OSError as error:
            to_stderr(f"Error: can't run {words[0]}: {error.strerror}\n")
            code = 127 if isinstance(error, FileNotFoundError) else 126
    try:
        served.lan.check()
    except TrafficError as problems:
        text = str(problems).replace("call lan.expect_unmatched()", "pass --expect-unmatched")
        to_stderr(f"\nError: {text}\n")
        code = code or 1
    sys.exit(code)
