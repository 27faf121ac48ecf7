"""Reads HTTP/1.0 and 1.1 requests from a connection's bytes."""

import io
import re
import zlib
from collections.abc import Iterator

import httptools
from msgspec import Struct

from fakelan.protocol import BODY_BYTES, HEAD_BYTES, Event, Invalid, Message, More, Reply, decode_path

# Bits of a request's variant: what about it changes the reply's framing.
HEAD, CLOSE, OLD = 1, 2, 4
_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_BLANK_LINE = b"\r\n\r\n"
_HEADER = re.compile(rb"\r\n([^:\r]+):([^\r]*)")
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)
_LENGTH = re.compile(rb"\r\ncontent-length:[ \t]*(\d+)", re.IGNORECASE)
_GZIP = re.compile(rb"\r\ncontent-encoding:[ \t]*gzip[ \t]*\r", re.IGNORECASE)
_EXPECTS = re.compile(rb"\r\nexpect:[ \t]*100-continue[ \t]*\r", re.IGNORECASE)


def _bad(status: int, why: str) -> Invalid:
    return Invalid(why, [Reply(status=status, text=f"can't read an HTTP request: {why}\n")])


class _HeaderLines(Struct, frozen=True, gc=False):
    """The header lines of a valid head. Most rules read none, so they are split only when asked for."""

    head: bytes

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(_HEADER.findall(self.head))


