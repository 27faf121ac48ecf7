"""Finds the connections that are open already when a test starts, and that lead where it may not go."""

import _socket
import socket
import ssl
from contextlib import suppress
from typing import Any, NamedTuple

from .. import _system
from .._net.addresses import join
from .._net.loop_thread import on_lan_thread
from .patches import Call, Patches
from .router import Router
from .sockaddr import INTERNET, Target, as_target, numeric


class _Connection(NamedTuple):
    kind: int
    own: Target
    peer: Target
    written: int | None


class HeldConnections:
    """The guard on connections that a longer-lived fixture or client holds.

    A write from Python is blocked. One from C, as under uvloop, can't be, so where the system counts the
    bytes, it is found afterwards and fails the test.
    """

    def __init__(self, router: Router) -> None:
        self._router = router
        self._held: dict[int, _Connection] = {}
        self._is_complete = True
        self._looked_up: set[str] = set()

    def find(self, patches: Patches) -> bool:
        """To be called as a test starts. If it gives true, each plain write must go through `check_write`."""
        descriptors = _system.open_descriptors()
        self._is_complete = descriptors is not None  # or else every write is judged
        self._held = {
            descriptor: found
            for descriptor in descriptors or ()
            if (found := _connection(descriptor)) and self._objection(found)
        }
        if self._is_complete and not self._held:
            return False
        for owner, name in [(ssl.SSLSocket, "send"), (ssl.SSLSocket, "write"), (socket.socket, "sendfile")]:
            patches.wrap(owner, name, self._write)
        return True

    def _objection(self, connection: _Connection) -> str | None:
        if not self._router.objection(connection.kind, connection.peer):
            return None
        # The connection may have been made to an allowed name, before anything saw that looked up.
        for name in set(self._router.policy.allowed) - self._looked_up:
            self._looked_up.add(name)
            if not numeric(name.partition("/")[0]):
                with suppress(OSError, UnicodeError):
                    socket.getaddrinfo(name, None)
        return self._router.objection(connection.kind, connection.peer)

    def check_write(self, sock: socket.socket) -> None:
        """Raises `Blocked` if the socket is connected to somewhere that it could not be connected to now."""
        __tracebackhide__ = True
        is_suspect = sock.fileno() in self._held or not (self._is_complete or on_lan_thread())
        if is_suspect and (now := _describe(sock)) and (why := self._objection(now)):
            raise self._router.policy.block(
                f"a write to an open connection to {join(*now.peer)}", now.peer[0], why
            )

    def _write(self, call: Call, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        self.check_write(sock)
        return call(sock, *args, **kwargs)

    def check(self) -> None:
        """Note each connection that has been written to since the last check."""
        for descriptor, before in list(self._held.items()):
            now = _connection(descriptor)
            if now and now[:3] == before[:3] and now.written != before.written:
                self._held[descriptor] = now
                if why := self._router.objection(now.kind, now.peer):
                    text = f"could not block a write from C to an open connection to {join(*now.peer)}"
                    self._router.policy.note(f"{text}, which {why}", now.peer[0])

    def forget(self) -> None:
        self._held = {}


def _connection(descriptor: int) -> _Connection | None:
    if (sock := _system.borrow(descriptor)) is None:
        return None
    try:
        return _describe(sock)
    finally:
        sock.detach()


def _describe(sock: _socket.socket) -> _Connection | None:
    """None for anything but an internet socket with a peer."""
    if sock.family not in INTERNET:
        return None
    try:
        peer, own = _socket.socket.getpeername(sock), _socket.socket.getsockname(sock)
        return _Connection(sock.type, as_target(own), as_target(peer), _system.bytes_written(sock))
    except OSError:
        return None
