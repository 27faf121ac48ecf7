"""Patches Windows' default loop, which hands a socket's handle to the system and calls none of its methods."""

import asyncio
import socket
from typing import Any, TypeGuard

from .. import _system
from .calls import Calls
from .endpoints import Endpoints
from .held import HeldConnections
from .patches import Call, Patches
from .router import Router
from .sockaddr import as_sockaddr


def _is_datagram(handle: object) -> TypeGuard[socket.socket]:
    """The loop also reads and writes pipes."""
    return isinstance(handle, socket.socket) and handle.type == socket.SOCK_DGRAM


class Proactor:
    """The patches on asyncio's `IocpProactor`.

    A datagram socket connects and sends without waiting, so for that its own, patched methods are called.
    """

    def __init__(self, router: Router, endpoints: Endpoints, calls: Calls, held: HeldConnections) -> None:
        self._router, self._endpoints, self._calls, self._held = router, endpoints, calls, held

    def install(self, patches: Patches) -> None:
        if proactor := _system.PROACTOR:
            patches.wrap(proactor, "connect", self._connect)
            patches.wrap(proactor, "send", self._send)
            patches.wrap(proactor, "sendfile", self._sendfile)
            patches.wrap(proactor, "sendto", self._sendto)
            patches.wrap(proactor, "_register", self._register)

    def _connect(self, call: Call, proactor: Any, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        if _is_datagram(sock):
            sock.connect(address)
            return proactor._result(None)
        if (target := self._endpoints.target(sock, address)) is None:
            return call(proactor, sock, address)
        place = self._router.route(sock.type, target)
        self._calls.before_connecting(sock, target, place)

        def note_refusal(future: asyncio.Future[Any]) -> None:
            if not future.cancelled() and isinstance(future.exception(), ConnectionRefusedError):
                self._router.note_unanswered(sock.type, target)

        future = call(proactor, sock, as_sockaddr(sock, place, address))
        if future.done():  # then whoever awaits it goes on before any callback
            note_refusal(future)
        else:
            future.add_done_callback(note_refusal)
        return future

    def _send(self, call: Call, proactor: Any, handle: Any, data: Any, flags: int = 0) -> Any:
        __tracebackhide__ = True
        if _is_datagram(handle):
            try:
                return proactor._result(handle.send(data, flags))
            except BlockingIOError:  # on its way to an allowed host, which it may wait for
                pass
        elif isinstance(handle, socket.socket):
            self._held.check_write(handle)
        return call(proactor, handle, data, flags)

    def _sendfile(self, call: Call, proactor: Any, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        self._held.check_write(sock)
        return call(proactor, sock, *args)

    def _sendto(
        self, call: Call, proactor: Any, sock: socket.socket, data: Any, flags: int = 0, addr: Any = None
    ) -> Any:
        __tracebackhide__ = True
        if addr is None:
            return proactor.send(sock, data, flags)
        try:
            return proactor._result(sock.sendto(data, flags, addr))
        except BlockingIOError:
            return call(proactor, sock, data, flags, addr)

    def _register(self, call: Call, proactor: Any, operation: Any, handle: Any, finish: Call) -> Any:
        """Every operation passes here, with the function that gives its result. A datagram's has the sender."""
        if not _is_datagram(handle):
            return call(proactor, operation, handle, finish)

        def with_apparent_sender(*args: Any) -> Any:
            result = finish(*args)
            return self._calls.with_apparent_sender(handle, result) if isinstance(result, tuple) else result

        return call(proactor, operation, handle, with_apparent_sender)
