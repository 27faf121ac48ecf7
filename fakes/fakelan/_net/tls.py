"""TLS connections, on either side."""

import socket
import ssl
from asyncio import AbstractEventLoop, get_running_loop
from collections.abc import Callable
from contextlib import suppress

from .stream import Reader, Stream


class TlsStream(Stream):
    """Sits between the socket and `inner`, the reader of the plain bytes.

    `on_ready` attaches that reader once the handshake is done, so nothing is written before then. With a
    `server_name`, this is the client's side. `error` is what made TLS fail, if it has.
    """

    inner: Reader | None = None
    error: ssl.SSLError | None = None

    def __init__(
        self,
        loop: AbstractEventLoop,
        sock: socket.socket,
        streams: set[Stream],
        context: ssl.SSLContext,
        on_ready: Callable[[Stream], None],
        on_failure: Callable[[str], None],
        server_name: str | None = None,
    ) -> None:
        super().__init__(loop, sock, streams)
        self.reader = self
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not server_name, server_name)
        self._on_ready, self._on_failure = on_ready, on_failure

    def attach(self, reader: Reader) -> None:
        self.inner = reader

    def received(self, data: bytes) -> None:
        self._incoming.write(data)
        parts, is_over = [], False
        try:
            if self.inner is None:
                self._tls.do_handshake()
                self._on_ready(self)
            while not self.closing and (part := self._tls.read(65536)):
                parts.append(part)
            is_over = not self.closing
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self.error = error
            self._on_failure(f"TLS failed: {error.reason or error}")
            self._flush()
            super().close()
            return
        self._flush()
        if parts and self.inner and not self.closing:
            self.inner.received(b"".join(parts))
        if is_over:
            self._end()

    def _flush(self) -> None:
        if self._outgoing.pending:
            super().write(self._outgoing.read())

    def write(self, data: bytes) -> None:
        if data and not self.closing:
            self._tls.write(data)
            self._flush()

    def close(self) -> None:
        with suppress(ssl.SSLError):
            self._tls.unwrap()
        self._flush()
        super().close()

    def ended(self) -> None:
        if self.inner:
            self.inner.ended()
        else:
            self.abort()

    def unfinished(self) -> str:
        return self.inner.unfinished() if self.inner else "a TLS handshake"

    def drained(self) -> None:
        if self.inner:
            self.inner.drained()

    def lost(self) -> None:
        if self.inner:
            self.inner.lost()
        elif not self._tls.server_side:
            self._on_failure("it closed the connection")


async def shake_hands(
    sock: socket.socket, context: ssl.SSLContext, server_name: str, on_ready: Callable[[Stream], None]
) -> None:
    """Begin TLS as the client on a connected socket, or raise an `OSError`."""
    loop = get_running_loop()
    outcome = loop.create_future()

    def ready(stream: Stream) -> None:
        on_ready(stream)
        outcome.set_result(None)

    def failed(why: str) -> None:
        if not outcome.done():
            outcome.set_exception(stream.error or OSError(why))

    stream = TlsStream(loop, sock, set(), context, ready, failed, server_name)
    try:
        stream.received(b"")
        await outcome
    except BaseException:
        stream.abort()
        raise
