"""Reads HTTP/1.0 and 1.1 requests from a connection's bytes."""

import io
import re
import zlib

import httptools

from fakelan.protocol import BODY_BYTES, HEAD_BYTES, Event, Invalid, Message, More, Reply, decode_path

# Bits of a request's variant: what about it changes the reply's framing.
HEAD, CLOSE, OLD = 1, 2, 4
_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_BYTES_A_HEADER = 160  # what Python's objects add to each


def _bad(status: int, why: str) -> Invalid:
    return Invalid(why, [Reply(status=status, text=f"can't read an HTTP request: {why}\n")])


class RequestReader:
    """A parser for one connection. After bytes that are no request, it reads nothing more.

    After a WebSocket handshake, `held` has the bytes that followed. If the handshake is refused, they are
    read as HTTP when `feed` is next given none.
    """

    _body: io.BytesIO
    _looked: bool

    def __init__(self) -> None:
        self.is_inside_request = False
        self.held: bytes | None = None
        self._parser = httptools.HttpRequestParser(self)
        self._events: list[Event] = []
        self._fed = 0  # bytes since the last message or piece of body
        self._is_broken = False

    def feed(self, data: bytes) -> list[Event]:
        if self.held is not None:
            if data:
                self.held, was_empty = self.held + data, not self.held
                return [More()] if was_empty else []
            data, self.held = self.held, None
        events = self._events = []
        while data and not self._is_broken:
            self._fed += len(data)
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._upgrade(events, data[upgrade.args[0] :])
                continue
            except httptools.HttpParserError as error:
                hint = " (this looks like TLS)" if data.startswith(b"\x16\x03") else ""
                self._fail(_bad(400, f"{error}{hint}, in {data[:60]!r}"))
            if self.is_inside_request:
                self._check_unfinished()
            break
        return events

    def _fail(self, why: Invalid) -> None:
        if not self._is_broken:
            self._events.append(why)
        self._is_broken, self.is_inside_request = True, False

    def _upgrade(self, events: list[Event], rest: bytes) -> bytes:
        """The last of `events` asks for another protocol. Gives the bytes to go on reading as HTTP."""
        self._parser = httptools.HttpRequestParser(self)
        request = events[-1]
        if type(request) is not Message or request.method == "CONNECT":
            return b""
        if request.headers.get("upgrade", "").lower() == "websocket":
            self.held = rest
            if rest:
                events.append(More())
            return b""
        # The parser skips the body of any upgrade. Offers such as h2c are declined by reading it again without.
        lines = [b"%b: %b\r\n" % pair for pair in self._headers if pair[0].lower() != b"upgrade"]
        head = b"%b %b HTTP/1.1\r\n%b\r\n" % (str(request.method).encode(), self._url, b"".join(lines))
        events.pop()
        return head + rest

    def _check_unfinished(self) -> None:
        """Refuse a request that is over a limit before the rest of it comes, or ask for the rest."""
        head_size = self._head_size
        if self._fed > HEAD_BYTES + (head_size or 0) or (head_size or 0) > HEAD_BYTES:  # trailers count too
            self._fail(_HEAD_TOO_LARGE)
        elif self._body.tell() > BODY_BYTES:
            self._fail(_BODY_TOO_LARGE)
        elif head_size is not None and not self._looked:
            self._looked = True
            headers = {name.lower(): value for name, value in self._headers}
            waits = headers.get(b"expect", b"").strip().lower() == b"100-continue"
            if int(headers.get(b"content-length", 0)) > BODY_BYTES:
                self._fail(_BODY_TOO_LARGE)
            elif waits and self._parser.get_http_version() != "1.0":
                self._events.append(_CONTINUE)

    def on_message_begin(self) -> None:
        self.is_inside_request, self._looked = not self._is_broken, False
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._head_size: int | None = None
        self._body = _NO_BODY

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._head_size is None:  # a trailer must not become a header (RFC 9110 section 6.5.1)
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
        self.is_inside_request, self._fed = False, 0
        head_size, parser, headers, body = self._head_size or 0, self._parser, self._headers, b""
        if self._body is not _NO_BODY:
            unpacked, self._body = _unpacked(self._body, headers), _NO_BODY
            if isinstance(unpacked, Invalid):
                return self._fail(unpacked)
            body = unpacked
        if head_size > HEAD_BYTES or self._is_broken:
            return self._fail(_HEAD_TOO_LARGE)
        target = self._url.decode("utf-8", "backslashreplace")
        if target[0] != "/" and "://" in target:  # as a client writes to a proxy (RFC 9112 section 3.2.2)
            target = "/" + re.sub(r"^[^/?]*/?", "", target.partition("://")[2])
        method = parser.get_method().decode()
        values = {
            "protocol": "http",
            "method": method,
            "target": target,
            "path": decode_path(target.partition("?")[0]) if "?" in target or "%" in target else target,
            "header_lines": tuple(headers),
            "body": body,
            "_overhead": head_size + _BYTES_A_HEADER * len(headers),
            "_variant": 0,
        }
        keeps_alive, is_old = parser.should_keep_alive(), parser.get_http_version() == "1.0"
        if method == "HEAD" or is_old or not keeps_alive:
            values["_variant"] = (method == "HEAD") * HEAD + (not keeps_alive) * CLOSE + is_old * OLD
            if method == "HEAD":
                values["stands_for"] = Message.of({**values, "method": "GET"})
        self._events.append(Message.of(values))


_NO_BODY = io.BytesIO()
_HEAD_TOO_LARGE = _bad(431, f"its line and headers are over the limit of {HEAD_BYTES} bytes")
_BODY_TOO_LARGE = _bad(413, f"its body is over the limit of {BODY_BYTES} bytes")


def _unpacked(stream: io.BytesIO, headers: list[tuple[bytes, bytes]]) -> bytes | Invalid:
    body = stream.getvalue()
    for name, value in headers:
        if len(name) == 16 and name.lower() == b"content-encoding" and value.strip().lower() == b"gzip":
            import gzip

            try:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)
            except (OSError, EOFError, zlib.error) as error:
                return _bad(400, f"its body is labelled gzip, but can't be unpacked: {error}")
            break  # once only, or one read could hold gigabytes
    return _BODY_TOO_LARGE if len(body) > BODY_BYTES else body
