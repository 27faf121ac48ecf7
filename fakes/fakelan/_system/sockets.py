"""How each system's sockets behave."""

import _socket
import os
import select
import selectors
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import which

if sys.platform == "win32":
    from asyncio import IocpProactor

    from . import winsock
else:
    IocpProactor = None

PROACTOR: Any = IocpProactor  # what the default loop of Windows does its I/O with
HAS_SENDMSG = hasattr(socket.SocketType, "sendmsg")
REUSE_PORT: int | None = getattr(socket, "SO_REUSEPORT", None)
RAW_FRAMES: int | None = getattr(socket, "AF_PACKET", None)

# From struct tcp_info in linux/tcp.h: notsent_bytes, bytes_sent and bytes_retrans.
_WRITE_COUNTS = struct.Struct("144xI52xQQ")


def socket_options(level: int, *names: str) -> set[tuple[int, int]]:
    """The level and number of those options that this system has."""
    return {(level, getattr(socket, name)) for name in names if hasattr(socket, name)}


def new_selector() -> selectors.BaseSelector:
    """One that takes any number of sockets."""
    if sys.platform == "win32":
        return winsock.Selector()
    return selectors.DefaultSelector()


def shares_selector() -> bool:
    """Whether one thread may change a selector, and know that no packet is on its way, while another waits on it."""
    return which.NAME == "linux"


def event_check(selector: Any) -> Callable[[float], Any]:
    """A `select` for another thread to call while the selector's own thread waits."""
    if sys.platform == "linux" and isinstance(selector, selectors.EpollSelector):
        # epoll_wait with no timeout may miss an event that another thread is collecting at that moment.
        # Polling the epoll descriptor takes the kernel's lock, and does not.
        poll = select.poll()
        poll.register(selector.fileno(), select.POLLIN)
        return poll.poll
    return selector.select  # type: ignore[no-any-return]


def bound_port(sock: _socket.socket) -> int:
    """0 for a socket that is not bound, where Windows raises an error."""
    try:
        return int(_socket.socket.getsockname(sock)[1])
    except OSError:
        return 0


def sends_elsewhere_while_connected() -> bool:
    """Whether a connected datagram socket can send to another address. On macOS that is EISCONN."""
    return which.NAME != "darwin"


def listen(sock: socket.socket, backlog: int) -> None:
    """Windows refuses the clients for which the queue has no room, so the length must hold."""
    if sys.platform == "win32":
        winsock.listen(sock.fileno(), backlog)  # the first call decides
    sock.listen(backlog)


def refuse_promptly(sock: _socket.socket) -> None:
    """To be called before connecting to loopback. Windows would try a closed port for two seconds."""
    if sys.platform == "win32":
        winsock.connect_only_once(sock.fileno())


def open_descriptors() -> list[int] | None:
    """Those of this process, or None where they can't be listed."""
    try:
        return None if sys.platform == "win32" else list(map(int, os.listdir("/dev/fd")))
    except OSError:
        return None


def borrow(descriptor: int) -> _socket.socket | None:
    """The socket that a descriptor is, if any. The caller must detach it."""
    try:
        if sys.platform != "win32" and socket.getdefaulttimeout() is not None and os.get_blocking(descriptor):
            sock = _socket.socket(fileno=descriptor)
            os.set_blocking(descriptor, True)  # the default timeout has just made it non-blocking
            return sock
        return _socket.socket(fileno=descriptor)
    except OSError:
        return None


def bytes_written(sock: _socket.socket) -> int | None:
    """How much has been written to a stream, by any means. Only Linux counts."""
    if sys.platform == "linux" and sock.type == socket.SOCK_STREAM:
        counts = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _WRITE_COUNTS.size)
        waiting, sent, repeated = _WRITE_COUNTS.unpack(counts.ljust(_WRITE_COUNTS.size, b"\0"))
        return int(waiting + sent - repeated)
    return None


def delivers_inside_send() -> bool:
    """Whether a loopback packet has reached its socket by the time the call that sent it returns."""
    return which.NAME == "linux"


def acknowledge(fd: int) -> None:
    """Send a socket's delayed ACK now. Only Linux can."""
    if sys.platform != "linux":
        return
    if (borrowed := borrow(fd)) is None:  # a pipe
        return
    try:
        borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    except OSError:  # not a stream
        pass
    finally:
        borrowed.detach()


def is_ready(fd: int, *, to_write: bool = False) -> bool:
    """Whether a read, or a write, would return at once: with data, the end of the stream or an error."""
    try:
        if sys.platform == "win32":
            return any(select.select([] if to_write else [fd], [fd] if to_write else [], [fd], 0))
        poll = select.poll()
        poll.register(fd, select.POLLOUT if to_write else select.POLLIN)
        return bool(poll.poll(0))
    except (OSError, ValueError):  # closed meanwhile
        return True


def allow_rebinding(sock: socket.socket, allowed: bool) -> None:
    """Whether closed connections in TIME_WAIT are overlooked. On Windows the option would share the port."""
    if sys.platform != "win32":
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, allowed)


def widen_datagram_buffers(sock: socket.socket) -> None:
    """Make room for bursts. On macOS the send buffer, of 9,216 bytes at first, also limits a datagram's size."""
    for option, size in (socket.SO_RCVBUF, 4 * 1024 * 1024), (socket.SO_SNDBUF, 256 * 1024):
        with suppress(OSError):  # the system may also grant less
            sock.setsockopt(socket.SOL_SOCKET, option, size)


def bound_port_refuses() -> bool:
    """Whether a socket that is bound and doesn't listen refuses clients. On macOS they hang."""
    return which.NAME != "darwin"


def stop_listening(sock: socket.socket) -> None:
    """Make a listener refuse clients although a forked child has a copy of it. Only Linux can."""
    if which.NAME == "linux":
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)


def close_connection(sock: socket.socket, *, reset: bool) -> None:
    """Close so that the peer hears of it, although a forked child may have a copy of the socket."""
    with suppress(OSError):
        if not reset:
            sock.shutdown(socket.SHUT_WR)
        else:
            linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            if which.NAME == "linux":
                import ctypes

                # Connecting to AF_UNSPEC resets the connection itself. Python can't write that address.
                ctypes.CDLL(None).connect(sock.fileno(), bytes(16), 16)
    sock.close()
