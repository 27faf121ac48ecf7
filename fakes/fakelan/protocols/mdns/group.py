"""The mDNS responder on the real group, in a private network. Linux and IPv4 only."""

import socket
import struct
from contextlib import suppress

from fakelan.protocol import Message, deliver

from ..._lan.device_server import DeviceServer
from ..._net.datagram import Address, Port
from .adverts import GROUP, PORT
from .responder import UNICAST_TTL, Found, Responder, reply_of, sections

_GROUP_TTL = 120  # RFC 6762 section 10
_IP_PKTINFO = 8  # Python names it from 3.12


class _SharedPort(Port):
    """A port that sends for several devices.

    An address has a third item, the device's own, since clients note the sender.
    """

    def send(self, data: bytes, address: Address) -> None:
        source = struct.pack("I4s4x", 0, socket.inet_aton(address[2]))
        with suppress(OSError):  # lost, as datagrams are
            self.sock.sendmsg([data], [(socket.IPPROTO_IP, _IP_PKTINFO, source)], 0, address[:2])
        self._send_swapped(address)


class GroupResponder(Responder):
    """A responder whose socket has joined the group, where each device sends packets of its own.

    A question from the group's port is answered to the group, and any other by unicast (RFC 6762 section 6.7).
    Answers that the asker says it knows are left out (section 7.1).
    """

    _port_type = _SharedPort
    _announced_ttl = _GROUP_TTL

    def _answer(self, found: list[Found], question: Message, address: Address) -> None:
        is_member, known = address[1] == PORT, question.get("_packet").records
        for device, answers, records in found:
            if news := [record for record in answers if record not in known]:
                peer = self._peer(address)
                peer.target = (*((GROUP, PORT) if is_member else address), device.host)
                ttl = _GROUP_TTL if is_member else UNICAST_TTL
                reply = reply_of(*sections(device, news, records), ttl, not is_member)
                deliver(device.engine.send(peer, question, [reply]))

    def _audience(self, device: DeviceServer) -> list[Address]:
        return [(GROUP, PORT, device.host)]
