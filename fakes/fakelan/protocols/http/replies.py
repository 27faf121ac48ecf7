"""Writes a reply as HTTP bytes: the author's headers in their order and case, and exactly one framing."""

from http import HTTPStatus

from msgspec import Struct

from fakelan.protocol import Effect, End, Message, UsageError, one_line

from .requests import CLOSE, HEAD, OLD

_REASONS = {status.value: status.phrase for status in HTTPStatus}
_LENGTH = "\0"  # stands for the body's length; no header can hold it
_CRLF = "\r\n"


class _Head(Struct, frozen=True):
    parts: tuple[bytes, ...]  # to be joined by the length
    framing: str | None  # None: no body follows
    packed: bool
    closes: bool


def check_encoding(reply: Message) -> None:
    encoding = reply.headers.get("content-encoding", "identity") if reply.header_lines else "identity"
    if encoding.lower() not in ("gzip", "identity"):
        raise UsageError(
            f"can't pack a body as {encoding}: drop the header, use gzip, or give raw wire bytes"
        )


def packed(reply: Message) -> bytes:
    """The body as its Content-Encoding promises. Fixtures store bodies decoded."""
    if reply.headers.get("content-encoding", "").lower() != "gzip" or reply.body.startswith(b"\x1f\x8b"):
        return reply.body
    import gzip

    return gzip.compress(reply.body, 1, mtime=0)


def chunk(data: bytes) -> bytes:
    """One chunk; the empty one ends the body."""
    return b"%x\r\n%b\r\n" % (len(data), data)


def encode(reply: Message, variant: int) -> tuple[Effect, ...]:
    """`variant` has the bits of the request that change the reply's framing."""
    memo = reply.memo
    head: _Head | None = memo.get(variant) if memo else None
    if head is None:
        if reply.raw:
            closes = reply.close or variant & CLOSE or _runs_to_close(reply.body)
            return (reply.body, End.CLOSE) if closes else (reply.body,)
        head = _head(reply, variant)
        if memo is not None and not variant & HEAD:  # writing a head takes as long as all the rest
            memo[variant] = head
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


def _head(reply: Message, variant: int) -> _Head:
    status, reason, framing = reply.status or 200, reply.get("reason"), reply.get("framing")
    pairs, media_type = reply.headers.pairs, reply.media_type
    given = {name.lower(): value.lower() for name, value in pairs}
    framing = framing or ("chunks" if "chunked" in given.get("transfer-encoding", "") else "length")
    if framing == "chunks" and variant & OLD:
        framing = "close"
    bodiless = status < 200 or status in (204, 304)
    final = status >= 200 and not reply.opens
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
    for name, value in pairs:
        if name.lower() not in ours:
            lines.append((name, value))
        elif replacement := ours[name.lower()]:
            lines.append((name, value if value.lower() == replacement else replacement))
            ours[name.lower()] = None
    if media_type and "content-type" not in given and not bodiless:
        lines.append(("Content-Type", media_type))
    lines += [(name.title(), value) for name, value in ours.items() if value]

    reason = _REASONS.get(status, "") if reason is None else one_line("a reason", reason)
    text = f"HTTP/1.1 {status:d} {reason}\r\n{''.join(f'{n}: {v}{_CRLF}' for n, v in lines)}\r\n"
    follows = None if bodiless or variant & HEAD or reply.opens else framing
    return _Head(
        tuple(text.encode().split(_LENGTH.encode())), follows, given.get("content-encoding") == "gzip", closes
    )
