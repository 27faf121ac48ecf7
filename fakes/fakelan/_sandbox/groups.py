"""Hearing what is sent to everyone, on a real group or broadcast address. Linux and IPv4 only."""

import socket
from functools import partial

from .._errors import UsageError
from .._intercept.lan_map import ALL_HOSTS, Host, LanMap, hears
from .._intercept.sockaddr import EVERYONE, Target, is_group
from .._net.datagram import Address, Port
from .._net.loop import Loop
from .._net.sockets import bind
from .namespace import BROADCAST, CLIENT, GATEWAY

_IP_MULTICAST_ALL = 49


def join_group(group: Target, bound: str | None = None) -> socket.socket:
    """A socket that hears `group` at the devices' end of the network, and sends there.

    It shares the port with clients. With `bound` as "0.0.0.0", it also hears unicast to that port.
    """
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Otherwise it hears every group that any socket has joined, on any interface.
        sock.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
        sock.bind((bound or group[0], group[1]))
        own = socket.inet_aton(GATEWAY)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group[0]) + own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 255)  # RFC 6762 section 11
    except OSError as error:
        sock.close()
        raise UsageError(f"can't join {group[0]} port {group[1]}: {error.strerror}") from None
    return sock


class Relays:
    """The sockets that hear each group and broadcast address for the devices, which answer from their own ports.

    A device's socket is bound to its own address, so it hears only what is sent there.
    """

    def __init__(self, loop: Loop, lan: LanMap) -> None:
        self._loop, self._lan = loop, lan
        self._ports: dict[Target, Port] = {}
        lan.watchers.append(self._listen_for)

    def _listen_for(self, old: Host | None, new: Host | None) -> None:
        for binding in new.ports if new else ():
            if binding.sock and binding.receive:
                binding.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                for address in (BROADCAST, EVERYONE, *ALL_HOSTS, *binding.groups):
                    if ":" not in address and (target := (address, binding.local_port)) not in self._ports:
                        sock = join_group(target) if is_group(address) else bind(*target, socket.SOCK_DGRAM)
                        self._ports[target] = Port(self._loop, sock, partial(self._received, *target))

    def _received(self, address: str, port: int, data: bytes, sender: Address) -> None:
        if sender[0] == CLIENT:  # devices would otherwise hear each other, and have no rule for that
            for binding in [each for host in self._lan.hosts.values() for each in host.ports]:
                if binding.receive and binding.local_port == port and hears(binding.groups, address):
                    binding.receive(data, sender)

    def close(self) -> None:
        while self._ports:
            self._ports.popitem()[1].close()
