"""fakelan serve: devices until a signal."""

import json
import shlex
import signal
import threading
from pathlib import Path

import click

from .._engine.match import Equal
from .._fixtures import sources
from .._fixtures.fixture import Fixture
from .._lan.device import Device
from .._lan.lan import Lan
from .traffic import TrafficLog


def load(names: tuple[str, ...], fixtures: Path | None) -> list[Fixture]:
    """Every device of every source. `fixtures` goes to those that read its files, and one must."""
    found: list[Fixture] = []
    unused = []
    for name in names:
        path = sources.locate(name)
        try:
            found += sources.load(path, fixtures).values()
        except sources.UnusedFixtures as error:
            unused.append(error)
            found += sources.load(path).values()
    if unused and len(unused) == len(names):
        raise unused[0]
    return found


def something_to_try(device: Device) -> str | None:
    """A command that the device's first plain GET rule answers."""
    fixture = device._station.fixture
    for rule in fixture.layer.rules if not fixture.layer.guard else ():
        fields = {c.key: c.expected for c in rule.matcher.fixed if type(c) is Equal}
        if len(rule.matcher.fixed) == 3 and fields.get(("method",)) == "GET" and ("path",) in fields:
            return shlex.join(
                ["curl", *["-k"] * device.url.startswith("https"), device.url + fields["path",]]
            )
    return None


def announce(lan: Lan) -> None:
    devices = list(lan.devices.values())
    width = max(len(device.name) for device in devices)
    for device in devices:
        others = "  ".join(f"{name} {port}" for name, port in device.ports.items() if port != device.port)
        click.echo(f"{click.style(device.name.ljust(width), bold=True)}  {device.url}  {others}".rstrip())
    tries = [line for line in map(something_to_try, devices[:20]) if line][:1]
    if any("mdns" in device.ports for device in devices):
        tries.append("fakelan discover --address {} --port {}".format(*lan.mdns))
    click.echo("".join(f"\nTry:  {line}" for line in tries) + "\nCtrl-C stops.\n")


@click.command("serve")
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--fixtures",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Data files to lay over the device's own.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to bind.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="A fixed port for the first device; the next ones count up."
)
@click.option("--json", "as_json", is_flag=True, help="Print the addresses as one line of JSON.")
@click.option("--quiet", "-q", is_flag=True, help="Print no traffic log.")
def command(
    names: tuple[str, ...], fixtures: Path | None, host: str, port: int | None, as_json: bool, quiet: bool
) -> None:
    """Serve devices until interrupted.

    A SOURCE is a folder, a name under test/fixtures, a bundled device or a capture file.
    """
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    found = load(names, fixtures)
    lan, log = Lan(host=host), TrafficLog()
    try:
        if not quiet:
            lan.watch(log.add)
        for offset, fixture in enumerate(found):
            main = ["http" if "http" in fixture.protocols else "tcp", "udp"]
            lan._start(fixture, ports=dict.fromkeys(main, port + offset) if port else None)
        if as_json:
            described = [
                {"name": d.name, "host": d.host, "url": d.url, "ports": d.ports} for d in lan.devices.values()
            ]
            click.echo(json.dumps({"devices": described}))
        else:
            announce(lan)
        stop.wait()
    finally:
        lan.close()
        log.close()
