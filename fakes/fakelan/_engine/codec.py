"""What turns one connection's bytes into messages, and messages into bytes. A codec does no I/O."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from .._errors import UsageError
from .._limits import FRAME_BYTES
from .effects import Effect, End
from .message import Message
from .reply import Reply


class Role(Enum):
    """The end of a connection that a codec plays."""

    DEVICE = "device"  # decodes what a client sends, and encodes replies
    CLIENT = "client"  # decodes what a device sends, and encodes requests


class Answered(NamedTuple):
    """A message that the protocol answers by itself, such as a ping. Faults and the journal still see it."""

    request: Message
    replies: Sequence[Reply]


class Invalid(NamedTuple):
    """Bytes that are no message. They fail the test like an unmatched one, and `replies` tell the sender."""

    why: str
    replies: Sequence[Reply] = ()


class More:
    """A sign that the codec has kept bytes back. Once all before it is handled, `decode(b"")` gives them."""


# What `decode` finds. `bytes` are sent back as they are, and `End.CLOSE` ends the connection.
Event = Message | Answered | Invalid | More | bytes | End


class Codec:
    """One end of one connection, or of the datagrams between two addresses. A new one is made for each.

    `setup` is what the protocol's section gave on loading, or None if there is no device file. `opening` is
    the request that opened the connection, for a protocol that is an upgrade of another.
    """

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        self.role, self.setup, self.opening = role, setup, opening

    def decode(self, data: bytes) -> Sequence[Event]:
        """Take the next piece of a stream, cut anywhere, or one whole datagram."""
        raise NotImplementedError

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        """The effects that send a message. `request` is the one that it answers, for the ids to echo."""
        raise NotImplementedError

    def finish(self) -> Sequence[Event]:
        """The other end has closed. Gives a message that only the close could end."""
        return ()

    def unfinished(self) -> str:
        """Words for a message that has begun to arrive and has not ended, if there is one."""
        return ""

    def leftover(self) -> bytes:
        """The bytes that came after a handshake, for the codec that takes over."""
        return b""


class FrameCodec(Codec):
    """A codec for a protocol whose messages are frames. A subclass gives `read` and `write`.

    It keeps the buffer and its limit, and deals with a reply's `raw` and `close`.
    """

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self.buffer = bytearray()

    def read(self, buffer: bytearray) -> tuple[Event, int] | None:
        """The first message in `buffer` and how many bytes it takes up, or None if it is not all there.

        Raise any exception for bytes that can't be a message.
        """
        raise NotImplementedError

    def write(self, message: Message, request: Message | None) -> bytes:
        """The message's frame."""
        raise NotImplementedError

    def decode(self, data: bytes) -> Sequence[Event]:
        buffer, events = self.buffer, list[Event]()
        buffer += data
        try:
            while buffer and (found := self.read(buffer)):
                event, used = found
                if not 0 < used <= len(buffer):
                    raise UsageError(f"a message took {used} of {len(buffer)} bytes")
                del buffer[:used]
                events.append(event)
            if len(buffer) > FRAME_BYTES + 8:
                raise UsageError(f"a frame is over the limit of {FRAME_BYTES} bytes")
        except Exception as error:
            buffer.clear()
            events += invalid(error), End.CLOSE
        return events

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        is_empty = not (message.has_body or message.fields)
        data = message.body if message.raw or is_empty else self.write(message, request)
        return (*([data] if data else []), *([End.CLOSE] if message.close else []))

    def unfinished(self) -> str:
        return f"a frame with no end: {bytes(self.buffer[:60])!r}" if self.buffer else ""


def invalid(error: Exception) -> Invalid:
    """The event for an exception that a codec raised."""
    return Invalid(str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}")
