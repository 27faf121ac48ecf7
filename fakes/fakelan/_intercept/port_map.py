"""Which device is meant by a name, or by an address and a real port. Opens no socket."""

import socket
import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from zlib import crc32

from .lan_map import Host, LanMap, PortBinding
from .sockaddr import Target

_ALIAS_PREFIX = "127.254."
_ALIASES = 254 * 256
_ALIASES_KEPT = 50_000

_Key = tuple[object, ...]


class Claim(NamedTuple):
    """One port of one host."""

    lan: LanMap
    host: Host
    binding: PortBinding

    @property
    def place(self) -> Target:
        """Where its socket really is."""
        return self.host.address, self.binding.local_port


def is_alias(address: str) -> bool:
    return address.startswith(_ALIAS_PREFIX)


class PortMap:
    """An index of the hosts of all LANs that are intercepted. Any thread may use it.

    Devices share 127.0.0.1, and a look-up gives an address, so an address must be able to say which device
    was named. That is an alias: an address that nothing binds, and that only this process understands. It
    stands for a name, not for a device, so an answer that a client has cached is still right in a later test.
    """

    def __init__(self) -> None:
        self._lans: list[LanMap] = []
        self._hosts: dict[_Key, dict[int, Host]] = {}
        self._claims: dict[_Key, dict[int, Claim]] = {}
        self._aliases: dict[str, str] = {}
        self._aliased: dict[str, str] = {}
        self._lock = threading.RLock()
        self._starting = threading.RLock()

    def add(self, lan: LanMap) -> None:
        """Follow a LAN that has no hosts yet."""
        lan.is_intercepted = True
        lan.is_taken = lambda name: bool(self.named(name))
        lan.watchers.append(partial(self._replace, lan))
        with self._lock:
            self._lans = [*self._lans, lan]

    def stop_starting(self, lan: LanMap) -> None:
        """Once this returns, no client calls into the LAN, whose thread may then end."""
        with self._starting:
            lan.on_demand.clear()

    def remove(self, lan: LanMap) -> None:
        for key in list(lan.hosts):
            lan.remove(key)
        with self._lock:
            self._lans = [each for each in self._lans if each is not lan]

    def is_relayed(self, port: int) -> bool:
        """Whether a recorder needs this port at the machine's other addresses, and passes on what comes there."""
        return any(port in lan.relayed_ports for lan in self._lans)

    def start_services(self, port: int) -> None:
        """Even in a LAN with no device yet, so that one which comes later is announced. Not for a LAN's thread."""
        with self._starting:
            for lan in self._lans:
                if start := lan.on_demand.get(port):
                    start()

    def _replace(self, lan: LanMap, old: Host | None, new: Host | None) -> None:
        with self._lock:
            if old:
                for key in _host_keys(lan, old):
                    _discard(self._hosts, key, id(old))
                for binding in old.ports:
                    for key in _claim_keys(old, binding):
                        _discard(self._claims, key, id(binding))
            if new:
                for key in _host_keys(lan, new):
                    self._hosts.setdefault(key, {})[id(new)] = new
                for binding in new.ports:
                    for key in _claim_keys(new, binding):
                        self._claims.setdefault(key, {})[id(binding)] = Claim(lan, new, binding)

    def _find(self, *key: object) -> list[Claim]:
        with self._lock:
            return list(self._claims.get(key, {}).values())

    def _find_hosts(self, *key: object) -> list[Host]:
        with self._lock:
            return list(self._hosts.get(key, {}).values())

    def named(self, name: str) -> list[Host]:
        """Only `hostnames` can lead to more than one."""
        return self._find_hosts("name", name)

    def names(self) -> list[str]:
        return [name for lan in self._lans for host in list(lan.hosts.values()) for name in host.names]

    def has_address(self, address: str) -> bool:
        return ("address", address) in self._hosts

    def is_local_port(self, kind: int, place: Target) -> bool:
        """Whether a host has really bound this."""
        return ("local", kind, *place) in self._claims

    def refuses(self, place: Target) -> bool:
        """Whether the device that has really bound this stream port turns the next connection away."""
        claims = self._find("local", socket.SOCK_STREAM, *place)
        return any(claim.binding.refuses and claim.binding.refuses() for claim in claims)

    def is_client_port(self, port: int) -> bool:
        """Whether a device pushes to clients at this port."""
        return ("client", port) in self._claims

    def owner(self, sock: socket.socket) -> Claim | None:
        """The host whose datagram socket this is."""
        return next(iter(self._find("socket", sock)), None) if ("socket", sock) in self._claims else None

    def datagram_ports(self, port: int) -> list[Claim]:
        """Those that clients know by this number, at any address."""
        return self._find("datagram", port)

    def at(self, kind: int, target: Target) -> list[Claim]:
        """The devices' claims on an address and port. There are none on a port that a host has really bound."""
        address, port = target
        if name := self._aliased.get(address):
            return [
                claim
                for host in self.named(name)
                for claim in self._find("of", id(host))
                if claim.binding.kind == kind and port in _known_ports(claim, name)
            ]
        return [] if self.is_local_port(kind, target) else self._find("real", kind, address, port)

    def services_at(self, kind: int, target: Target) -> list[Claim]:
        """A service answers at its own address, and at that of each device in its LAN."""
        services = self._find("service", kind, target[1])
        return [each for each in services if ("in", each.lan, self.behind(target[0])) in self._hosts]

    def behind(self, address: str) -> str:
        """The address that an alias stands for, or any other address itself."""
        hosts = self.named(self._aliased[address]) if address in self._aliased else None
        return hosts[0].address if hosts else address

    def name_of(self, address: str) -> str | None:
        """The name that an alias stands for, or that of the first device at an address."""
        with self._lock:
            hosts = self._hosts.get(("address", address), {}).values()
            return self._aliased.get(address) or next(
                (each.local_name for each in hosts if each.local_name), None
            )

    def address_of(self, host: Host, name: str | None = None, port: object = None) -> str:
        """An address at which `port`, or with none each real port, leads to this host only.

        For a port that must be redirected it is always an alias: clients cache it, and a rival may come later.
        """
        name = name or host.local_name
        if name is None:
            return host.address
        if port and str(port) != "0":
            is_plain = any(str(port) == str(each.local_port) != str(each.real_port) for each in host.ports)
        else:
            keys = [
                ("real", each.kind, host.address, each.real_port) for each in host.ports if not each.groups
            ]
            is_plain = name == host.local_name and all(len(self._claims.get(key, ())) < 2 for key in keys)
        return host.address if is_plain else self._alias(name)

    def _alias(self, name: str) -> str:
        """Made from the name, so that it does not depend on which tests ran before."""
        with self._lock:
            if name not in self._aliases:
                if len(self._aliases) >= _ALIASES_KEPT:
                    del self._aliased[self._aliases.pop(next(iter(self._aliases)))]
                number = crc32(name.encode())
                while (alias := _nth_alias(number)) in self._aliased:
                    number += 1
                self._aliases[name], self._aliased[alias] = alias, name
            return self._aliases[name]


