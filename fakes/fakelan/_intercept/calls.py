"""The socket methods that name a peer: each call is passed on, redirected to a device, or blocked."""

import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from .._net.addresses import is_for_many as for_many
from .._net.addresses import is_loopback, join
from .claims import DNS_PORT, MDNS_PORT, Claims, Target
from .guard import Blocked, Guard
from .names import INTERNET, Names, name_servers, spelt, written
from .patches import Call, Patches
from .segment import Segment, is_for_many, on_lan_thread

_NATIVE = socket.SocketType


@dataclass
class _Notes:
    """`seems` maps a device's live port to what the client wrote. `parked` is a peer that was not connected to."""

    peer: Target | None = None
    parked: Target | None = None
    seems: dict[Target, Target] = field(default_factory=dict)


class Calls:
    def __init__(self, claims: Claims, guard: Guard, names: Names, segment: Segment) -> None:
        self._claims, self._guard, self._names, self._segment = claims, guard, names, segment
        self._notes: WeakKeyDictionary[socket.socket, _Notes] = WeakKeyDictionary()

    def install(self, patches: Patches) -> None:
        self._patches = patches
        for name, handler in [
            ("connect", self._connect),
            ("connect_ex", self._connect_ex),
            ("getpeername", self._getpeername),
            ("sendto", self._sendto),
            ("sendmsg", self._sendmsg),
        ]:
            patches.wrap(socket.socket, name, handler)  # type: ignore[arg-type]
        for name in ("recvfrom", "recvfrom_into", "recvmsg", "recvmsg_into"):
            patches.wrap(socket.socket, name, self.recvfrom)

    def _route(self, sock: socket.socket, target: Target) -> Target:
        """Where a target really is."""
        host, port = target
        claims = self._claims.at(host, port, sock.type)
        if not claims or (on_lan_thread() and host == self._claims.behind(host)):
            return self._claims.behind(host), port
        if len(claims) > 1:
            names = [claim.station.names[0] for claim in claims]
            raise self._guard.fail(
                f"{len(names)} devices claim {join(host, port)}. Use their names ({', '.join(names[:5])}), "
                "which device.hostname gives, or add them with own_address=True."
            )
        return claims[0].live

    def _may_go(self, place: Target) -> bool:
        host, port = place
        if port == DNS_PORT and host in name_servers():
            return self._guard.lists(host)
        return self._guard.allows(host) or host in self._claims.index.hosts

    def _connect(self, call: Call, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        target = self._names.target(sock, address)
        self._notes.pop(sock, None)
        if target is None:
            return call(sock, address)
        place = self._route(sock, target)
        if not self._may_go(place):
            if sock.type == socket.SOCK_STREAM:
                raise self._guard.block(f"a connection to {join(*target)}", target[0])
            return self._park(sock, target)
        if place != target:
            self._notes[sock] = _Notes(peer=target, seems={place: target})
        # pytest-socket's list of hosts can't know the devices' addresses. For all others, it holds.
        if getattr(call, "__module__", "") == "pytest_socket" and self._claims.is_live(*place, sock.type):
            call = _NATIVE.connect
        return call(sock, spelt(sock, address, place))

    def _connect_ex(self, call: Call, sock: socket.socket, address: Any) -> Any:
        try:
            return self._connect(call, sock, address) or 0
        except Blocked as error:
            return error.errno

    def _park(self, sock: socket.socket, target: Target) -> None:
        """Connecting a datagram socket sends nothing, and is how programs learn their own address.

        It is connected to itself, so that address is loopback, and not even a write from C gets out.
        """
        host, port = _NATIVE.getsockname(sock)[:2]
        if not port:
            _NATIVE.bind(sock, ("", 0))
            port = _NATIVE.getsockname(sock)[1]
        loopback = "::1" if ":" in target[0] else "127.0.0.1"
        _NATIVE.connect(sock, written(sock, (loopback if host in ("0.0.0.0", "::") else host, port)))
        self._notes[sock] = _Notes(peer=target, parked=target)
        for name in ("send", "sendall"):  # only now, because every TCP write goes through these
            self._patches.wrap(socket.socket, name, self._send)

    def _getpeername(self, call: Call, sock: socket.socket) -> Any:
        real, notes = call(sock), self._notes.get(sock)
        return written(sock, notes.peer) if notes and notes.peer else real

    def _send(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        notes = self._notes.get(sock)
        if notes and notes.parked:
            sent = sock.sendto(args[0], args[1] if args[1:] else 0, written(sock, notes.parked))
            return None if getattr(call, "__name__", "") == "sendall" else sent
        return call(sock, *args)

    def _sendto(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        if len(args) < 2 or self._is_plain(sock, args[-1]):
            return call(sock, *args)
        size = memoryview(args[0]).nbytes
        return self._deliver(sock, args[-1], size, lambda address: call(sock, *args[:-1], address))

    def _sendmsg(self, call: Call, sock: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        address = args[3] if len(args) > 3 else None
        if address is None and (notes := self._notes.get(sock)) and notes.parked:
            address = written(sock, notes.parked)
        if not args or address is None or self._is_plain(sock, address):
            return call(sock, *args)
        buffers, rest = list(args[0]), (*args[1:3], *((), 0)[len(args) - 1 :])
        size = sum(memoryview(each).nbytes for each in buffers)
        return self._deliver(sock, address, size, lambda to: call(sock, buffers, *rest, to))

    def _is_plain(self, sock: socket.socket, address: Any) -> bool:
        """The quick test for ordinary loopback traffic."""
        return (
            type(address) is tuple
            and len(address) == 2
            and address[0] == "127.0.0.1"
            and address[1] not in (DNS_PORT, MDNS_PORT)
            and not self._segment.moved
            and address[1] not in self._claims.index.ports
            and sock not in self._notes
        )

    def _deliver(self, sock: socket.socket, address: Any, size: int, send: Callable[[Any], int]) -> int:
        __tracebackhide__ = True
        target = self._names.target(sock, address)
        if target is None:
            return send(address)
        if on_lan_thread() and for_many(target[0]) and not self._guard.allows(target[0]):
            for place in self._segment.listeners(target[1]):
                with suppress(OSError):
                    send(written(sock, place))
            return size
        if on_lan_thread() and (is_loopback(target[0]) or self._is_a_device(sock)):
            is_callback = is_loopback(target[0]) and target[1] in self._claims.index.callback_ports
            moved = self._segment.listeners(target[1], target[0]) if is_callback else []
            return send(written(sock, moved[-1]) if moved else address)
        if sock.type == socket.SOCK_DGRAM and (hearers := self._hearers(sock, target)) is not None:
            for place, seems in hearers.items():
                self._expect(sock, place, seems)
                with suppress(OSError):  # lost, as datagrams are
                    send(written(sock, place))
            return size
        place = self._route(sock, target)
        if not self._may_go(place):
            raise self._guard.block(f"a datagram to {join(*target)}", target[0])
        self._expect(sock, place, None if place == target else target)
        return send(spelt(sock, address, place))

    def _hearers(self, sock: socket.socket, target: Target) -> dict[Target, Target | None] | None:
        """None for a datagram with one receiver that is not a stand-in for a discovery port."""
        host, port = target
        if is_for_many(sock, host) and (is_loopback(host) or not self._guard.allows(host)):
            return self._segment.audience(sock, host, port)
        if self._claims.at(host, port, socket.SOCK_DGRAM) or not is_loopback(host):
            return None
        hearers: dict[Target, Target | None] = dict.fromkeys(self._segment.listeners(port, host))
        if port == MDNS_PORT and any(
            station.address == self._claims.behind(host) for station in self._claims.index.stations
        ):
            hearers.update(dict.fromkeys(self._segment.responders(), target))
        return hearers or None

    def _is_a_device(self, sock: socket.socket) -> bool:
        """Devices keep to the allowed hosts themselves, and may answer a client at this machine's own address."""
        return any(port.sock is sock for host in self._claims.index.all for port in host.ports)

    def _expect(self, sock: socket.socket, place: Target, seems: Target | None) -> None:
        if seems:
            self._notes.setdefault(sock, _Notes()).seems[place] = seems
        elif notes := self._notes.get(sock):
            notes.seems.pop(place, None)

    def recvfrom(self, call: Call, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        """The test clock knows a blocked read by this function's name."""
        __tracebackhide__ = True
        result = call(sock, *args, **kwargs)
        notes, moved = self._notes.get(sock), self._segment.moved
        if not (notes or moved) or not isinstance(result[-1], tuple) or sock.family not in INTERNET:
            return result
        place = result[-1][0].removeprefix("::ffff:"), result[-1][1]
        seems = notes.seems.get(place) if notes else None
        if (
            not seems
            and place in moved
            and not on_lan_thread()
            and place in self._segment.listeners(moved[place])
        ):
            seems = place[0], moved[place]
        return (*result[:-1], written(sock, seems)) if seems else result
