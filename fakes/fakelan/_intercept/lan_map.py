"""What a LAN tells interception about itself. It names no protocol, and opens no socket."""

import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from .._net.addresses import is_allowed, is_for_many
from .sockaddr import Target, is_group

ALL_HOSTS = ("224.0.0.1", "ff02::1")  # every host is in these (RFC 1112 section 4, RFC 4291 section 2.8)
# What each open LAN or test allows. The guard honours them all, so a recorder gets to its target from any LAN.
allowed_by: dict[object, Collection[str]] = {}


def hears(groups: Collection[str], address: str) -> bool:
    """Whether a socket that has joined `groups` gets what is sent to a group or broadcast address."""
    return address in groups or address in ALL_HOSTS or not is_group(address)


@dataclass(frozen=True)
class PortBinding:
    """One open port of a device. `kind` is SOCK_STREAM or SOCK_DGRAM.

    The socket is at `local_port`, and the real device's is at `real_port`, if that is known. Clients that use
    one of the device's `hostnames` also find it at `usual_port`. The rest is for datagrams: the multicast
    `groups` that it has joined, the fixed `client_ports` that it pushes to, its socket, and `receive`, which
    hands it a datagram and its sender, on the LAN's thread.
    """

    kind: socket.SocketKind
    local_port: int
    real_port: int | None = None
    groups: frozenset[str] = frozenset()
    client_ports: frozenset[int] = frozenset()
    sock: socket.socket | None = field(default=None, compare=False)
    receive: Callable[[bytes, tuple[Any, ...]], None] | None = field(default=None, compare=False)
    usual_port: int | None = None
    refuses: Callable[[], bool] | None = field(default=None, compare=False)  # asked before each connection

    @property
    def known_port(self) -> int:
        """The number that clients know it by."""
        return self.real_port or self.local_port


@dataclass(frozen=True)
class Host:
    """A device, or a service of the whole LAN, as clients see it.

    `local_name` ends in .local, and is unique in its LAN. A service has none: it also answers at the
    address of each device. `ca` is the certificate, as PEM, of the authority that vouches for `hostnames`.
    """

    name: str
    address: str
    local_name: str | None
    ports: tuple[PortBinding, ...]
    hostnames: tuple[str, ...] = ()
    ca: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.local_name, *self.hostnames) if self.local_name else self.hostnames


Watcher = Callable[[Host | None, Host | None], None]


class LanMap:
    """The hosts of one LAN, and the hosts outside loopback that it may send to.

    The LAN calls `put` and `remove` on its thread. Each of `watchers` then gets the old host and the new one.
    `on_demand` has, by real port, the calls that start services when a client first sends to everyone there.
    They are made from the client's thread, and `put` the service before they return.
    `is_taken` says whether a name leads to a device already, in this LAN or another that is intercepted.
    `has_listener` says whether a client in this process would hear what is sent to a group and port.
    """

    def __init__(self, allow: Collection[str] = ()) -> None:
        self.allow = allow
        self.hosts: dict[object, Host] = {}
        self.watchers: list[Watcher] = []
        self.on_demand: dict[int, Callable[[], object]] = {}
        self.relayed_ports: set[int] = set()  # of clients, at which a recorder hears a real device first
        self.is_intercepted = False
        self.is_taken: Callable[[str], bool] = lambda name: False
        self.has_listener: Callable[[Target], bool] = lambda target: False

    def put(self, key: object, host: Host) -> None:
        """Add a host, or replace the one that has this key."""
        old = self.hosts.get(key)
        if host != old:
            self.hosts[key] = host
            self._tell(old, host)

    def remove(self, key: object) -> None:
        if old := self.hosts.pop(key, None):
            self._tell(old, None)

    def _tell(self, old: Host | None, new: Host | None) -> None:
        for watcher in self.watchers:
            watcher(old, new)

    def may_send_to(self, address: str) -> bool:
        """Whether a device may send there. Under interception, a datagram for many stays in this process."""
        return is_allowed(address, self.allow) or (self.is_intercepted and is_for_many(address))
