"""Reads a capture of any supported kind, told by its content, and sorts it into devices.

Packet captures are read here, for every protocol. A protocol's recorder reads the kinds that are its own.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._errors import FixtureError
from ..._format.bulk import no_collection
from ..._format.protocols import installed
from ..._limits import FILE_BYTES, NESTING
from ..distiller import Distiller, Options
from ..exchange import Exchange
from ..folder import Folder
from ..recorder import Recorders
from ..report import Report

_PCAP = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")
_KINDS = "a HAR file, a vcrpy cassette, WireMock mappings or a pcap or pcapng file"


def read(
    path: Path,
    report: Report,
    ports: Mapping[int, str] | None = None,
    chosen: Mapping[str, str] | None = None,
) -> tuple[list[Exchange], str]:
    """The exchanges, and what they came from. What can't be one goes in the report.

    `ports` says which protocol a port of a packet capture speaks, and `chosen` has the protocols' options.
    """
    recorders = Recorders(installed(), chosen)
    if chosen:
        recorders.check_options(recorders.known)
    if path.is_file() and path.stat().st_size > FILE_BYTES:
        raise FixtureError(f"{path}: over the limit of {FILE_BYTES} bytes")
    raw = None if path.is_dir() else path.read_bytes()
    try:
        if raw and _is_packets(raw):
            from . import pcap

            return pcap.read(raw, recorders, ports or {}, report), "a packet capture"
        for name in recorders.known:
            if found := recorders[name].read_file(path, raw, report):
                return found
    except RecursionError:
        raise FixtureError(f"{path}: nested more than {NESTING} levels deep") from None
    except ValueError as error:
        raise FixtureError(f"{path}: {error}") from None
    raise FixtureError(f"{path}: not {_KINDS}")


def _is_packets(raw: bytes) -> bool:
    return raw[:4] in _PCAP and (raw[:1] != b"\n" or raw[8:12] in (b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a"))


def by_device(distiller: Distiller) -> dict[str, list[Exchange]]:
    """Each device's exchanges, by its host.

    A host with several web servers, say, is a device for each, and its first has the other protocols.
    """
    exchanges: Sequence[Exchange] = distiller.exchanges
    ports: dict[str, dict[int, None]] = {}
    for exchange in exchanges:
        if distiller.recorders[distiller.recorders[exchange.protocol].port_name].is_device_per_port:
            ports.setdefault(exchange.host, {})[exchange.port] = None
    devices: dict[str, list[Exchange]] = {}
    for exchange in exchanges:
        name, own = exchange.host, ports.get(exchange.host, {})
        if len(own) > 1:
            name += f":{exchange.port if exchange.port in own else next(iter(own))}"
        devices.setdefault(name, []).append(exchange)
    return devices


def nothing_to_serve(path: Path, report: Report) -> FixtureError:
    causes = [line for line in report.lines() if line.startswith("left out")] or ["it holds no traffic"]
    return FixtureError("\n  ".join([f"{path}: nothing to serve", *causes]))


@no_collection()
def serve_from(path: Path) -> dict[str, Folder]:
    """Each host's folder, to serve from memory. Nothing is written, so nothing is redacted."""
    report = Report()
    exchanges, origin = read(path, report)
    distiller = Distiller(exchanges, Options(origin, redact=False, literal=True), report)
    folders = {host: distiller.folder(own) for host, own in by_device(distiller).items()}
    if not any(folders.values()):
        raise nothing_to_serve(path, report)
    for line in report.omissions():
        print(f"{path}: {line}", file=sys.stderr)
    return {host: folder for host, folder in folders.items() if folder}
