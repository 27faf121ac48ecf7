"""Splits one direction of a WebSocket connection into messages (RFC 6455, RFC 7692), keeping every byte."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from websockets.frames import Opcode
from websockets.utils import apply_mask

from .._limits import FRAME_BYTES


class Unit(NamedTuple):
    """A whole, inflated message or a control frame, with its wire bytes. No `opcode`: bytes to pass on."""

    raw: bytes
    opcode: int | None = None
    data: bytes = b""
    was_deflated: bool = False
    is_whole: bool = True  # or else the start of `raw` came earlier, to stay ahead of a control frame


class WebSocketStream:
    """Once something can't be read, `failure` says why, and all the rest comes as it is.

    With `keeps_whole`, a control frame comes before the message whose fragments it lies between.
    """

    def __init__(self) -> None:
        self.failure = ""
        self._buffer = bytearray()
        self._raw, self._data = bytearray(), bytearray()
        self._first_byte = self._size = 0
        self.keeps_whole = False
        self._inflater = zlib.decompressobj(-15)

    def feed(self, data: bytes) -> Iterator[Unit]:
        """b"" is the close."""
        self._buffer += data
        while not self.failure and (frame := self._frame()):
            raw, payload = frame
            if raw[0] & 0x08:
                if self._raw and not self.keeps_whole:
                    yield Unit(bytes(self._raw))
                    self._raw.clear()
                yield Unit(raw, raw[0] & 0x0F, payload)
                continue
            self._first_byte = self._first_byte if self._size else raw[0]
            self._size += len(raw)
            self._raw += raw
            self._data += payload
            if raw[0] & 0x80 and (unit := self._message()):
                yield unit
        if (self.failure or not data) and (rest := bytes(self._raw + self._buffer)):
            self._raw, self._buffer = bytearray(), bytearray()
            yield Unit(rest)

    def _frame(self) -> tuple[bytes, bytes] | None:
        buffer = self._buffer
        if len(buffer) < 2:
            return None
        size = buffer[1] & 0x7F
        mask = {126: 4, 127: 10}.get(size, 2)
        start = mask + 4 * (buffer[1] >> 7)
        size = int.from_bytes(buffer[2:mask]) if mask > 2 else size
        if buffer[0] & 0x0F not in (0, 1, 2, 8, 9, 10):
            self.failure = "a frame is malformed"
        elif self._size + size > FRAME_BYTES:
            self.failure = f"a message is over the limit of {FRAME_BYTES} bytes"
        if self.failure or len(buffer) < start + size:
            return None
        raw = bytes(buffer[: start + size])
        del buffer[: start + size]
        return raw, apply_mask(raw[start:], raw[mask:start]) if start > mask else raw[start:]

    def _message(self) -> Unit | None:
        data, is_deflated = bytes(self._data), bool(self._first_byte & 0x40)
        if is_deflated:
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(-15)
            try:
                data = self._inflater.decompress(data + b"\0\0\xff\xff", FRAME_BYTES + 1)
            except zlib.error:
                self.failure = "a message can't be inflated"
        if len(data) > FRAME_BYTES:
            self.failure = f"a message is over the limit of {FRAME_BYTES} bytes"
        elif self._first_byte & 0x0F not in (Opcode.TEXT, Opcode.BINARY):
            self.failure = "a frame is malformed"
        if self.failure:
            return None
        unit = Unit(
            bytes(self._raw), self._first_byte & 0x0F, data, is_deflated, len(self._raw) == self._size
        )
        self._raw, self._data, self._size = bytearray(), bytearray(), 0
        return unit
