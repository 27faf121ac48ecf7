"""Where messages begin and end on raw TCP, and the cipher that a device may put on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from fakelan.protocol import FRAME_BYTES, Loader, UsageError


class Framing(Protocol):
    """A way to tell where messages begin and end."""

    def split(self, buffer: bytearray) -> tuple[bytes, int] | None:
        """The first message in `buffer` and how many bytes it takes up, or None if it is not all there."""

    def frame(self, body: bytes) -> bytes: ...


class Cipher(Protocol):
    """What a device file calls a `codec`: it stands between a message's bytes on the wire and its body."""

    def decode(self, data: bytes) -> bytes: ...
    def encode(self, data: bytes) -> bytes: ...


def maker(found: Any) -> Callable[[], Any]:
    """What gives each connection its framing or cipher: a new instance of a class, or else the one object."""
    return found if isinstance(found, type) else lambda: found


def cipher_of(loader: Loader) -> Callable[[], Cipher] | None:
    name = loader.settings.codec
    return maker(loader.find(name, loader.at / "codec", "decode", "encode")) if name else None


@dataclass
class Delimited:
    """One connection's framing of messages that end at a delimiter."""

    delimiter: bytes
    _searched: int = 0  # a long line comes in many pieces, and must not be searched from its start for each

    def split(self, buffer: bytearray) -> tuple[bytes, int] | None:
        end = buffer.find(self.delimiter, self._searched)
        self._searched = 0 if end >= 0 else max(0, len(buffer) - len(self.delimiter))
        if end < 0:
            return None
        body = bytes(buffer[:end])
        return body.removesuffix(b"\r") if self.delimiter == b"\n" else body, end + len(self.delimiter)

    def frame(self, body: bytes) -> bytes:
        return body.removesuffix(self.delimiter) + self.delimiter


@dataclass
class Prefixed:
    """The framing of messages that follow their length, which takes `size` bytes."""

    size: int
    byteorder: Literal["big", "little"]

    def split(self, buffer: bytearray) -> tuple[bytes, int] | None:
        if len(buffer) < self.size:
            return None
        length = int.from_bytes(buffer[: self.size], self.byteorder)
        if length > FRAME_BYTES:
            raise UsageError(f"a frame of {length} bytes is over the limit of {FRAME_BYTES}")
        end = self.size + length
        return (bytes(buffer[self.size : end]), end) if len(buffer) >= end else None

    def frame(self, body: bytes) -> bytes:
        if len(body) >= 256**self.size:
            raise UsageError(f"a {self.size}-byte length can't describe a reply of {len(body)} bytes")
        return len(body).to_bytes(self.size, self.byteorder) + body
