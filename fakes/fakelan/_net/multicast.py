"""Hearing what is sent to everyone, on a real group or broadcast address. Linux and IPv4 only."""

import socket
from collections.abc import Callable, Iterable

from .._errors import UsageError
from .datagram import Address, DatagramService, Port
from .loop import Loop

_IP_MULTICAST_ALL = 49


def join_group(group: tuple[str, int], interface: str, bound: str | None = None) -> socket.socket:
    """A socket that hears `group` on the interface with the address `interface`, and sends there.

    It shares the port with clients. With `bound` as "0.0.0.0", it also hears unicast to that port.
    """
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Otherwise it hears every group that any socket has joined, on any interface.
        sock.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
        sock.bind((bound or group[0], group[1]))
        own = socket.inet_aton(interface)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group[0]) + own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 255)  # RFC 6762 section 11
    except OSError as error:
        sock.close()
        raise UsageError(f"can't join {group[0]} port {group[1]} on {interface}: {error.strerror}") from None
    return sock


def relay(
    loop: Loop,
    sock: socket.socket,
    services: Callable[[], Iterable[DatagramService]],
    wanted: Callable[[bytes, Address], bool],
) -> Port:
    """Give the `wanted` datagrams at a group or broadcast address to every device, which answers from its own port."""

    def received(data: bytes, sender: Address) -> None:
        if wanted(data, sender):
            for service in services():
                service.overheard(data, sender)

    return Port(loop, sock, received)
