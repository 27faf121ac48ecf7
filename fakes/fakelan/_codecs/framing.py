"""Where messages begin and end on raw TCP, and the cipher that a device may put on them."""

from dataclasses import dataclass
from typing import Literal, Protocol

from .._errors import UsageError
from .._limits import FRAME_BYTES


class Framing(Protocol):
    def split(self, buffer: bytearray) -> tuple[bytes, int] | None:
        """The first message in `buffer` and how many bytes it takes up, or None if it is not all there."""

    def frame(self, body: bytes) -> bytes: ...


class Codec(Protocol):
    def decode(self, data: bytes) -> bytes: ...

    def encode(self, data: bytes) -> bytes: ...


@dataclass
class Delimited:
    delimiter: bytes

    def ends_after(self, buffer: bytearray, searched: int) -> bool:
        """Whether a delimiter has come, given that the first `searched` bytes hold none."""
        return buffer.find(self.delimiter, max(0, searched - len(self.delimiter))) >= 0

    def split(self, buffer: bytearray) -> tuple[bytes, int] | None:
        end = buffer.find(self.delimiter)
        if end < 0:
            return None
        body = bytes(buffer[:end])
        return body.removesuffix(b"\r") if self.delimiter == b"\n" else body, end + len(self.delimiter)

    def frame(self, body: bytes) -> bytes:
        return body.removesuffix(self.delimiter) + self.delimiter


@dataclass
class Prefixed:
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
