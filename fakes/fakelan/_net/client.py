"""Connections that fakelan opens itself: to a real device, or to a callback URL."""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from .._engine.codec import Codec, Event, Invalid
from .._engine.message import Message
from .._errors import FakelanError
from .addresses import family
from .stream import Stream


class NoAnswer(FakelanError):
    """The other end closed, or sent something that is no message."""


async def connect(
    addresses: Sequence[str],
    port: int,
    on_ready: Callable[[Stream], None],
    tls: tuple[ssl.SSLContext, str] | None = None,
) -> None:
    """Open a stream to the first of the addresses that takes it, or raise the first one's `OSError`.

    `on_ready` must attach its reader. `tls` has a context, and the name that the certificate is for.
    """
    loop, errors = asyncio.get_running_loop(), []
    for address in addresses:
        sock = socket.socket(family(address))
        try:
            sock.setblocking(False)
            await loop.sock_connect(sock, (address, port))
        except BaseException as error:
            sock.close()
            if not isinstance(error, OSError):
                raise
            errors.append(error)
            continue
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not tls:
            return on_ready(Stream(loop, sock, set()))
        from .tls import shake_hands

        return await shake_hands(sock, *tls, on_ready)
    raise errors[0]


class Client:
    """One connection in a client's role: `open` it, `send` and `receive` messages, and `close` it."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._stream: Stream | None = None
        self._inbox: deque[Message | Invalid] = deque()
        self._arrival = asyncio.Event()

    async def open(
        self, addresses: Sequence[str], port: int, tls: tuple[ssl.SSLContext, str] | None = None
    ) -> None:
        await connect(addresses, port, self._attach, tls)

    def _attach(self, stream: Stream) -> None:
        self._stream = stream
        stream.attach(self)

    def send(self, message: Message) -> None:
        assert self._stream
        for effect in self._codec.encode(message):
            if isinstance(effect, bytes):
                self._stream.write(effect)

    async def receive(self) -> Message:
        """The next message. Raises `NoAnswer`."""
        while not self._inbox:
            self._arrival.clear()
            await self._arrival.wait()
        if isinstance(first := self._inbox[0], Invalid):
            raise NoAnswer(first.why)
        self._inbox.popleft()
        return first

    def close(self) -> None:
        if self._stream:
            self._stream.abort()

    def _take(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Invalid) or (isinstance(event, Message) and event.kind == "message"):
                self._inbox.append(event)
            elif isinstance(event, bytes) and self._stream:
                self._stream.write(event)
        self._arrival.set()

    def received(self, data: bytes) -> None:
        self._take(self._codec.decode(data))

    def ended(self) -> None:
        self.close()

    def lost(self) -> None:
        self._take([*self._codec.finish(), Invalid("it closed the connection")])

    def unfinished(self) -> str:
        return self._codec.unfinished()

    def drained(self) -> None:
        pass
