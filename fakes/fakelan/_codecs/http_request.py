"""Reads HTTP/1.0 and 1.1 requests from a connection's bytes."""

import io
import zlib
from typing import NamedTuple

import httptools

from .._engine.message import Message
from .._limits import BODY_BYTES, HEAD_BYTES

# Bits of a message's variant: what about this request changes the reply's framing.
HEAD, CLOSE, OLD = 1, 2, 4
_REMEMBERED = 256
_REMEMBERED_BYTES = 2048


class Bad(NamedTuple):
    """Bytes that can't be read as a request. Nothing after them is read."""

    status: int
    why: str


class Continue:
    """The client waits for "100 Continue" before it sends the body."""


class Resume:
    """Bytes followed a WebSocket handshake. If it was refused, `resume` reads them."""


Event = Message | Bad | Continue | Resume


class RequestReader:
    """`seen` maps the bytes of recent requests to their messages. A device's connections share it."""

    _body: io.BytesIO
    _looked: bool

    def __init__(self, seen: dict[bytes, Message]) -> None:
        self.seen = seen
        self.idle = True
        # After a WebSocket handshake, until `resume`: the bytes that followed it.
        self.held: bytes | None = None
        self._parser = httptools.HttpRequestParser(self)
        self._events: list[Event] = []
        self._fed = 0  # bytes since the last message or piece of body

    def feed(self, data: bytes) -> list[Event]:
        if self.held is not None:
            is_first = not self.held
            self.held += data
            return [Resume()] if is_first else []
        was_idle = self.idle
        events: list[Event] = []
        self._events = events
        while True:
            self._fed += len(data)
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data, was_idle = self._upgrade(events, data[upgrade.args[0] :]), False
                if not data:
                    return events
            except httptools.HttpParserError as error:
                hint = " (this looks like TLS)" if data.startswith(b"\x16\x03") else ""
                return [*events, Bad(400, f"{error}{hint}, in {data[:60]!r}")]
        if not self.idle:
            return events + self._unfinished()
        if was_idle and len(events) == 1 and len(data) < _REMEMBERED_BYTES:
            message = events[0]
            if type(message) is Message and message._size < 2 * _REMEMBERED_BYTES:
                if len(self.seen) >= _REMEMBERED:
                    self.seen.clear()
                self.seen[data] = message
        return events

    def resume(self) -> list[Event]:
        """The handshake was refused, so the connection is still HTTP."""
        held, self.held = self.held, None
        return self.feed(held) if held else []

    def _upgrade(self, events: list[Event], rest: bytes) -> bytes:
        """The last of `events` asks for another protocol. Gives the bytes to go on reading as HTTP."""
        self._parser = httptools.HttpRequestParser(self)
        request = events[-1]
        if type(request) is not Message or request.method == "CONNECT":
            return b""
        if request.headers.get("upgrade", "").lower() == "websocket":
            self.held = rest
            if rest:
                events.append(Resume())
            return b""
        # The parser skips the body of any upgrade. Offers such as h2c are declined by reading it again without.
        lines = [b"%b: %b\r\n" % pair for pair in self._headers if pair[0].lower() != b"upgrade"]
        head = b"%b %b HTTP/1.1\r\n%b\r\n" % (str(request.method).encode(), self._url, b"".join(lines))
        events.pop()
        return head + rest

    def _unfinished(self) -> list[Event]:
        if self._head_size is None:
            return [_HEAD_TOO_LARGE] if self._fed > HEAD_BYTES else []
        if self._head_size > HEAD_BYTES or self._fed > HEAD_BYTES + self._head_size:  # trailers count too
            return [_HEAD_TOO_LARGE]
        if self._body.tell() > BODY_BYTES:
            return [_BODY_TOO_LARGE]
        if self._looked:
            return []
        self._looked = True
        headers = {name.lower(): value for name, value in self._headers}
        if int(headers.get(b"content-length", 0)) > BODY_BYTES:
            return [_BODY_TOO_LARGE]
        waits = headers.get(b"expect", b"").strip().lower() == b"100-continue"
        return [Continue()] if waits and self._parser.get_http_version() != "1.0" else []

    def on_message_begin(self) -> None:
        self.idle = self._looked = False
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._head_size: int | None = None
        self._body = _NO_BODY

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        self._head_size = self._fed  # near enough for a small head that came by itself
        if self._events or self._fed > HEAD_BYTES // 16:
            self._head_size = len(self._url) + sum(
                len(name) + len(value) + 4 for name, value in self._headers
            )

    def on_body(self, body: bytes) -> None:
        if self._body is _NO_BODY:
            self._body = io.BytesIO()
        self._body.write(body)
        self._fed = 0

    def on_message_complete(self) -> None:
        self.idle, self._fed = True, 0
        head_size, parser = self._head_size or 0, self._parser
        body = b"" if self._body is _NO_BODY else _unpacked(self._body, self._headers)
        self._body = _NO_BODY
        if isinstance(body, Bad) or head_size > HEAD_BYTES:
            self._events.append(body if isinstance(body, Bad) else _HEAD_TOO_LARGE)
            return
        target = self._url.decode("utf-8", "backslashreplace")
        if target[0] != "/" and "://" in target:  # as a client writes to a proxy
            target = "/" + target.partition("://")[2].partition("/")[2]
        message = Message("http", body, target)
        message.method = method = parser.get_method().decode()
        message._raw_headers = self._headers
        message._size += head_size
        keeps_alive, is_old = parser.should_keep_alive(), parser.get_http_version() == "1.0"
        if method == "HEAD" or is_old or not keeps_alive:
            message._variant = (method == "HEAD") * HEAD + (not keeps_alive) * CLOSE + is_old * OLD
        self._events.append(message)


_NO_BODY = io.BytesIO()
_HEAD_TOO_LARGE = Bad(431, f"its line and headers are over the limit of {HEAD_BYTES} bytes")
_BODY_TOO_LARGE = Bad(413, f"its body is over the limit of {BODY_BYTES} bytes")


def _unpacked(stream: io.BytesIO, headers: list[tuple[bytes, bytes]]) -> bytes | Bad:
    body = stream.getvalue()
    for name, value in headers:
        if len(name) == 16 and name.lower() == b"content-encoding" and value.strip().lower() == b"gzip":
            import gzip

            try:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)
            except (OSError, EOFError, zlib.error) as error:
                return Bad(400, f"its body is labelled gzip, but can't be unpacked: {error}")
            break  # once only, or one read could hold gigabytes
    return _BODY_TOO_LARGE if len(body) > BODY_BYTES else body
