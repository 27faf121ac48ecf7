"""Joins what a broker writes while it handles one read, since a system call costs more than a small message."""

from typing import Any

_JOINED_BYTES = 16 * 1024


class Batch:
    """A write buffer for several streams. Inside its `with` block, small writes wait for the block's end."""

    def __init__(self) -> None:
        self._is_open = False
        self._waiting: dict[Any, bytearray] = {}  # by stream

    def __enter__(self) -> None:
        self._is_open = True

    def __exit__(self, *exception: object) -> None:
        self._is_open = False
        self.flush()

    def write(self, stream: Any, data: bytes) -> None:
        if not self._is_open:
            stream.write(data)
            return
        waiting = self._waiting.setdefault(stream, bytearray())
        waiting += data
        if len(waiting) > _JOINED_BYTES:
            stream.write(bytes(self._waiting.pop(stream)))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for stream, data in waiting.items():
            stream.write(bytes(data))
