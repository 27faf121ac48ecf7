"""Reads a capture of any supported kind, told by its content, and sorts it into devices."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..._errors import FixtureError
from ..._format.bulk import no_collection
from ..._format.document import as_utf8
from ..._limits import FILE_BYTES, NESTING
from ..exchange import Exchange, Web
from ..folder import Folder
from ..path import Distiller, Options
from ..report import Report
from .entries import lenient_json

_PCAP = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")
_KINDS = "a HAR file, a vcrpy cassette, WireMock mappings or a pcap or pcapng file"


def read(path: Path, report: Report) -> tuple[list[Exchange], str]:
    """The exchanges, and what they came from. What can't be one goes in the report."""
    from . import attachments, har, vcr, vcr_yaml, wiremock

    if path.is_dir():
        return wiremock.read_folder(path, report), "WireMock mappings"
    if path.stat().st_size > FILE_BYTES:
        raise FixtureError(f"{path}: over the limit of {FILE_BYTES} bytes")
    raw = path.read_bytes()
    try:
        if raw[:4] in _PCAP and (raw[:1] != b"\n" or raw[8:12] in (b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a")):
            from . import pcap

            return pcap.read(raw, report), "a packet capture"
        attached = attachments.beside(path)
        if raw.startswith(b"PK\x03\x04"):
            raw, attached = attachments.in_archive(raw)
        source = as_utf8(raw, str(path))
        del raw
        is_json = source.lstrip().startswith(("{", "[", "//", "/*"))
        document = lenient_json(source) if is_json else vcr_yaml.parse_yaml(source)
        del source
        keys = document.keys() if isinstance(document, dict) else set()
        if "log" in keys:
            return har.read(document, attached, report), "a HAR file"
        if "interactions" in keys or isinstance(document, list):
            return vcr.read(document, report), "a vcrpy cassette"
        if "mappings" in keys or "request" in keys:
            return wiremock.read({path.name: document}, wiremock.root_of(path), report), "WireMock mappings"
    except RecursionError:
        raise FixtureError(f"{path}: nested more than {NESTING} levels deep") from None
    except ValueError as error:
        raise FixtureError(f"{path}: {error}") from None
    raise FixtureError(f"{path}: not {_KINDS}")


def by_device(exchanges: Sequence[Exchange]) -> dict[str, list[Exchange]]:
    """By host. A host with several HTTP ports is a device for each, and its first has the other protocols."""
    ports: dict[str, dict[int, None]] = {}
    for exchange in exchanges:
        if isinstance(exchange, Web):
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
    report = Report()
    exchanges, origin = read(path, report)
    distiller = Distiller(exchanges, Options(origin, redact=False), report)
    folders = {host: distiller.folder(own) for host, own in by_device(distiller.exchanges).items()}
    if not any(folders.values()):
        raise nothing_to_serve(path, report)
    for line in report.omissions():
        print(f"{path}: {line}", file=sys.stderr)
    return {host: folder for host, folder in folders.items() if folder}
