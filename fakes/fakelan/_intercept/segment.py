"""Multicast and broadcast for this process alone.

No group is joined and no discovery port is bound, so the real LAN and other test workers are neither heard nor
told. A datagram for many becomes one unicast copy for each device and socket that would have heard it.
"""

import errno
import socket
import threading
from ipaddress import ip_address
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from .._net.addresses import is_loopback
from .claims import MDNS_PORT, SSDP_PORT, Claims, Target
from .guard import Guard
from .names import Names, spelt
from .patches import Call, Patches

GROUPS = {MDNS_PORT: "224.0.0.251", SSDP_PORT: "239.255.255.250"}
EVERYONE = "255.255.255.255"
_WILDCARDS = ("0.0.0.0", "::")
_NATIVE = socket.SocketType


def _options(level: int, *names: str) -> set[tuple[int, int]]:
    return {(level, getattr(socket, name)) for name in names if hasattr(socket, name)}


_REUSE = _options(socket.SOL_SOCKET, "SO_REUSEADDR", "SO_REUSEPORT")
_MEMBERSHIP = _options(
    socket.IPPROTO_IP, "IP_ADD_MEMBERSHIP", "IP_DROP_MEMBERSHIP", "IP_ADD_SOURCE_MEMBERSHIP"
) | _options(socket.IPPROTO_IPV6, "IPV6_JOIN_GROUP", "IPV6_LEAVE_GROUP")
_INTERFACE = (
    _options(socket.IPPROTO_IP, "IP_MULTICAST_IF")
    | _options(socket.IPPROTO_IPV6, "IPV6_MULTICAST_IF")
    | _options(socket.SOL_SOCKET, "SO_BINDTODEVICE")
)


def on_lan_thread() -> bool:
    return threading.current_thread().name == "fakelan"


def is_for_many(sock: socket.socket, host: str) -> bool:
    """A subnet's broadcast address is known by its last byte, on a socket that may broadcast."""
    if host.endswith(".255") and sock.getsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST):
        return True
    return host == EVERYONE or ip_address(host).is_multicast


class Segment:
    """`moved` maps where a socket really is to the port that it asked for."""

    def __init__(self, claims: Claims, guard: Guard, names: Names) -> None:
        self.moved: dict[Target, int] = {}
        self.lock = threading.RLock()
        self.ending: WeakSet[Any] = WeakSet()
        self._claims, self._guard, self._names = claims, guard, names
        self._listeners: WeakKeyDictionary[socket.socket, tuple[tuple[Any, ...], Target]] = (
            WeakKeyDictionary()
        )

    def install(self, patches: Patches) -> None:
        patches.wrap(socket.socket, "bind", self._bind)
        patches.wrap(socket.socket, "getsockname", self._getsockname)
        patches.wrap(socket.socket, "setsockopt", self._setsockopt)

    def _bind(self, call: Call, sock: socket.socket, address: Any) -> None:
        if (target := self._names.target(sock, address)) is None:
            return call(sock, address)  # type: ignore[no-any-return]
        host, port, loopback = self._claims.behind(target[0]), target[1], "127.0.0.1"
        address = spelt(sock, address, (host, port))
        if not port or sock.type != socket.SOCK_DGRAM or on_lan_thread():
            return call(sock, address)  # type: ignore[no-any-return]
        if sock.family == socket.AF_INET6:
            host, loopback = "::" if host in _WILDCARDS else host, "::1"
        if self._moves(sock, host, port):
            for option in _REUSE:  # with these, port 0 may give a port that another socket has
                _NATIVE.setsockopt(sock, *option, 0)
            # Only a wildcard can reach an allowed host, or IPv4 from an IPv6 socket.
            is_wide = host in _WILDCARDS and (self._guard.allowed or sock.family == socket.AF_INET6)
            call(sock, (host if is_wide else loopback, 0))
            place = loopback, _NATIVE.getsockname(sock)[1]
            self.moved[place] = port
        else:
            call(sock, address)
            place = loopback, port
            if host not in _WILDCARDS:
                return None
        with self.lock:
            self._listeners[sock] = (host, port, *_NATIVE.getsockname(sock)[2:]), place
        return None

    def _moves(self, sock: socket.socket, host: str, port: int) -> bool:
        """Whether this bind is for discovery or pushes. A server that takes a loopback port for itself stays there."""
        if ip_address(host).is_multicast:
            return not self._guard.allows(host)
        if is_loopback(host) and not any(sock.getsockopt(*option) for option in _REUSE):
            return False
        if port in GROUPS:
            return not self._guard.allows(GROUPS[port])
        if port in self._claims.index.callback_ports:
            return not self._guard.allowed  # an allowed device would push to the real port
        return bool(self._claims.on(port, socket.SOCK_DGRAM)) and not self._guard.allows(EVERYONE)

    def _getsockname(self, call: Call, sock: socket.socket) -> Any:
        real = call(sock)
        return self._listeners[sock][0] if self.moved and sock in self._listeners else real

    def _setsockopt(self, call: Call, sock: socket.socket, level: int, option: int, *value: Any) -> Any:
        if (level, option) in _MEMBERSHIP and value and isinstance(value[0], bytes | bytearray):
            size = 4 if level == socket.IPPROTO_IP else 16
            if len(value[0]) > size and not on_lan_thread():
                group = str(ip_address(bytes(value[0][:size])))
                if not self._guard.allows(group):
                    return None  # a join is itself a packet to the real LAN
        elif (level, option) in _INTERFACE and not self._guard.allowed and not on_lan_thread():
            return None
        return call(sock, level, option, *value)

    def listeners(self, port: int, host: str | None = None) -> list[Target]:
        """Where the sockets are that hear a broadcast to a port or, with `host`, a unicast."""
        with self.lock:
            found = [(sock.fileno(), *entry) for sock, entry in self._listeners.items()]
        return [
            place
            for descriptor, asked, place in found
            if descriptor >= 0 and asked[1] == port
            if host is None or (place in self.moved and asked[0] in (host, *_WILDCARDS))
        ]

    def responders(self) -> list[Target]:
        """Started even for a LAN with no device yet, so that one which comes later is announced."""
        found = []
        with self.lock:  # a LAN says under this lock that it is ending, before its loop stops
            for network in self._claims.networks:
                if network in self.ending:
                    continue
                network.on_demand[MDNS_PORT]()
                services = [host for host in list(network.hosts.values()) if not host.local_name]
                ports = [(host.address, port) for host in services for port in host.ports]
                found += [
                    (address, port.local_port) for address, port in ports if port.real_port == MDNS_PORT
                ]
        return found

    def audience(self, sock: socket.socket, host: str, port: int) -> dict[Target, Target | None]:
        """Who hears a datagram for many, each with the address that its replies should seem to come from."""
        if host == EVERYONE and not sock.getsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST):
            raise PermissionError(errno.EACCES, "Permission denied")
        hearers: dict[Target, Target | None] = dict.fromkeys(self.listeners(port))
        for claim in self._claims.on(port, socket.SOCK_DGRAM):
            hearers[claim.live] = self._claims.address_of(claim.station), port
        if port == MDNS_PORT:
            hearers.update({place: (place[0], port) for place in self.responders()})
        return {place: seems for place, seems in hearers.items() if (":" in place[0]) == (":" in host)}
