"""A connection inside the LAN's thread, so that a device has joined its broker before any client can ask."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast

_STEPS = 1000  # in one turn of the loop, since two devices can answer each other for ever


class Pipes:
    """The maker of one broker's pipes, with the queue that they share. Writes arrive in order, but not at once."""

    def __init__(self, loop: asyncio.AbstractEventLoop, soon: Callable[[Callable[[], None]], None]) -> None:
        self.loop, self._soon = loop, soon
        self._steps: deque[Callable[[], None]] = deque()
        self._is_due = False

    def pair(self) -> tuple["PipeEnd", "PipeEnd"]:
        one, other = PipeEnd(self), PipeEnd(self)
        one.other, other.other = other, one
        return one, other

    def post(self, step: Callable[[], None]) -> None:
        self._steps.append(step)
        if not self._is_due:
            self._is_due = True
            self._soon(self._run)

    def _run(self) -> None:
        try:
            for _ in range(_STEPS):
                if not self._steps:
                    break
                self._steps.popleft()()
        finally:
            self._is_due = bool(self._steps)
            if self._is_due:
                self._soon(self._run)


class PipeEnd:
    """One end of a pipe. It stands in for the stream of a `Connection`."""

    other: "PipeEnd"
    reader: Any
    congested = closing = False
    unsent = 0

    def __init__(self, pipes: Pipes) -> None:
        self.loop, self._post = pipes.loop, pipes.post

    def attach(self, reader: Any) -> None:
        self.reader = reader

    def read(self, wanted: bool) -> None:
        """A pipe never pauses."""

    def write(self, data: bytes) -> None:
        if not self.closing:
            self._post(partial(self.other._receive, data))

    def _receive(self, data: bytes) -> None:
        if not self.closing:
            self.reader.received(data)

    def close(self) -> None:
        if not self.closing:
            self.closing = True
            self.reader.lost()
            self._post(self.other.close)

    def abort(self, reset: bool = False) -> None:
        self.close()


class Bridge(asyncio.Protocol):
    """A relay between a pipe's far end and a real broker. It keeps what is written until there is a connection."""

    def __init__(self, end: PipeEnd) -> None:
        self._end, self._early = end, b""
        self._transport: asyncio.Transport | None = None
        self.task: asyncio.Task[None] | None = None  # the one that connects
        end.attach(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(self._early)

    def data_received(self, data: bytes) -> None:
        self._end.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None  # asyncio fails on an abort of one that has just sent its last bytes
        self._end.close()

    def received(self, data: bytes) -> None:
        if self._transport:
            self._transport.write(data)
        else:
            self._early += data

    def lost(self) -> None:
        if self._transport:
            self._transport.abort()
        elif self.task:
            self.task.cancel()
