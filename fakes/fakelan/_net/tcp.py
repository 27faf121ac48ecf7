"""A raw TCP connection."""

from collections.abc import Sequence

from .._codecs.framing import Codec, Delimited, Framing
from .._engine.effects import Effect, End
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .._limits import FRAME_BYTES
from .connection import Subscriber
from .stream import Stream


class TcpConnection(Subscriber):
    protocol = "tcp"

    def __init__(
        self, engine: Engine, stream: Stream, host: str, address: str, framing: Framing, codec: Codec | None
    ) -> None:
        super().__init__(engine, stream, host, address)
        self.framing, self.codec = framing, codec
        self._buffer = bytearray()

    def received(self, data: bytes) -> None:
        buffer, framing = self._buffer, self.framing
        searched = len(buffer)
        buffer += data
        # A long line comes in many pieces, and must not be searched from its start for each.
        goes_on = searched and isinstance(framing, Delimited) and not framing.ends_after(buffer, searched)
        try:
            while buffer and not goes_on and (found := framing.split(buffer)):
                body, used = found
                if not 0 < used <= len(buffer):
                    raise UsageError(f"split() took {used} of {len(buffer)} bytes")
                del buffer[:used]
                self.inbox.append(
                    Message("tcp", bytes(self.codec.decode(bytes(body)) if self.codec else body))
                )
            if len(buffer) > FRAME_BYTES + 8:
                raise UsageError(f"a frame is over the limit of {FRAME_BYTES} bytes")
        except Exception as error:
            buffer.clear()
            self.inbox.append(f"{type(error).__name__}: {error}".removeprefix("UsageError: "))
        self.pump()

    def take(self, item: Message | str) -> None:
        if isinstance(item, str):
            self.unreadable(item)
            self.stream.close()
        else:
            super().take(item)

    def _begun(self) -> bytes:
        """The start of a frame that has not ended. White space is none: Yeelight's client pads its lines."""
        is_padding = isinstance(self.framing, Delimited) and self._buffer.isspace()
        return b"" if is_padding else bytes(self._buffer[:60])

    def unfinished(self) -> str:
        return f"a frame with no end: {begun!r}" if (begun := self._begun()) else ""

    def lost(self) -> None:
        if self._client_done and (begun := self._begun()):
            self.unreadable(f"it ended inside a frame, after {begun!r}")
        super().lost()

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        data = reply.body
        if reply.has_body and not reply.raw:
            data = self.framing.frame(self.codec.encode(data) if self.codec else data)
        return (data, End.CLOSE) if reply.close else (data,)
