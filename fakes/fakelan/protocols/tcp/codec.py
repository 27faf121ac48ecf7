"""One raw TCP connection's bytes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from fakelan.protocol import FrameCodec, Message, Role

from .framing import Cipher, Delimited, Framing


class Setup(NamedTuple):
    """A `tcp` section, as the functions that make each connection's own framing and cipher."""

    framing: Callable[[], Framing] = partial(Delimited, b"\n")
    cipher: Callable[[], Cipher] | None = None


class TcpCodec(FrameCodec):
    """The codec of raw TCP, the same in both roles."""

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        framing, cipher = setup or Setup()
        self._framing, self._cipher = framing(), cipher and cipher()

    def read(self, buffer: bytearray) -> tuple[Message, int] | None:
        if not (found := self._framing.split(buffer)):
            return None
        body = bytes(found[0])
        return Message(bytes(self._cipher.decode(body)) if self._cipher else body, protocol="tcp"), found[1]

    def write(self, message: Message, request: Message | None) -> bytes:
        if not message.has_body:
            return b""
        return bytes(self._framing.frame(self._cipher.encode(message.body) if self._cipher else message.body))

    def unfinished(self) -> str:
        """White space after the last line is no unfinished message: Yeelight's client pads its lines."""
        return "" if isinstance(self._framing, Delimited) and self.buffer.isspace() else super().unfinished()
