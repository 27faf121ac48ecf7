"""The control port. It is bound at once, and aiohttp is loaded when the first client connects."""

import asyncio
import secrets
import socket
import threading

from .._net.addresses import is_loopback, join, literal
from .._net.sockets import bind
from .._system import allow_rebinding
from .catalog import Catalog


class Control:
    """The control server, on a thread of its own. Off loopback it needs a `token`, and makes one if it has none."""

    def __init__(self, catalog: Catalog, host: str, port: int, token: str | None) -> None:
        host = literal(host)
        self._catalog = catalog
        self._is_local = is_loopback(host)
        self.token = token or (None if self._is_local else secrets.token_urlsafe(24))
        self._sock = bind(host, port, socket.SOCK_STREAM)
        allow_rebinding(self._sock, True)  # so that a restart may take this port at once
        self._sock.listen(128)
        given_out = catalog.lan._given_out(host) if host in ("0.0.0.0", "::") else host
        self.url = f"http://{join(given_out, self._sock.getsockname()[1])}"
        self._loop = asyncio.SelectorEventLoop()
        self._wanted, self._closed = asyncio.Event(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="fakelan-control", daemon=True)

    def start(self) -> None:
        """Begin to answer. Clients that have connected wait until now, so a health check can't pass too early."""
        self._thread.start()

    def _run(self) -> None:
        with self._sock, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        self._loop.add_reader(self._sock, self._wanted.set)
        await self._wanted.wait()
        self._loop.remove_reader(self._sock)
        if not self._closed.is_set():
            from .app import serve

            await serve(self._sock, self._catalog, self.token, self._is_local, self._closed)

    def close(self) -> None:
        def close() -> None:
            self._closed.set()
            self._wanted.set()

        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(close)
            self._thread.join(5)
        else:
            self._sock.close()
            self._loop.close()
