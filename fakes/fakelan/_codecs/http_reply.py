"""Writes a reply as HTTP bytes: the author's headers in their order and case, and exactly one framing."""

from http import HTTPStatus
from typing import NamedTuple

from .._engine.effects import Effect, End
from .._engine.message import Message
from .._engine.reply import Reply
from .http_request import CLOSE, HEAD, OLD

_REASONS = {status.value: status.phrase for status in HTTPStatus}
_LENGTH = "\0"  # stands for the body's length; no header can hold it
_CRLF = "\r\n"


class _Head(NamedTuple):
    parts: list[bytes]  # to be joined by the length
    framing: str | None  # None: no body follows
    packed: bool
    closes: bool


def encode(reply: Reply, request: Message | None) -> tuple[Effect, ...]:
    variant = request._variant if request else CLOSE
    if (kept := reply._wire or reply._kept()) is None:
        return _encode(reply, variant)
    effects: tuple[Effect, ...] | None = kept.get(variant)
    if effects is None:
        effects = kept[variant] = _encode(reply, variant)
    return effects


def packed(reply: Reply) -> bytes:
    """The body as its Content-Encoding promises. Fixtures store bodies decoded."""
    if reply.headers.get("content-encoding", "").lower() != "gzip" or reply.body.startswith(b"\x1f\x8b"):
        return reply.body
    import gzip

    return gzip.compress(reply.body, 1, mtime=0)


def chunk(data: bytes) -> bytes:
    """One chunk; the empty one ends the body."""
    return b"%x\r\n%b\r\n" % (len(data), data)


def _encode(reply: Reply, variant: int) -> tuple[Effect, ...]:
    if reply.raw:
        return (
            (reply.body, End.CLOSE)
            if reply.close or variant & CLOSE or _runs_to_close(reply.body)
            else (reply.body,)
        )
    head: _Head | None = reply._heads.get(variant)
    if head is None:
        head = reply._heads[variant] = _head(reply, variant)
    body = packed(reply) if head.packed else reply.body
    wire = (b"%d" % len(body)).join(head.parts)
    if head.framing == "chunks":
        wire += (chunk(body) if body else b"") + chunk(b"")
    elif head.framing:
        wire += body
    return (wire, End.CLOSE) if head.closes else (wire,)


def _runs_to_close(wire: bytes) -> bool:
    """Whether these raw bytes are a reply whose end a client learns only from the close."""
    head = wire[:65536].replace(b"\r", b"").partition(b"\n\n")[0].lower()
    framed = b"\ncontent-length:" in head or b"\ntransfer-encoding:" in head
    bodiless = head[9:10] == b"1" or head[9:12] in (b"204", b"304")
    return head.startswith(b"http/") and not framed and not bodiless


def _head(reply: Reply, variant: int) -> _Head:
    given = {name.lower(): value.lower() for name, value in reply._pairs}
    framing = reply.framing or ("chunks" if "chunked" in given.get("transfer-encoding", "") else "length")
    if framing == "chunks" and variant & OLD:
        framing = "close"
    bodiless = reply.status < 200 or reply.status in (204, 304)
    final = reply.status >= 200 and not reply._opens
    asked_to_close = bool(reply.close or variant & CLOSE) or "close" in given.get("connection", "")
    closes = final and (asked_to_close or framing == "close")

    # The headers that we decide, whatever the author wrote. None leaves one out.
    ours = {
        "content-length": _LENGTH if framing == "length" and not bodiless else None,
        "transfer-encoding": "chunked" if framing == "chunks" and not bodiless else None,
    }
    if variant & HEAD and not reply.body and "content-length" in given:
        ours["content-length"] = given["content-length"]
    if closes or (final and variant & OLD):
        ours["connection"] = "close" if closes else "keep-alive"

    lines = []
    for name, value in reply._pairs:
        if name.lower() not in ours:
            lines.append((name, value))
        elif replacement := ours[name.lower()]:
            lines.append((name, value if value.lower() == replacement else replacement))
            ours[name.lower()] = None
    if reply.media_type and "content-type" not in given and not bodiless:
        lines.append(("Content-Type", reply.media_type))
    lines += [(name.title(), value) for name, value in ours.items() if value]

    reason = _REASONS.get(reply.status, "") if reply.reason is None else reply.reason
    text = f"HTTP/1.1 {reply.status} {reason}\r\n{''.join(f'{n}: {v}{_CRLF}' for n, v in lines)}\r\n"
    follows = None if bodiless or variant & HEAD or reply._opens else framing
    return _Head(
        text.encode().split(_LENGTH.encode()), follows, given.get("content-encoding") == "gzip", closes
    )