class RequestReader:
    """A parser for one connection. After bytes that are no request, it reads nothing more.

    httptools checks the syntax and undoes chunking, but does not say where a request began. So it is fed in
    pieces that end wherever a head or a body may end, and each head is kept as it came.

    After a WebSocket handshake, `held` has the bytes that followed. If the handshake is refused, they are
    read as HTTP when `feed` is next given none.
    """

    def __init__(self) -> None:
        self.held: bytes | None = None
        self._parser = httptools.HttpRequestParser(self)
        self._is_broken = self._is_complete = False
        self._begun = b""  # the start of a head or, in a chunked body, its last three bytes
        self._head = b""  # while its body is read
        self._body = io.BytesIO()
        self._left = 0  # of the body's bytes; 0 if it comes in chunks
        self._framing = 0  # bytes since the last piece of a chunk
        self._may_wait = False  # whether the client may be waiting for 100 Continue

    @property
    def is_inside_request(self) -> bool:
        return bool(self._begun or self._head) and not self._is_broken

    def feed(self, data: bytes) -> list[Event]:
        if self.held is not None:
            if data:
                self.held, was_empty = self.held + data, not self.held
                return [More()] if was_empty else []
            data, self.held = self.held, None
        events: list[Event] = []
        start, size = 0, len(data)
        while start < size and not self._is_broken:
            try:
                read = self._read_body if self._head else self._read_head
                start = read(data, start, events)
            except httptools.HttpParserError as error:
                hint = " (this looks like TLS)" if data.startswith(b"\x16\x03") else ""
                self._fail(events, _bad(400, f"{error}{hint}, in {data[start : start + 60]!r}"))
        if self._may_wait and self._head and not self._is_broken:
            self._may_wait = False
            if _EXPECTS.search(self._head) and self._parser.get_http_version() != "1.0":
                events.append(_CONTINUE)
        return events

    def _fail(self, events: list[Event], why: Invalid) -> None:
        events.append(why)
        self._is_broken = True

    def _after_blank_line(self, data: bytes, start: int) -> int:
        """Where the next blank line ends, or 0. It may have started in an earlier piece."""
        tail = self._begun[-3:]
        if (found := (tail + data[start : start + 3]).find(_BLANK_LINE)) >= 0:
            return start + found + 4 - len(tail)
        return found + 4 if (found := data.find(_BLANK_LINE, start)) >= 0 else 0

    def _read_head(self, data: bytes, start: int, events: list[Event]) -> int:
        """Reads a head, or as much of it as there is, and gives the position after that."""
        if self._begun:
            end = self._after_blank_line(data, start)
        elif data[start] in b"\r\n":  # allowed before a request (RFC 9112 section 2.2)
            return len(data) - len(data[start:].lstrip(b"\r\n"))
        else:
            end = found + 4 if (found := data.find(_BLANK_LINE, start)) >= 0 else 0
        piece = data[start:end] if end else data[start:]
        head, self._begun = self._begun + piece, b""
        try:
            self._parser.feed_data(piece)
        except httptools.HttpParserUpgrade:
            return self._upgrade(head, data, end or len(data), events)
        if len(head) > HEAD_BYTES:
            self._fail(events, _HEAD_TOO_LARGE)
        elif self._is_complete:
            events.append(self._request(head, b""))
        elif not end:
            self._begun = head
        else:
            self._head, self._may_wait = head, True
            self._left = int(length[1]) if (length := _LENGTH.search(head)) else 0
            if self._left > BODY_BYTES:
                self._fail(events, _BODY_TOO_LARGE)
        return end or len(data)

    def _read_body(self, data: bytes, start: int, events: list[Event]) -> int:
        """Reads a body up to where it may end, and gives the position after that."""
        if self._left:
            piece = data[start : start + self._left]
            self._left -= len(piece)
        else:
            piece = data[start : self._after_blank_line(data, start) or None]
            self._begun = (self._begun + piece[-3:])[-3:]
            self._framing += len(piece)
        self._parser.feed_data(piece)
        if self._body.tell() > BODY_BYTES:
            self._fail(events, _BODY_TOO_LARGE)
        elif self._framing > HEAD_BYTES:  # trailers without end
            self._fail(events, _HEAD_TOO_LARGE)
        elif self._is_complete:
            head, body = self._head, self._body.getvalue()
            self._head, self._begun, self._body, self._framing = b"", b"", io.BytesIO(), 0
            if isinstance(unpacked := _unpacked(body) if _GZIP.search(head) else body, bytes):
                events.append(self._request(head, unpacked))
            else:
                self._fail(events, unpacked)
        return start + len(piece)

    def _upgrade(self, head: bytes, data: bytes, end: int, events: list[Event]) -> int:
        """The head asks for another protocol. Gives the position from which `data` is still HTTP."""
        request, self._parser = self._request(head, b""), httptools.HttpRequestParser(self)
        if len(head) > HEAD_BYTES:
            self._fail(events, _HEAD_TOO_LARGE)
        elif request.method == "CONNECT":
            events.append(request)
        elif request.headers.get("upgrade", "").lower() == "websocket":
            self.held = data[end:]
            events += (request, More()) if self.held else (request,)
        else:  # The parser skips the body of any upgrade, so an offer such as h2c is read again without.
            self._read_head(_UPGRADE.sub(b"", head), 0, events)
            return end
        return len(data)

    def _request(self, head: bytes, body: bytes) -> Message:
        self._is_complete = False
        words = head.split(None, 2)
        method, target = words[0].decode(), words[1].decode("utf-8", "backslashreplace")
        if target[0] != "/" and "://" in target:  # as a client writes to a proxy (RFC 9112 section 3.2.2)
            target = "/" + re.sub(r"^[^/?]*/?", "", target.partition("://")[2])
        values = {
            "protocol": "http",
            "method": method,
            "target": target,
            "path": decode_path(target.partition("?")[0]) if "?" in target or "%" in target else target,
            "header_lines": _HeaderLines(head),
            "body": body,
            "_overhead": len(head),
            "_variant": 0,
        }
        is_old = words[-1].startswith(b"HTTP/1.0")
        if method == "HEAD" or is_old or not self._keeps_alive:
            values["_variant"] = (method == "HEAD") * HEAD + (not self._keeps_alive) * CLOSE + is_old * OLD
            if method == "HEAD":
                values["stands_for"] = Message.of({**values, "method": "GET"})
        return Message.of(values)

    def on_body(self, piece: bytes) -> None:
        self._body.write(piece)
        self._framing = 0

    def on_message_complete(self) -> None:
        self._is_complete, self._keeps_alive = True, self._parser.should_keep_alive()


def _unpacked(body: bytes) -> bytes | Invalid:
    import gzip

    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        return _bad(400, f"its body is labelled gzip, but can't be unpacked: {error}")
    return _BODY_TOO_LARGE if len(body) > BODY_BYTES else body


_HEAD_TOO_LARGE = _bad(431, f"its line and headers are over the limit of {HEAD_BYTES} bytes")
_BODY_TOO_LARGE = _bad(413, f"its body is over the limit of {BODY_BYTES} bytes")
