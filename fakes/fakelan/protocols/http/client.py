"""HTTP in the role of a client. It takes any reply, since firmware is often sloppy."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from fakelan.protocol import (
    BODY_BYTES,
    Codec,
    Effect,
    Event,
    FakelanError,
    Invalid,
    Message,
    Role,
    UsageError,
    one_line,
)

from .reader import Head, Piece, WireReader
from .replies import packed

_FRAMING = ("content-length", "transfer-encoding")


class HttpClientCodec(Codec):
    """Writes requests, and reads their final replies with the bodies unpacked. What is not HTTP has the status 0.

    After a reply that opens another protocol, `leftover` has the bytes that followed.
    """

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._reader = WireReader(replies=True)
        self._methods: deque[str] = deque()
        self._head: Head | None = None
        self._body = bytearray()
        self._is_upgraded = False

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        method, body = message.method or "GET", packed(message)
        self._methods.append(method)
        lines = [pair for pair in message.headers.pairs if pair[0].lower() not in _FRAMING]
        if message.media_type and "content-type" not in message.headers:
            lines.append(("Content-Type", message.media_type))
        if body or method not in ("GET", "HEAD", "OPTIONS", "TRACE"):
            lines.append(("Content-Length", str(len(body))))
        if len((first := f"{method} {message.target or '/'} HTTP/1.1").split()) != 3:
            raise UsageError(f"not a request line: {first!r:.80}")
        head = [first, *(one_line("a header", f"{name}: {value}") for name, value in lines), "", ""]
        return ("\r\n".join(head).encode() + body,)

    def decode(self, data: bytes) -> Sequence[Event]:
        if data:
            self._reader.feed(data)
        return self._replies()

    def finish(self) -> Sequence[Event]:
        self._reader.feed(b"")
        return self._replies()

    def _replies(self) -> list[Event]:
        events: list[Event] = []
        while not self._is_upgraded:
            self._reader.method = method = self._methods[0] if self._methods else ""
            if (event := self._reader.next()) is None:
                break
            if isinstance(event, Head):
                self._head, self._body = event, bytearray()
                self._is_upgraded = event.status == 101 or event.is_event_stream(method)
                events += self._whole(event) if self._is_upgraded else []
            elif isinstance(event, Piece):
                self._body += event.data
                if len(self._body) > BODY_BYTES:
                    return [*events, Invalid(f"the reply is over the limit of {BODY_BYTES} bytes")]
            elif event.is_cut:
                events.append(Invalid("the reply was cut short"))
            elif self._head:
                events += self._whole(self._head)
        return events

    def _whole(self, head: Head) -> list[Event]:
        self._head, body = None, bytes(self._body)
        if 100 <= head.status < 200 and head.status != 101:
            return []
        if self._methods:
            self._methods.popleft()
        if head.header("content-encoding"):
            from .bodies import decoded

            try:
                body = decoded(body, head.headers)
            except FakelanError as error:
                return [Invalid(str(error))]
        lines = [
            (n.encode(errors="surrogateescape"), v.encode(errors="surrogateescape")) for n, v in head.headers
        ]
        body = body if head.status else head.raw + body
        return [Message(body, headers=lines, protocol="http", status=head.status)]

    def unfinished(self) -> str:
        is_inside = not self._is_upgraded and (self._head or self._reader.buffer.strip())
        return "a reply that has not all arrived" if is_inside else ""

    def leftover(self) -> bytes:
        return bytes(self._reader.buffer)
