"""A stream port: accepts connections, and keeps the port to itself while it refuses them."""

import socket
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import suppress

from .. import _system
from .addresses import dialled
from .sockets import bind, out_of_descriptors
from .stream import Stream


class Listener:
    """The listening socket of one port.

    `accepted` gets each socket with its peer's host and port, and must put its stream in `streams`.
    """

    def __init__(
        self,
        loop: AbstractEventLoop,
        sock: socket.socket,
        accepted: Callable[[socket.socket, str, int], None],
        on_error: Callable[[str], None],
    ) -> None:
        self.streams: set[Stream] = set()
        self.host, self.port = sock.getsockname()[:2]
        self._loop = loop
        self._sock = sock
        self._accepted = accepted
        self._on_error = on_error
        self._listening = False
        self._partner: socket.socket | None = None  # what the socket is connected to while offline, on macOS
        self.online()

    def online(self) -> None:
        if not self._listening:
            if self._partner is not None:
                self.close()
                self._sock = bind(self.host, self.port, socket.SOCK_STREAM)
            # Connections inherit this, and only then can `offline` bind past them.
            _system.allow_rebinding(self._sock, True)
            _system.listen(self._sock, 4096)
            self._loop.add_reader(self._sock.fileno(), self._accept)
            self._listening = True

    def _accept(self) -> None:
        for _ in range(100):
            if not (self._listening and self._accept_one()):
                return

    def _accept_one(self) -> bool:
        try:
            sock, address = self._sock.accept()
        except OSError as error:
            if cause := out_of_descriptors(error):
                # The client would stay in the queue and wake the loop for ever.
                self._on_error(f"port {self.port} is {cause}")
                self._loop.remove_reader(self._sock.fileno())
                self._loop.call_later(0.5, self._retry, self._sock)
            return False
        sock.setblocking(False)
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._accepted(sock, address[0], address[1])
        return True

    def _retry(self, sock: socket.socket) -> None:
        if sock is self._sock and self._listening:
            self._loop.add_reader(sock.fileno(), self._accept)

    def disconnect(self, reset: bool = False) -> None:
        for stream in list(self.streams):
            stream.abort(reset)

    def offline(self) -> None:
        """A socket can't stop listening, so one that is only bound takes over the port."""
        if not self._listening:
            return
        shared = _system.REUSE_PORT
        if shared is None or not _system.bound_port_refuses():
            self.close()
            self._sock = bind(self.host, self.port, socket.SOCK_STREAM)
            if not _system.bound_port_refuses():
                self._connect_to_self()
            return
        keeper = socket.socket(self._sock.family)
        keeper.setblocking(False)
        _system.allow_rebinding(keeper, True)
        for sock in (self._sock, keeper):
            sock.setsockopt(socket.SOL_SOCKET, shared, 1)
        keeper.bind((self.host, self.port))
        self.close()
        keeper.setsockopt(socket.SOL_SOCKET, shared, 0)
        _system.allow_rebinding(keeper, False)
        self._sock = keeper

    def _connect_to_self(self) -> None:
        """A connected socket keeps its port too, and matches no client's SYN, so that is refused."""
        self._partner = bind(self.host, 0, socket.SOCK_STREAM)
        self._partner.listen()
        socket.SocketType.connect_ex(self._sock, (dialled(self.host), self._partner.getsockname()[1]))

    def close(self) -> None:
        if self._listening:
            self._loop.remove_reader(self._sock.fileno())
            self._listening = False
            _system.stop_listening(self._sock)
        if self._partner is not None:
            _system.close_connection(self._sock, reset=True)  # which leaves no TIME_WAIT on the port
            self._partner.close()
            self._partner = None
        self._sock.close()
        self.disconnect()
