"""The bytes of an event stream."""

import re
from collections.abc import Sequence
from typing import Any

from fakelan.protocol import FRAME_BYTES, Codec, Effect, End, Event, Invalid, Message, Role, one_line

from ..http.reader import Piece, WireReader
from ..http.replies import chunk
from ..http.requests import OLD

_LINE_END = re.compile(rb"\r\n|\r|\n")
_BLOCK_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")


class EventReader:
    """A reader that cuts the body of an event stream, which may come in any pieces, at its empty lines."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def blocks(self, data: bytes) -> list[bytes]:
        """Each event or comment that `data` completes, with its empty line."""
        found, done, searched = [], 0, max(0, len(self.rest) - 3)
        self.rest += data
        for end in list(_BLOCK_END.finditer(self.rest, searched)):
            found.append(bytes(self.rest[done : (done := end.end())]))
        del self.rest[:done]
        return found


class SseCodec(Codec):
    """The codec of an event stream.

    A device writes each message as an event, in a chunk of its own unless the client speaks HTTP/1.0.
    A client reads the events that have data, and has nothing to say.
    """

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._is_chunked = not getattr(opening, "_variant", 0) & OLD
        self._events, self._chunks = EventReader(), WireReader(replies=True, in_chunks=True)

    def decode(self, data: bytes) -> Sequence[Event]:
        if self.role is Role.DEVICE or not data:
            return ()
        if self._is_chunked:
            self._chunks.feed(data)
            data = b"".join(each.data for each in iter(self._chunks.next, None) if isinstance(each, Piece))
        events: list[Event] = [each for block in self._events.blocks(data) if (each := _read(block))]
        if len(self._events.rest) > FRAME_BYTES:
            events += Invalid(f"an event is over the limit of {FRAME_BYTES} bytes"), End.CLOSE
        return events

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        data = message.body if message.raw else event_bytes(message)
        if self._is_chunked:
            data = (chunk(data) if data else b"") + (chunk(b"") if message.close else b"")
        return (data, End.CLOSE) if message.close else (data,)

    def unfinished(self) -> str:
        return "an event with no end" if self._events.rest.strip() else ""


def _read(block: bytes) -> Message | None:
    """The event in a block, or None if it has no data (HTML standard, section 9.2.6)."""
    pairs = [line.partition(b":")[::2] for line in _LINE_END.split(block.removeprefix(b"\xef\xbb\xbf"))]
    data = [value.removeprefix(b" ") for name, value in pairs if name == b"data"]
    fields = {
        n.decode(): v.removeprefix(b" ").decode(errors="replace") for n, v in pairs if n in (b"id", b"event")
    }
    return Message(b"\n".join(data), protocol="sse").replace(None, **fields) if data else None


def event_bytes(message: Message) -> bytes:
    fields = [(name, str(value)) for name in ("id", "event") if (value := message.get(name)) is not None]
    lines = [f"{name}: {one_line(f'an event {name}', value)}\n".encode() for name, value in fields]
    if message.has_body:
        lines += [b"data: %b\n" % line for line in _LINE_END.split(message.body)]
    return b"".join(lines) + b"\n" if lines else b""
