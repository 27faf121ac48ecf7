"""Binds ports."""

import errno
import socket

from .._errors import UsageError
from .._system import allow_rebinding, widen_datagram_buffers
from .addresses import MADE_UP_ADDRESS, family, is_loopback


def out_of_descriptors(error: OSError) -> str | None:
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return "out of file descriptors: each port and connection takes one, so raise the limit (ulimit -n)"
    return None


def cause_of(error: OSError) -> str | None:
    """Why a port can't be opened. Windows' own words for the usual cause are hard to recognise."""
    return (
        "Address already in use"
        if error.errno == errno.EADDRINUSE
        else out_of_descriptors(error) or error.strerror
    )


def bind(host: str, port: int, kind: socket.SocketKind, is_shared: bool = False) -> socket.socket:
    """A non-blocking socket that has the port to itself. With a reuse option, port 0 may give a shared one.

    A datagram port that `is_shared` may also be bound by another socket, on all addresses.
    """
    sock = None
    try:
        sock = socket.socket(family(host), kind)
        sock.setblocking(False)
        if kind == socket.SOCK_DGRAM:
            widen_datagram_buffers(sock)
            # At an address of the device's own. Some clients bind the device's port too, on all addresses.
            if is_shared or (port and host.startswith("127.") and host != "127.0.0.1"):
                allow_rebinding(sock, True)
        elif port:
            allow_rebinding(sock, True)
        sock.bind((host, port))
        return sock
    except (OSError, OverflowError) as error:
        if sock:
            sock.close()
        cause = isinstance(error, OSError) and cause_of(error)
        name = "UDP" if kind == socket.SOCK_DGRAM else "TCP"
        if isinstance(error, OSError) and error.errno == errno.EADDRNOTAVAIL:
            cause = f"this machine has no such address. {MADE_UP_ADDRESS}"
        raise UsageError(f"can't open {name} port {port} on {host}: {cause or error}") from None


def socket_towards(host: str) -> socket.socket:
    """A datagram socket that can reach `host`. Not connected, because some devices answer from another port."""
    anywhere = "::" if ":" in host else "0.0.0.0"
    return bind(host if is_loopback(host) else anywhere, 0, socket.SOCK_DGRAM)
