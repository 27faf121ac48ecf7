"""Patches the socket methods that name a peer: each call is passed on, redirected to a device, or blocked."""

import errno
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from .. import _system
from .._net.addresses import is_for_many, is_loopback
from .._net.loop_thread import on_lan_thread
from .endpoints import NATIVE, Endpoints
from .guard import Blocked
from .held import HeldConnections
from .multicast import Copies, MulticastEmulator
from .patches import Call, Patches
from .router import Router
from .sockaddr import EVERYONE, WILDCARDS, Target, as_sockaddr, as_target, is_group, loopback_like

_STREAM, _DATAGRAM = socket.SOCK_STREAM, socket.SOCK_DGRAM


class Calls:
    """The patches on connecting, sending to an address and receiving from one."""

    def __init__(
        self, router: Router, emulator: MulticastEmulator, endpoints: Endpoints, held: HeldConnections
    ) -> None:
        self._router, self._emulator, self._endpoints = router, emulator, endpoints
        self._held = held
        self._connecting: WeakKeyDictionary[socket.socket, Target] = WeakKeyDictionary()
        self._unwritten: WeakKeyDictionary[socket.socket, Target] = WeakKeyDictionary()

    def install(self, patches: Patches) -> None:
        self._patches = patches
        patches.wrap(socket.socket, "connect", self._connect)
        patches.wrap(socket.socket, "connect_ex", self._connect_ex)
        patches.wrap(socket.socket, "getpeername", self._getpeername)
        patches.wrap(socket.socket, "sendto", self._sendto)
        patches.wrap(socket.socket, "sendmsg", self._sendmsg)
        for name in ("recvfrom", "recvfrom_into", "recvmsg", "recvmsg_into"):
            patches.wrap(socket.socket, name, self.recvfrom)

    def _connect(self, call: Call, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        target = self._endpoints.target(sock, address)
        self._unwritten.pop(sock, None)
        if endpoint := self._endpoints.known.get(sock):
            endpoint.peer, endpoint.is_connected_to_self = None, False
        if target is None:
            return call(sock, address)
        kind = sock.type
        place = self._router.route(kind, target) if kind == _STREAM else self._datagram_peer(sock, target)
        if place is None:
            return self._connect_to_self(sock, target)
        self.before_connecting(sock, target, place)
        is_device = self._router.ports.is_local_port(kind, place)
        # pytest-socket's list of hosts can't know the devices' addresses. For all others, it holds.
        if is_device and getattr(call, "__module__", "") == "pytest_socket":
            call = _connect_beneath
        if is_device or kind != _STREAM:
            return call(sock, as_sockaddr(sock, place, address))
        return self._connect_elsewhere(call, sock, as_sockaddr(sock, place, address), target)

    def before_connecting(self, sock: socket.socket, target: Target, place: Target) -> None:
        """For a socket that asked for `target`, and is about to be connected to `place`."""
        if place != target:
            endpoint = self._endpoints.of(sock)
            endpoint.peer = endpoint.apparent_addresses[place] = target

    def _connect_elsewhere(self, call: Call, sock: socket.socket, address: Any, target: Target) -> Any:
        """To a port that is no device's. If that is refused, now or later, the report will say so."""
        __tracebackhide__ = True
        self._connecting[sock] = target
        self._patches.wrap(socket.socket, "getsockopt", self._getsockopt)
        try:
            result = call(sock, address)
        except ConnectionRefusedError:
            self._router.note_unanswered(_STREAM, target)
            raise
        if result == errno.ECONNREFUSED:
            self._router.note_unanswered(_STREAM, target)
        return result

    def _getsockopt(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        value = call(sock, *args)
        is_refusal = value == errno.ECONNREFUSED and args == (socket.SOL_SOCKET, socket.SO_ERROR)
        if is_refusal and (target := self._connecting.get(sock)):
            self._router.note_unanswered(_STREAM, target)
        return value

    def _connect_ex(self, call: Call, sock: socket.socket, address: Any) -> Any:
        try:
            return self._connect(call, sock, address) or 0
        except (Blocked, ConnectionRefusedError) as error:
            return error.errno

    def _datagram_peer(self, sock: socket.socket, target: Target) -> Target | None:
        """None if each datagram must be judged as it is sent."""
        if _is_for_many(sock, target[0]) and self._emulator.emulates(target[0]):
            return None
        if copies := self._emulator.from_client_to_one(target):
            return list(copies)[-1]
        place = self._router.locate(sock.type, target)
        if place is None or self._router.objection(sock.type, place):
            return None
        if not self._router.ports.is_local_port(sock.type, place):
            self._unwritten[sock] = target  # it may never send, so the report waits for its first write
            self.watch_writes()
        return place

    def _connect_to_self(self, sock: socket.socket, target: Target) -> None:
        """Connecting a datagram socket sends nothing, and is how programs learn their own address.

        It is connected to itself, so that address is loopback, and not even a write from C gets out.
        """
        if not _system.bound_port(sock):
            NATIVE.bind(sock, ("", 0))
        host, port = NATIVE.getsockname(sock)[:2]
        NATIVE.connect(
            sock, as_sockaddr(sock, (loopback_like(target[0]) if host in WILDCARDS else host, port))
        )
        endpoint = self._endpoints.of(sock)
        endpoint.peer, endpoint.is_connected_to_self = target, True
        self.watch_writes()

    def watch_writes(self) -> None:
        """Done only when some socket needs it, because every write to a stream goes through these."""
        self._patches.wrap(socket.socket, "send", self._send)
        self._patches.wrap(socket.socket, "sendall", self._sendall)

    def _getpeername(self, call: Call, sock: socket.socket) -> Any:
        real, endpoint = call(sock), self._endpoints.known.get(sock)
        return as_sockaddr(sock, endpoint.peer) if endpoint and endpoint.peer else real

    def _intended_peer(self, sock: socket.socket) -> Any:
        """For a write with no address: where it must go, if not to the socket's real peer. Raises if it may not."""
        __tracebackhide__ = True
        endpoint = self._endpoints.known.get(sock)
        if endpoint and endpoint.peer and endpoint.is_connected_to_self:
            return as_sockaddr(sock, endpoint.peer)
        if self._unwritten and (target := self._unwritten.pop(sock, None)):
            self._note_if_unheard(target)
        self._held.check_write(sock)
        return None

    def _send(self, call: Call, sock: socket.socket, data: Any, *flags: Any) -> Any:
        __tracebackhide__ = True
        peer = self._intended_peer(sock)
        return self._send_as_intended(sock, data, peer) if peer else call(sock, data, *flags)

    def _send_as_intended(self, sock: socket.socket, data: Any, peer: Any) -> int:
        """For a socket that is connected to itself. It can hear no reply, so another may send in its stead."""
        __tracebackhide__ = True
        if _system.sends_elsewhere_while_connected():
            return sock.sendto(data, peer)
        with socket.socket(sock.family, sock.type) as other:
            broadcast = socket.SOL_SOCKET, socket.SO_BROADCAST
            other.setsockopt(*broadcast, sock.getsockopt(*broadcast))
            return other.sendto(data, peer)

    def _sendall(self, call: Call, sock: socket.socket, *args: Any) -> None:
        __tracebackhide__ = True
        self._send(call, sock, *args)

    def _sendto(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        if len(args) < 2:
            return call(sock, *args)
        return self._deliver(sock, args[-1], args[:1], lambda address: call(sock, *args[:-1], address))

    def _sendmsg(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        address = args[3] if len(args) > 3 else None
        if args and not address and (peer := self._intended_peer(sock)):
            return self._send_as_intended(sock, b"".join(args[0]), peer)
        if not args or address is None:
            return call(sock, *args)
        buffers, rest = list(args[0]), (*args[1:3], *((), 0)[len(args) - 1 :])
        return self._deliver(sock, address, buffers, lambda to: call(sock, buffers, *rest, to))

    def _deliver(self, sock: socket.socket, address: Any, buffers: Any, send: Callable[[Any], int]) -> int:
        __tracebackhide__ = True
        ports, copies = self._router.ports, None
        if device := ports.owner(sock):  # it keeps to the allowed hosts itself, and may answer any client
            target = as_target(address)
            places = self._emulator.from_device(device, target)
            if places == [target]:
                return send(address)
            copies = dict.fromkeys(places)
        elif self._is_direct(sock, address) or (found := self._endpoints.target(sock, address)) is None:
            return send(address)
        else:
            target = found
            copies = self._copies(sock, target)
        if copies is None:
            place = self._router.route(sock.type, target)
            self._expect(sock, place, None if place == target else target)
            return send(as_sockaddr(sock, place, address))
        for place, apparent in copies.items():
            self._expect(sock, place, apparent)
            with suppress(OSError):  # lost, as datagrams are
                send(as_sockaddr(sock, place))
        return sum(memoryview(each).nbytes for each in buffers)

    def _is_direct(self, sock: socket.socket, address: Any) -> bool:
        """The quick test for a datagram that is sent straight to a device's socket."""
        return (
            type(address) is tuple
            and len(address) == 2
            and address[0] == "127.0.0.1"
            and self._router.ports.is_local_port(_DATAGRAM, address)
            and sock not in self._endpoints.known
        )

    def _copies(self, sock: socket.socket, target: Target) -> Copies | None:
        """Where a client's datagram goes. None if it has one receiver, which the router knows."""
        address = target[0]
        if sock.type != _DATAGRAM or self._router.ports.is_local_port(_DATAGRAM, target):
            return None
        if _is_for_many(sock, address) and self._emulator.emulates(address):
            if address == EVERYONE and not sock.getsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST):
                raise PermissionError(errno.EACCES, "Permission denied")
            return self._emulator.from_client_to_many(target, _loops_back(sock, address))
        if on_lan_thread() or not is_loopback(address) or self._router.ports.at(_DATAGRAM, target):
            return None
        if copies := self._emulator.from_client_to_one(target):
            return copies
        self._note_if_unheard(target)
        return {} if self._router.locate(_DATAGRAM, target) is None else None

    def _note_if_unheard(self, target: Target) -> None:
        if not self._emulator.has_listener(target):
            self._router.note_unanswered(_DATAGRAM, target)

    def _expect(self, sock: socket.socket, place: Target, apparent: Target | None) -> None:
        if apparent:
            self._endpoints.of(sock).apparent_addresses[place] = apparent
        elif endpoint := self._endpoints.known.get(sock):
            endpoint.apparent_addresses.pop(place, None)

    def recvfrom(self, call: Call, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        """The test clock knows a blocked read by this function's name."""
        __tracebackhide__ = True
        return self.with_apparent_sender(sock, call(sock, *args, **kwargs))

    def with_apparent_sender(self, sock: socket.socket, result: Any) -> Any:
        """What a socket has received, whose last item is the sender."""
        if on_lan_thread() or not isinstance(result[-1], tuple) or not isinstance(result[-1][0], str):
            return result
        place, endpoint = as_target(result[-1]), self._endpoints.known.get(sock)
        apparent = (endpoint and endpoint.apparent_addresses.get(place)) or self._emulator.apparent_address(
            place
        )
        return (*result[:-1], as_sockaddr(sock, apparent)) if apparent else result


def _connect_beneath(sock: socket.socket, address: Any) -> None:
    super(socket.socket, sock).connect(address)


def _is_for_many(sock: socket.socket, address: str) -> bool:
    """An address that ends in .255 is a host's, except to a socket that may broadcast."""
    if address.endswith(".255") and address != EVERYONE and not is_group(address):
        return bool(sock.getsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST))
    return is_for_many(address)


def _loops_back(sock: socket.socket, address: str) -> bool:
    if not is_group(address):
        return True
    if sock.family == socket.AF_INET6:
        return bool(sock.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_LOOP))
    return bool(sock.getsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP))