def _nth_alias(number: int) -> str:
    """Never one that ends in .0 or .255, which clients take for a network or a broadcast."""
    third, last = divmod(number % _ALIASES, 254)
    return f"{_ALIAS_PREFIX}{third}.{last + 1}"


def _known_ports(claim: Claim, name: str) -> tuple[int | None, ...]:
    return claim.binding.real_port, claim.binding.usual_port if name in claim.host.hostnames else None


def _host_keys(lan: LanMap, host: Host) -> set[_Key]:
    return {("address", host.address), ("in", lan, host.address), *(("name", name) for name in host.names)}


def _claim_keys(host: Host, binding: PortBinding) -> Iterator[_Key]:
    yield "of", id(host)
    yield "local", binding.kind, host.address, binding.local_port
    if binding.real_port and host.local_name:
        yield "real", binding.kind, host.address, binding.real_port
    elif binding.real_port:
        yield "service", binding.kind, binding.real_port
    if binding.kind == socket.SOCK_DGRAM:
        yield "datagram", binding.known_port
        yield "socket", binding.sock
        yield from (("client", port) for port in binding.client_ports)


def _discard(
    index: dict[_Key, dict[int, Host]] | dict[_Key, dict[int, Claim]], key: _Key, entry: int
) -> None:
    del index[key][entry]
    if not index[key]:
        del index[key]
