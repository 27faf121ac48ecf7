"""A raw TCP connection."""

from collections.abc import Sequence

from .._codecs.framing import Codec, Framing
from .._engine.effects import Effect, End
from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .._limits import FRAME_BYTES
from .connection import Subscriber


class TcpConnection(Subscriber):
    protocol = "tcp"
    framing: Framing
    codec: Codec | None
    _buffer: bytearray | None = None

    def received(self, data: bytes) -> None:
        buffer = self._buffer = self._buffer or bytearray()
        buffer += data
        try:
            while buffer and (found := self.framing.split(buffer)):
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

    def unfinished(self) -> str:
        return f"a frame with no end: {bytes(self._buffer[:60])!r}" if self._buffer else ""

    def lost(self) -> None:
        if self._buffer and self._client_done:
            self.unreadable(f"it ended inside a frame, after {bytes(self._buffer[:60])!r}")
        super().lost()

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        data = reply.body
        if reply.has_body and not reply.raw:
            data = self.framing.frame(self.codec.encode(data) if self.codec else data)
        return (data, End.CLOSE) if reply.close else (data,)
