"""Patches uvloop, whose sockets and look-ups are made in C, past the socket module."""

import socket
from asyncio import BaseEventLoop
from asyncio.selector_events import BaseSelectorEventLoop
from ssl import SSLError
from typing import Any, cast
from weakref import WeakValueDictionary

from .patches import Call, Patches, library
from .router import Router
from .sockaddr import as_target, numeric, text


class Uvloop:
    """The patches on uvloop's loop. Its streams stay its own, and its datagram transports become asyncio's."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def install(self, patches: Patches) -> None:
        if uvloop := library("uvloop"):
            patches.wrap(uvloop.Loop, "getaddrinfo", self._getaddrinfo)
            patches.wrap(uvloop.Loop, "getnameinfo", self._getnameinfo)
            patches.wrap(uvloop.Loop, "create_connection", self._create_connection)
            patches.wrap(uvloop.Loop, "create_server", self._create_server)
            patches.wrap(uvloop.Loop, "create_datagram_endpoint", self._create_datagram_endpoint)

    async def _getaddrinfo(self, call: Call, loop: Any, host: Any, port: Any, **options: int) -> Any:
        if host is None or numeric(text(host) or ""):
            return await call(loop, host, port, **options)
        return await BaseEventLoop.getaddrinfo(_as_asyncio(loop), host, port, **options)

    async def _getnameinfo(self, call: Call, loop: Any, sockaddr: Any, flags: int = 0) -> Any:
        return await BaseEventLoop.getnameinfo(loop, sockaddr, flags)

    async def _create_server(
        self, call: Call, loop: Any, factory: Any, host: Any = None, *args: Any, **options: Any
    ) -> Any:
        if isinstance(host, str) and host not in ("", "localhost") and not numeric(host):
            host = self._router.ports.behind(self._router.resolve(host) or host)
        return await call(loop, factory, host, *args, **options)

    async def _create_connection(
        self, call: Call, loop: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host is None:
            return await call(loop, protocol_factory, host, port, **options)
        if options.get("ssl") and options.get("server_hostname") is None:
            options["server_hostname"] = host
        found = await loop.getaddrinfo(host, port, family=options.get("family", 0), type=socket.SOCK_STREAM)
        for left, (*_, sockaddr) in zip(range(len(found), 0, -1), found, strict=True):
            target = as_target(sockaddr)
            try:
                place = self._router.route(socket.SOCK_STREAM, target)
                return await call(
                    loop, protocol_factory, *(sockaddr[:2] if place == target else place), **options
                )
            except OSError as error:
                if isinstance(error, ConnectionRefusedError):
                    self._router.note_unanswered(socket.SOCK_STREAM, target)
                if left == 1 or isinstance(error, SSLError):
                    raise

    async def _create_datagram_endpoint(self, call: Call, loop: Any, *args: Any, **options: Any) -> Any:
        return await BaseEventLoop.create_datagram_endpoint(_as_asyncio(loop), *args, **options)


def _as_asyncio(loop: Any) -> BaseEventLoop:
    return cast(BaseEventLoop, _AsSelectorLoop(loop))


class _AsSelectorLoop:
    """A uvloop loop, with the private methods that asyncio's datagram transport calls on its own loop."""

    _ensure_resolved = BaseEventLoop._ensure_resolved  # type: ignore[attr-defined]
    _make_datagram_transport = BaseSelectorEventLoop._make_datagram_transport  # type: ignore[attr-defined]
    _debug = False

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self._transports: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._add_reader, self._remove_reader = loop.add_reader, loop.remove_reader
        self._add_writer, self._remove_writer = loop.add_writer, loop.remove_writer

    def _ensure_fd_no_transport(self, descriptor: int) -> None:
        """uvloop checks this itself."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)
