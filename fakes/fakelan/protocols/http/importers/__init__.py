"""Reads the files in which other tools keep HTTP traffic: HAR, vcrpy cassettes and WireMock mappings.

Unlike the recorders, these use private parts of fakelan: the limits on files, and the loader's own ways to read a
folder and to check a `when`, so that nothing is imported that would not load.
"""

from pathlib import Path

from fakelan.protocol.recording import Exchange, Report

from ...._format.document import as_utf8


def read(path: Path, raw: bytes | None, report: Report) -> tuple[list[Exchange], str] | None:
    """The exchanges and what they came from, or None if it is none of these kinds."""
    from . import attachments, har, vcr, vcr_yaml, wiremock
    from .entries import lenient_json

    if raw is None:
        return wiremock.read_folder(path, report), "WireMock mappings"
    attached = attachments.beside(path)
    if raw.startswith(b"PK\x03\x04"):
        raw, attached = attachments.in_archive(raw)
    source = as_utf8(raw, str(path))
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
    return None
