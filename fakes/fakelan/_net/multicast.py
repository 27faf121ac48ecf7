"""Hearing what is sent to everyone: the mDNS group, the SSDP group and UDP broadcasts. Linux and IPv4 only.

What to answer is decided by the responder and the engines. This knows only where answers go.
"""

import socket
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.reply import Reply
from .._errors import UsageError
from .datagram import Address, DatagramService, Port
from .loop import Loop
from .mdns import TTL, Advertiser, Asker, Responder, additional, reply_of

if TYPE_CHECKING:
    from .._codecs.dns import Packet

MDNS = ("224.0.0.251", 5353)
SSDP = ("239.255.255.250", 1900)

_GROUP_TTL = 120  # RFC 6762 section 10
_IP_PKTINFO = 8  # Python names it from 3.12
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


class _SharedPort(Port):
    """Sends for several devices. An address has a third item, the device's own, since clients note the sender."""

    def send(self, data: bytes, address: Address) -> None:
        source = struct.pack("I4s4x", 0, socket.inet_aton(address[2]))
        with suppress(OSError):  # lost, as datagrams are
            self.sock.sendmsg([data], [(socket.IPPROTO_IP, _IP_PKTINFO, source)], 0, address[:2])
        self._send_swapped(address)


class GroupResponder(Responder):
    """Answers on an mDNS group, where each device sends packets of its own. `sock` is from `join_group`.

    A query from the group's port is answered to the group, and any other by unicast (RFC 6762 section 6.7).
    """

    _port_type = _SharedPort
    _announced_ttl = _GROUP_TTL

    def _answer(self, device: Advertiser, packet: "Packet", address: Address) -> Reply | None:
        """Leaves out the answers that the asker says it knows (RFC 6762 section 7.1)."""
        reply = super()._answer(device, packet, address)
        if reply is None or not packet.records:
            return reply
        news = [record for record in reply._records[0] if record not in packet.records]
        return reply_of(news, additional(news, self._current(device, address))) if news else None

    def _send(
        self, found: list[tuple[Advertiser, Reply]], packet: "Packet", message: Message, address: Address
    ) -> None:
        from .._codecs import dns

        is_member = address[1] == MDNS[1]
        for device, reply in found:
            peer = Asker(self.port, address, "mdns")
            peer.target = (*(MDNS if is_member else address), device.host)
            peer.encoder = partial(
                dns.response, None if is_member else packet, ttl=_GROUP_TTL if is_member else TTL
            )
            deliver(device.engine.send(peer, message, [reply]))

    def _audience(self, device: Advertiser) -> list[Address]:
        return [(*MDNS, device.host)]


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
                if service.port.is_online:
                    service.received(data, sender)

    return Port(loop, sock, received)


def is_search(data: bytes, sender: Address) -> bool:
    """The rest of what is sent to the SSDP group, such as a client's own NOTIFY, is not meant for devices."""
    return data.startswith(b"M-SEARCH ")
