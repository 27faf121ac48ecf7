"""The bytes of an event stream."""

import re
from collections.abc import Sequence

from fakelan.protocol import Codec, Effect, End, Event, Message, one_line

from ..http.replies import chunk
from ..http.requests import OLD

_LINE_END = re.compile(rb"\r\n|\r|\n")


class SseCodec(Codec):
    """Writes each message as an event, in a chunk of its own unless the client speaks HTTP/1.0."""

    def decode(self, data: bytes) -> Sequence[Event]:
        """A client has nothing to say on an event stream."""
        return ()

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        data = message.body if message.raw else _event(message)
        if not getattr(self.opening, "_variant", 0) & OLD:
            data = (chunk(data) if data else b"") + (chunk(b"") if message.close else b"")
        return (data, End.CLOSE) if message.close else (data,)


def _event(message: Message) -> bytes:
    fields = [(name, str(value)) for name in ("id", "event") if (value := message.get(name)) is not None]
    lines = [f"{name}: {one_line(f'an event {name}', value)}\n".encode() for name, value in fields]
    if message.has_body:
        lines += [b"data: %b\n" % line for line in _LINE_END.split(message.body)]
    return b"".join(lines) + b"\n" if lines else b""
