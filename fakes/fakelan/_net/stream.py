"""One accepted socket, buffered. Smaller than asyncio's transport, and it opens and ends at once."""

import socket
from asyncio import AbstractEventLoop
from collections import deque
from contextlib import suppress
from typing import Protocol

from .._system import close_connection

_READ_BYTES = 64 * 1024
_CONGESTED_BYTES = 1024 * 1024
_JOINED_BYTES = 4096  # small writes wait in one piece, since each piece costs some 200 bytes


class Reader(Protocol):
    """What a stream tells of its bytes and its end."""

    def received(self, data: bytes) -> None: ...

    def ended(self) -> None:
        """The client has nothing more to send."""

    def unfinished(self) -> str: ...

    def drained(self) -> None:
        """The stream is no longer congested."""

    def lost(self) -> None:
        """The stream can't be written any more. Called once."""


class Stream:
    """One accepted connection. It is in `streams` for as long as its socket is open."""

    reader: Reader

    def __init__(self, loop: AbstractEventLoop, sock: socket.socket, streams: set["Stream"]) -> None:
        self.loop = loop
        self.unsent = 0
        self.congested = False
        self.closing = False
        self._sock = sock
        self._fd = sock.fileno()
        self._streams = streams
        self._buffer: deque[memoryview] = deque()
        self._reading = self._at_end = self._broken = self._is_ending = False
        streams.add(self)
        self.read(True)

    def attach(self, reader: Reader) -> None:
        self.reader = reader

    def read(self, wanted: bool) -> None:
        """Pause or resume reading."""
        wanted = (wanted or self.closing) and not self._at_end
        if wanted and not self._reading:
            self.loop.add_reader(self._fd, self._readable)
        elif self._reading and not wanted:
            self.loop.remove_reader(self._fd)
        self._reading = wanted

    def _readable(self) -> None:
        try:
            data = self._sock.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            self.abort()
            return
        if not data:
            self._end()
        elif not self.closing:
            try:
                self.reader.received(data)
            except BaseException:
                self.abort()  # the error fails the test, and the client must not wait for ever first
                raise

    def _end(self) -> None:
        self._at_end = True
        self.read(False)
        if not self.closing:
            self.reader.ended()
        elif not self._buffer:
            self.abort()

    def write(self, data: bytes) -> None:
        if self.closing or self._broken:
            return
        sent = 0
        if not self.unsent:
            try:
                sent = self._sock.send(data)
            except BlockingIOError:
                pass
            except OSError:
                self._break()
                return
            if sent == len(data):
                return
            self.loop.add_writer(self._fd, self._writable)
        if self._buffer and len(self._buffer[-1]) + len(data) <= _JOINED_BYTES:
            self._buffer[-1] = memoryview(bytes(self._buffer[-1]) + data)
        else:
            self._buffer.append(memoryview(data)[sent:])
        self.unsent += len(data) - sent
        self.congested |= self.unsent > _CONGESTED_BYTES

    def _writable(self) -> None:
        try:
            while self._buffer:
                sent = self._sock.send(self._buffer[0])
                self.unsent -= sent
                self._buffer[0] = self._buffer[0][sent:]
                if self._buffer[0]:
                    return
                self._buffer.popleft()
        except BlockingIOError:
            return
        except OSError:
            self._break()
            return
        self.loop.remove_writer(self._fd)
        if self.closing:
            self._shut()
        elif self._is_ending:
            self.end_writing()
        elif self.congested:
            self.congested = False
            self.reader.drained()

    def _break(self) -> None:
        """The client has gone, but what it sent before that still counts: a command needs no reader."""
        self._broken, self.congested = True, False
        self._discard_unsent()
        self.loop.call_soon(self._read_the_rest)

    def _read_the_rest(self) -> None:
        if not self.closing:
            self.reader.drained()
        with suppress(OSError):
            while not self.closing and (data := self._sock.recv(_READ_BYTES)):
                self.reader.received(data)
        self.abort()

    def _discard_unsent(self) -> None:
        if self._buffer:
            self._buffer.clear()
            self.loop.remove_writer(self._fd)

    @property
    def is_open(self) -> bool:
        return self in self._streams

    def end_writing(self) -> None:
        """Close the sending half after what was written, and go on reading."""
        self._is_ending = True
        if not self._buffer:
            with suppress(OSError):
                self._sock.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """End after what was written. Reading goes on, since closing over unread bytes would send a reset."""
        if not self.closing:
            self.closing = True
            self.reader.lost()
            self.read(True)
            if not self._buffer:
                self._shut()

    def _shut(self) -> None:
        if not self._at_end:
            with suppress(OSError):
                self._sock.shutdown(socket.SHUT_WR)
                return
        self.abort()

    def abort(self, reset: bool = False) -> None:
        if self not in self._streams:
            return
        self._streams.remove(self)
        self._at_end = True
        self.read(False)
        self._discard_unsent()
        close_connection(self._sock, reset=reset)
        if not self.closing:
            self.closing = True
            self.reader.lost()
