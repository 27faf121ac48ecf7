"""Every place in an exchange that can hold a secret or an address, so that none is rewritten apart."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from .exchange import Exchange, Frame, Headers, Http, Mdns, Ssdp, Stub, Web
from .redaction import LABEL
from .redaction.layers import binary, text

# Takes data, and the name of the field that holds it, or "".
Change = Callable[[bytes, str], bytes]
_HEAD_END = re.compile(rb"\n\r?\n")


def payloads(exchange: Exchange) -> list[bytes]:
    if isinstance(exchange, Http):
        return [exchange.request_body, exchange.body if exchange.raw is None else exchange.raw]
    return [frame.data for frame in getattr(exchange, "frames", ())]


def changed(exchange: Exchange, change: Change) -> Exchange:
    """A copy with `change` applied to each part, in wire order. A header goes with its name."""

    def string(value: str, name: str = "") -> str:
        return text(change(binary(value), name))

    def field(name: str, value: str) -> tuple[str, str]:
        # Browsers join the lines of a repeated header with line breaks.
        return string(name, LABEL), "\n".join(string(line, name) for line in value.split("\n"))

    def lines(headers: Headers) -> Headers:
        return [field(name, value) for name, value in headers]

    new: dict[str, Any] = {}
    if isinstance(exchange, Web):
        new.update(target=string(exchange.target), request_headers=lines(exchange.request_headers))
    if isinstance(exchange, Stub):
        new["rule"] = change(exchange.rule, "")
    if isinstance(exchange, Http):
        new.update(
            request_body=change(exchange.request_body, ""),
            reason=exchange.reason and string(exchange.reason, LABEL),
        )
    if isinstance(exchange, Web | Ssdp):
        new["headers"] = lines(exchange.headers)
    if isinstance(exchange, Http):
        new.update(body=change(exchange.body, ""), raw=exchange.raw and _raw(exchange.raw, change))
    elif isinstance(exchange, Mdns):
        pairs = ((string(k), None) if v is None else field(k, v) for k, v in exchange.txt.items())
        new.update(name=string(exchange.name, LABEL), type=string(exchange.type), txt=dict(pairs))
    elif (frames := getattr(exchange, "frames", None)) is not None:
        new["frames"] = [
            Frame(f.time, f.from_client, change(f.data, ""), f.binary, f.to and (string(f.to[0]), f.to[1]))
            for f in frames
        ]
    if reason := getattr(exchange, "close_reason", ""):
        new["close_reason"] = string(reason, LABEL)
    return replace(exchange, **new)


def _raw(wire: bytes, change: Change) -> bytes:
    """A Content-Length moves by as much as the body does, so one that was wrong stays as wrong."""
    end = found.end() if (found := _HEAD_END.search(wire)) else 0
    head, body = change(wire[:end], ""), change(wire[end:], "")
    growth = len(body) - (len(wire) - end)
    if growth:
        length = rb"(?im)^(content-length:[ \t]*)(\d{1,18})"
        head = re.sub(length, lambda line: b"%b%d" % (line[1], max(0, int(line[2]) + growth)), head)
    return head + body
