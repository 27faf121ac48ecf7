"""Keeps count of what this process's sockets have sent to each other, and of what they have read."""

import socket
import threading
from collections.abc import Container
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, ref

from .. import _system


class End:
    """One internet socket of this process."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = ref(sock)
        self.is_stream = sock.type == socket.SOCK_STREAM
        self.port = self.peer_port = 0
        self.peer: End | None = None
        self.expected = 0  # bytes or datagrams that were sent to it, less those that it has read
        self.early = 0  # bytes that it sent before its peer was accepted
        self.operation: Any = None  # a proactor's read, accept or connect, which takes what arrives
        self.is_counted = True
        self.is_listener = self.is_connecting = self.is_shut = self.has_ended = False

    def fd(self) -> int:
        sock = self._sock()
        return -1 if sock is None else sock.fileno()

    def is_waiting(self, fd: int) -> bool:
        """Whether something has been sent to it that it can't read yet."""
        if self.is_connecting:
            begun = self.operation
            self.is_connecting = begun.pending if begun else not _system.is_ready(fd, to_write=True)
            if self.is_connecting:
                return True
        if self.has_ended or not self.is_counted:
            return False
        peer = self.peer
        is_ending = peer is not None and peer.is_counted and (peer.is_shut or peer.fd() < 0)
        if self.expected <= 0 and not is_ending:
            return False
        operation = self.operation
        return bool(operation.pending) if operation else not _system.is_ready(fd)


class Ledger:
    """What the sockets of this process have sent to each other."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.of: WeakKeyDictionary[socket.socket, End] = WeakKeyDictionary()
        self.ends: list[End] = []
        self.bound: dict[tuple[bool, int], End] = {}  # listeners and datagram sockets, by kind and port
        self.dialling: dict[tuple[int, int], End] = {}  # by their port and the listener's

    def end(self, sock: Any) -> End | None:
        end = self.of.get(sock)
        if end is None and sock.family in (socket.AF_INET, socket.AF_INET6):
            end = self.of[sock] = End(sock)
            self.ends.append(end)
        return end

    def bind(self, sock: Any) -> None:
        """Give a socket its port now, so that what is sent to that port can be counted."""
        with self.lock, suppress(OSError):
            if (end := self.end(sock)) and not end.port:
                if not end.is_stream and not _system.bound_port(sock):
                    socket.SocketType.bind(sock, ("", 0))
                end.port = _system.bound_port(sock)
                if end.is_listener or not end.is_stream:
                    self.bound[end.is_stream, end.port] = end

    def pair(self, client: End, server: End) -> None:
        client.peer, server.peer = server, client
        server.expected += client.early
        if listener := self.bound.get((True, server.port)):
            listener.expected -= 1

    def count_sent(self, sock: Any, size: int, address: Any = None) -> None:
        with self.lock:
            if (end := self.of.get(sock)) is None:
                return
            if end.peer is not None:
                end.peer.expected += size
            elif end.is_stream:
                end.early += size
            elif receiver := self.bound.get((False, local_port(address) if address else end.peer_port)):
                receiver.expected += 1

    def count_read(self, sock: Any, size: int) -> None:
        with self.lock:
            if end := self.of.get(sock):
                end.expected = end.expected - size if end.is_stream else max(0, end.expected - 1)
                end.has_ended |= end.is_stream and size == 0

    def count_failure(self, sock: Any, error: OSError) -> None:
        """On Windows a datagram socket is reset too, when one of its own datagrams has found nobody."""
        if isinstance(error, ConnectionError) and sock.type == socket.SOCK_STREAM:
            self.count_read(sock, 0)

    def waiting(self, among: Container[Any] | None) -> tuple[list[End], bool]:
        """The sockets to which something is on its way, and whether that may be so for others too."""
        with self.lock:
            descriptors = {end: end.fd() for end in self.ends}
            for end in [end for end, fd in descriptors.items() if fd < 0]:
                del descriptors[end]
                if self.bound.get((end.is_stream, end.port)) is end:
                    del self.bound[end.is_stream, end.port]
            self.ends = list(descriptors)
            ends = [end for end, fd in descriptors.items() if among is None or fd in among]
            is_unsure = any(not (end.is_counted and (end.peer or end).is_counted) for end in ends)
            return [end for end in ends if end.is_waiting(descriptors[end])], is_unsure


def local_port(address: Any) -> int:
    """The port of an address on loopback, or 0."""
    host = str(address[0]).removeprefix("::ffff:") if isinstance(address, tuple) and len(address) > 1 else "?"
    return address[1] if host.startswith("127.") or host in ("::1", "localhost", "", "0.0.0.0") else 0
