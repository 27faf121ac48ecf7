"""SSDP searches and their answers (UPnP Device Architecture 1.1, section 1.3)."""

from collections.abc import Sequence

from .._engine.message import Message
from .._engine.reply import Pairs, Reply
from .._errors import UsageError


def parse(data: bytes) -> Message:
    first, *lines = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0].split(b"\n")
    words = first.decode("latin-1").split()
    if len(words) != 3 or not words[2].startswith("HTTP/"):
        raise UsageError(f"not SSDP: {data[:60]!r}")
    message = Message("ssdp", b"", words[1])
    message.method = words[0]
    message._size = len(data)
    message._raw_headers = [
        (name.strip(), value) for name, _, value in (n.partition(b":") for n in lines) if name
    ]
    return message


def encode(reply: Reply) -> bytes:
    lines = [
        f"HTTP/1.1 {reply.status} {reply.reason or 'OK'}",
        *(f"{n}: {v}".rstrip() for n, v in reply._pairs),
    ]
    return "\r\n".join([*lines, "", ""]).encode() + reply.body


def answers(search: Message, udn: str, location: str, types: Sequence[str], extra: Pairs) -> list[Reply]:
    """One answer for each of the device's targets that the search asks for."""
    if search.method != "M-SEARCH" or search.headers.get("man", "").strip('"') != "ssdp:discover":
        return []
    wanted, targets = search.headers.get("st", ""), ["upnp:rootdevice", udn, *types]
    if wanted != "ssdp:all":
        targets = [wanted] if any(_offers(target, wanted) for target in targets) else []
    usual = [
        ("CACHE-CONTROL", "max-age=1800"),
        ("EXT", ""),
        ("LOCATION", location),
        ("SERVER", "OS/1 UPnP/1.1 fakelan/1"),
    ]
    common = [pair for pair in usual if pair[0] not in {name.upper() for name, _ in extra}] + list(extra)
    return [
        Reply(headers=[*common, ("ST", st), ("USN", udn if st == udn else f"{udn}::{st}")]) for st in targets
    ]


def _offers(target: str, wanted: str) -> bool:
    """A device of one version also answers for the earlier ones."""
    (kind, _, version), (wanted_kind, _, wanted_version) = target.rpartition(":"), wanted.rpartition(":")
    if (
        target.startswith("urn:")
        and version.isdecimal()
        and wanted_version.isdecimal()
        and len(wanted_version) < 9
    ):
        return kind == wanted_kind and int(wanted_version) <= int(version)
    return target == wanted
