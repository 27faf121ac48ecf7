"""The few rtnetlink requests that wire up a private network, so that users need no iproute2. Linux only."""

import os
import socket
import struct
from contextlib import suppress

# From linux/netlink.h, rtnetlink.h, if_link.h, veth.h, if_addr.h and fib_rules.h.
_NEWLINK, _GETLINK, _NEWADDR, _NEWROUTE, _NEWRULE = 16, 18, 20, 24, 32
_REQUEST, _ACK, _CREATE = 0x1, 0x4, 0x400
_ERROR = 2
_IFNAME, _LINKINFO, _AF_SPEC, _NET_NS_FD = 3, 18, 26, 28
_INFO_KIND, _INFO_DATA, _VETH_PEER = 1, 2, 1
_ADDR_GEN_MODE, _GEN_NONE = 8, b"\1"
_UP, _RUNNING = 0x1, 0x40
_LOCAL, _BROADCAST = 2, 4
_DESTINATION, _OUT, _GATEWAY = 1, 4, 5
_MAIN_TABLE, _STATIC, _UNIVERSE, _LINK, _UNICAST = 254, 4, 0, 253, 1
_PRIORITY, _IP_PROTO, _TO_TABLE = 6, 22, 1

LOOPBACK = 1


def _attribute(kind: int, *parts: bytes) -> bytes:
    data = b"".join(parts)
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def _link(index: int, flags: int = 0) -> bytes:
    return struct.pack("4xiII", index, flags, flags)


def _number(value: int) -> bytes:
    return struct.pack("I", value)


class Netlink:
    """An rtnetlink socket. From any thread, it acts on the namespace that it was made in. Interfaces go by index."""

    def __init__(self) -> None:
        self._sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)

    def _ask(self, kind: int, *parts: bytes, flags: int = _ACK | _CREATE) -> bytes:
        body = b"".join(parts)
        self._sock.send(struct.pack("IHH8x", 16 + len(body), kind, _REQUEST | flags) + body)
        answer = self._sock.recv(65536)
        answer_kind, code = struct.unpack_from("4xH10xi", answer)
        if answer_kind == _ERROR and code:
            raise OSError(-code, os.strerror(-code))
        return answer[16:]

    def add_cable(self, name: str, index: int, far_index: int, far_namespace: int) -> None:
        """Add a veth pair. Its far end has the same name, in the namespace with that descriptor."""
        named = _attribute(_IFNAME, name.encode(), b"\0")
        far = _attribute(_VETH_PEER, _link(far_index), named, _attribute(_NET_NS_FD, _number(far_namespace)))
        kind = _attribute(_LINKINFO, _attribute(_INFO_KIND, b"veth"), _attribute(_INFO_DATA, far))
        self._ask(_NEWLINK, _link(index), named, kind)

    def without_ipv6(self, index: int) -> None:
        """Give an interface no link-local address, which would be listed at once but not bind for a second."""
        mode = _attribute(_AF_SPEC, _attribute(socket.AF_INET6, _attribute(_ADDR_GEN_MODE, _GEN_NONE)))
        with suppress(OSError):  # a kernel without IPv6
            self._ask(_NEWLINK, _link(index), mode, flags=_ACK)

    def bring_up(self, index: int) -> None:
        self._ask(_NEWLINK, _link(index, _UP), flags=_ACK)

    def is_running(self, index: int) -> bool:
        return bool(struct.unpack_from("8xI", self._ask(_GETLINK, _link(index), flags=0))[0] & _RUNNING)

    def add_address(self, index: int, address: str, prefix: int, broadcast: str) -> None:
        self._ask(
            _NEWADDR,
            struct.pack("BB2xI", socket.AF_INET, prefix, index),
            _attribute(_LOCAL, socket.inet_aton(address)),
            _attribute(_BROADCAST, socket.inet_aton(broadcast)),
        )

    def add_route(
        self, index: int, network: str, prefix: int, gateway: str | None = None, table: int = _MAIN_TABLE
    ) -> None:
        scope = _UNIVERSE if gateway else _LINK
        self._ask(
            _NEWROUTE,
            struct.pack("BB2xBBBB4x", socket.AF_INET, prefix, table, _STATIC, scope, _UNICAST),
            _attribute(_DESTINATION, socket.inet_aton(network)),
            _attribute(_OUT, _number(index)),
            _attribute(_GATEWAY, socket.inet_aton(gateway)) if gateway else b"",
        )

    def add_datagram_rule(self, table: int) -> None:
        """Route UDP by `table` where the main table has no route for it."""
        self._ask(
            _NEWRULE,
            struct.pack("B3xB2xB4x", socket.AF_INET, table, _TO_TABLE),
            _attribute(_PRIORITY, _number(40_000)),
            _attribute(_IP_PROTO, bytes([socket.IPPROTO_UDP])),
        )

    def close(self) -> None:
        self._sock.close()
