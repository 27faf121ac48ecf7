"""fakelan import: a capture becomes a device folder."""

import re
import time
from dataclasses import replace
from pathlib import Path

import click

from .._errors import UsageError
from .._format.bulk import no_collection
from .._format.sources import from_contents
from .._recording import importers
from .._recording.distiller import Distiller, Options
from .._recording.folder import check_target, save
from .._recording.report import Report
from .consent import agrees
from .protocol_options import PORT, own_options


class _Progress:
    """The progress display: nothing for the first second, then a line a second."""

    def __init__(self) -> None:
        self._next = time.monotonic() + 1

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + 1
            click.echo(f"{stage}: {100 * done // total}%", err=True)


def _ports(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[int, str]:
    parts = (each.partition("=") for each in given)
    return {PORT.convert(port, option, context): name for name, _, port in parts}


@click.command("import")
@click.argument("source", metavar="FILE", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", metavar="DIR", required=True, type=Path, help="The folder to write.")
@click.option("--pick", metavar="HOST", help="Only this host. Otherwise each gets a folder inside DIR.")
@click.option("--redact", "add", metavar="FIELD", multiple=True, help="Also replace this field's values.")
@click.option("--keep", "exempt", metavar="FIELD", multiple=True, help="Never replace this field's values.")
@click.option("--keep-unreadable", is_flag=True, help="Write binary payloads, which can hide secrets.")
@click.option("--no-redact", is_flag=True, help="Write everything as it is, secrets too.")
@click.option("--literal", is_flag=True, help="Play answers back in order, and learn no state.")
@click.option("--tls", is_flag=True, help="Make a device that speaks HTTPS.")
@click.option(
    "--protocol",
    "ports",
    multiple=True,
    metavar="NAME=PORT",
    callback=_ports,
    help="The protocol that a port of a packet capture speaks.",
)
@own_options
@click.option("--force", is_flag=True, help="Replace an existing recording.")
@no_collection()
def command(
    source: Path,
    output: Path,
    pick: str | None,
    add: tuple[str, ...],
    exempt: tuple[str, ...],
    keep_unreadable: bool,
    no_redact: bool,
    literal: bool,
    tls: bool,
    ports: dict[int, str],
    options: dict[str, str],
    force: bool,
) -> None:
    """Make a device folder from HAR, vcrpy, WireMock, pcap or pcapng."""
    report = Report(progress=_Progress())
    exchanges, origin = importers.read(source, report, ports, options)
    distiller = Distiller(
        exchanges, Options(origin, not no_redact, add, exempt, keep_unreadable, tls, literal), report
    )
    devices = all_devices = importers.by_device(distiller)
    if pick:
        devices = {host: own for host, own in all_devices.items() if pick in (host, own[0].host)}
        if all_devices and not devices:
            raise UsageError(f"{source} has no host {pick}; it has {', '.join(all_devices)}")
    folders = {host: distiller.folder(own) for host, own in devices.items()}
    unreadable = ", ".join(entry for entry, _ in report.unreadable)
    if unreadable and not keep_unreadable and agrees(unreadable):
        distiller.options, report.kept_unreadable = replace(distiller.options, keep_unreadable=True), True
        folders = {host: distiller.folder(own) for host, own in devices.items()}
    if not (folders := {host: folder for host, folder in folders.items() if folder}):
        raise importers.nothing_to_serve(source, report)

    targets: dict[Path, str] = {}
    for host, folder in folders.items():
        name = re.sub(r"[^\w.]+", "-", distiller.safe(host)).strip("-.") or "device"
        target = output / name if len(folders) > 1 else output
        if target in targets:  # two hosts that read the same once they are redacted
            target = target.with_name(f"{name}-{len(targets)}")
        targets[target] = host
        from_contents(name, str(source), folder, {})  # never write what would not load
    for target in targets:
        check_target(target, force)
    for line in report.lines():
        click.echo(line, err=True)
    for target, host in targets.items():
        save(folders[host], target, force)
        click.echo(f"wrote {target}")
