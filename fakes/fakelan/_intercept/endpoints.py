"""Patches how a socket is bound and joins groups, and keeps what each client's socket believes about itself."""

import socket
from ipaddress import ip_address
from typing import Any
from weakref import WeakKeyDictionary, ref

from .._net.addresses import is_loopback
from .._net.loop_thread import on_lan_thread
from .._system import socket_options as _options
from .multicast import Endpoint, MulticastEmulator
from .native import check_frames
from .patches import Call, Patches
from .router import Router
from .sockaddr import INTERNET, WILDCARDS, Target, as_sockaddr, text

NATIVE = socket.SocketType

_V4, _V6 = socket.IPPROTO_IP, socket.IPPROTO_IPV6
_REUSE = _options(socket.SOL_SOCKET, "SO_REUSEADDR", "SO_REUSEPORT")
_JOIN = _options(_V4, "IP_ADD_MEMBERSHIP", "IP_ADD_SOURCE_MEMBERSHIP") | _options(_V6, "IPV6_JOIN_GROUP")
_LEAVE = _options(_V4, "IP_DROP_MEMBERSHIP", "IP_DROP_SOURCE_MEMBERSHIP") | _options(_V6, "IPV6_LEAVE_GROUP")
_MEMBERSHIP = _JOIN | _LEAVE
_INTERFACE = (
    _options(_V4, "IP_MULTICAST_IF")
    | _options(_V6, "IPV6_MULTICAST_IF")
    | _options(socket.SOL_SOCKET, "SO_BINDTODEVICE")
)


class Endpoints:
    """The `Endpoint` of each socket that has been bound, redirected or made a member of a group."""

    def __init__(self, router: Router, emulator: MulticastEmulator) -> None:
        self.known: WeakKeyDictionary[socket.socket, Endpoint] = WeakKeyDictionary()
        self._router, self._emulator = router, emulator

    def install(self, patches: Patches) -> None:
        patches.wrap(socket.socket, "bind", self._bind)
        patches.wrap(socket.socket, "getsockname", self._getsockname)
        patches.wrap(socket.socket, "setsockopt", self._setsockopt)

    def of(self, sock: socket.socket) -> Endpoint:
        if (endpoint := self.known.get(sock)) is None:
            weak = ref(sock)
            endpoint = self.known[sock] = Endpoint(
                lambda: (alive := weak()) is not None and alive.fileno() >= 0
            )
        return endpoint

    def target(self, sock: socket.socket, address: Any) -> Target | None:
        """None for what is not ours to judge: another family, an allowed name, or a malformed address."""
        if not isinstance(address, tuple) or len(address) < 2:
            return None
        if (family := sock.family) not in INTERNET:
            check_frames(self._router, family, address)
            return None
        name = text(address[0])
        if name is None or not hasattr(address[1], "__index__"):
            return None
        host = self._router.resolve(name, address[1], family)
        return (host, address[1].__index__()) if host else None

    def _bind(self, call: Call, sock: socket.socket, address: Any) -> Any:
        if (target := self.target(sock, address)) is None:
            return call(sock, address)
        host, port = self._router.ports.behind(target[0]), target[1]
        address = as_sockaddr(sock, (host, port), address)
        if on_lan_thread() or sock.type != socket.SOCK_DGRAM:
            return call(sock, address)
        is_v6, is_wild = sock.family == socket.AF_INET6, host in WILDCARDS
        wildcard, loopback = ("::", "::1") if is_v6 else ("0.0.0.0", "127.0.0.1")
        # Only a wildcard can reach an allowed host, or IPv4 from an IPv6 socket. Off it, the real LAN is not heard.
        is_outward = self._router.policy.allowed and not self._router.ports.is_relayed(port)
        narrowed = wildcard if is_wild and (is_v6 or is_outward) else loopback
        if port and self._emulator.must_move((host, port), any(sock.getsockopt(*each) for each in _REUSE)):
            for option in _REUSE:  # with these, port 0 may give a port that another socket has
                NATIVE.setsockopt(sock, *option, 0)
            call(sock, (narrowed, 0))
        else:
            call(sock, (narrowed, port) if is_wild and port else address)
            if not is_wild:
                loopback = host
        local_port = NATIVE.getsockname(sock)[1]
        if is_loopback(loopback):
            endpoint = self.of(sock)
            endpoint.bound = wildcard if is_wild else host, port or local_port
            endpoint.places = [(loopback, local_port)]
            if is_v6 and is_wild and not sock.getsockopt(_V6, socket.IPV6_V6ONLY):
                endpoint.places.append(("127.0.0.1", local_port))
            self._emulator.add(endpoint)
        return None

    def _getsockname(self, call: Call, sock: socket.socket) -> Any:
        real, endpoint = call(sock), self.known.get(sock)
        if not endpoint or not endpoint.bound:
            return real
        host, port = endpoint.bound
        # Connecting gives a socket on all addresses one of them, which is how programs learn their own.
        return (real[0] if host in WILDCARDS and _is_connected(sock) else host, port, *real[2:])

    def _setsockopt(self, call: Call, sock: socket.socket, level: int, option: int, *value: Any) -> Any:
        if (level, option) in _MEMBERSHIP and value and isinstance(value[0], bytes | bytearray | memoryview):
            size = 4 if level == _V4 else 16
            if len(request := bytes(value[0])) > size and not on_lan_thread():
                group = str(ip_address(request[:size]))
                if self._emulator.emulates(group):  # a join is itself a packet to the real LAN
                    groups = self.of(sock).groups
                    return groups.add(group) if (level, option) in _JOIN else groups.discard(group)
        elif (level, option) in _INTERFACE and not self._router.policy.allowed and not on_lan_thread():
            return None
        return call(sock, level, option, *value)


def _is_connected(sock: socket.socket) -> bool:
    try:
        return bool(NATIVE.getpeername(sock))
    except OSError:
        return False
