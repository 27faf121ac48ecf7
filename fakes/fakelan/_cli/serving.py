"""What the commands that serve devices share: their options, and starting and stopping it all."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click

from .._control.catalog import Catalog
from .._control.server import Control
from .._errors import UsageError
from .._format.bulk import no_collection
from .._format.fixture import Fixture
from .._lan.lan import Lan
from .._lan.slots import real_ports, slots
from .._limits import DEVICES
from .._system import raise_descriptor_limit
from .._table import ServicePorts
from .traffic import TrafficLog


class Options(NamedTuple):
    """The arguments that `serve` and `run` share."""

    names: tuple[str, ...]
    fixtures: Path | None
    copies: int
    host: str
    advertise: str | None
    port: int | None
    service_ports: ServicePorts
    control_host: str
    control_port: int
    token: str | None
    allow: tuple[str, ...]
    seed: int
    watch: bool
    quiet: bool


_PORT = click.IntRange(0, 65535)
_OPTIONS = [
    click.argument("names", metavar="SOURCE...", nargs=-1, required=True),
    click.option(
        "--fixtures",
        type=click.Path(exists=True, path_type=Path),
        help="Data files to lay over the device's own.",
    ),
    click.option(
        "--count",
        "copies",
        type=click.IntRange(1, DEVICES),
        default=1,
        metavar="N",
        help="Serve N devices from each source.",
    ),
    click.option("--watch", is_flag=True, help="Reload a device when its files change."),
    click.option("--host", default="127.0.0.1", metavar="IP", show_default=True, help="Where devices bind."),
    click.option("--advertise", metavar="IP", help="The address that devices give out, if it differs."),
    click.option(
        "--port",
        type=_PORT,
        metavar="PORT",
        help="A fixed port for the first device; the next ones count up.",
    ),
    *(
        click.option(
            f"--{name.replace('_', '-')}",
            type=_PORT,
            default=0,
            metavar="PORT",
            help=f"A fixed port for the LAN's {name.removesuffix('_port')}.",
        )
        for name in ServicePorts.__annotations__
    ),
    click.option(
        "--control-host",
        default="127.0.0.1",
        metavar="IP",
        show_default=True,
        help="Where the control API binds. Off loopback it needs a token, and makes one if none is given.",
    ),
    click.option(
        "--control-port", type=_PORT, default=0, metavar="PORT", help="A fixed port for the control API."
    ),
    click.option(
        "--token", envvar="FAKELAN_CONTROL_TOKEN", show_envvar=True, help="The control API's bearer token."
    ),
    click.option(
        "--allow",
        multiple=True,
        metavar="HOST",
        help="A host or network off loopback that devices may send to.",
    ),
    click.option("--seed", type=int, default=0, help="Decides the faults that go by chance."),
    click.option("--quiet", "-q", is_flag=True, help="Print no traffic log."),
]


def serving_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds SOURCE... and the shared options to a command, which gets them as `options`, its first argument."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        given["service_ports"] = {name: given.pop(name) for name in ServicePorts.__annotations__}
        command(Options(**{name: given.pop(name) for name in Options._fields}), **given)

    decorated: Callable[..., None] = gather
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


class Served(NamedTuple):
    """A LAN that is being served. `control` is the control API's URL, and `token` the one that it needs, if any."""

    lan: Lan
    control: str
    token: str | None


@contextmanager
def serving(options: Options, make_lan: Callable[..., Lan] = Lan) -> Iterator[Served]:
    """Serve the devices and the control API inside the block. After it, `lan.check()` gives the verdict."""
    if options.token and not all("!" <= character <= "~" for character in options.token):
        raise UsageError("a token has ASCII letters, digits and punctuation, and no spaces")
    with ExitStack() as stack:
        yield _start(options, make_lan, stack)


@no_collection()
def _start(options: Options, make_lan: Callable[..., Lan], stack: ExitStack) -> Served:
    next_ports = _counting_up(options.port)
    lan = make_lan(
        host=options.host,
        advertise=options.advertise,
        allow=options.allow,
        seed=options.seed,
        **options.service_ports,
    )
    stack.callback(lan.close)
    log = TrafficLog(lan)
    stack.callback(log.close)
    catalog = Catalog(lan, options.names, options.fixtures)
    raise_descriptor_limit(everywhere=True)
    control = Control(catalog, options.control_host, options.control_port, options.token)
    stack.callback(control.close)
    if not options.quiet:
        lan.watch(log.add)
    if options.watch:
        from .watching import Watcher

        stack.callback(Watcher(catalog, log.say).close)
    for source in catalog.named:
        for host, fixture in source.found.items():
            for _ in range(options.copies):
                catalog.start(source, host, ports=next_ports(fixture))
    control.start()
    return Served(lan, control.url, control.token)


def _counting_up(first: int | None) -> Callable[[Fixture], dict[str, int]]:
    """A function that gives each device in turn its ports, from `first` up.

    A device's TCP and UDP ports share a number. One with two ports of a kind takes the next number too.
    """
    number = first or 0

    def next_ports(fixture: Fixture) -> dict[str, int]:
        nonlocal number
        if not first:
            return {}
        ports: dict[str, int] = {}
        planned = slots(fixture.known, fixture.protocols, real_ports(fixture, None), fixture.tls, None)
        for is_datagram in (False, True):
            names = [name for name, slot in planned.items() if slot.is_datagram == is_datagram]
            ports |= {name: number + offset for offset, name in enumerate(names)}
        number = max(ports.values()) + 1
        return ports

    return next_ports
