"""Which device is meant by a name, or by an address and a real port. Opens no socket."""

import re
import socket
import threading
from functools import cached_property
from ipaddress import IPv4Address
from typing import NamedTuple

from .._format.sections import rules_of
from .views import Network, Station

DNS_PORT, MDNS_PORT, SSDP_PORT = 53, 5353, 1900

_KINDS = {
    "http": socket.SOCK_STREAM,
    "tcp": socket.SOCK_STREAM,
    "udp": socket.SOCK_DGRAM,
    "ssdp": socket.SOCK_DGRAM,
}
_ALIASES = IPv4Address("127.254.0.1")
_FIXED_PORT = re.compile(r"udp://.+:([0-9]{1,5})")

Target = tuple[str, int]


class Claim(NamedTuple):
    station: Station
    protocol: str

    @property
    def live(self) -> Target:
        return self.station.host, self.station.ports.numbers[self.protocol]


def real_ports(station: Station) -> dict[str, int]:
    declared: dict[str, int] = {
        name: port for layer in station.layers for name, port in layer.spec.ports.items()
    }
    ports = {**declared, "ssdp": SSDP_PORT}
    return {protocol: port for protocol, port in ports.items() if protocol in station.ports.numbers}


class _Index:
    def __init__(self, networks: list[Network], version: object) -> None:
        self.version = version
        self.names = {name: each for network in networks for name, each in dict(network.stations).items()}
        self.stations = [each for network in networks for each in list(network.stations.values())]
        self.hosts = {station.host for station in self.stations}
        self.ports: dict[int, list[Claim]] = {}
        for station in self.stations:
            for protocol, port in real_ports(station).items():
                self.ports.setdefault(port, []).append(Claim(station, protocol))

    @cached_property
    def callback_ports(self) -> set[int]:
        """The fixed ports at which devices expect their UDP subscribers to listen."""
        rules = (rule for each in self.stations for layer in each.layers for rule in rules_of(layer.spec.udp))
        found = (_FIXED_PORT.fullmatch(rule.subscribe.to) for rule in rules if rule.subscribe)
        return {int(match[1]) for match in found if match}


class Claims:
    """Read from any thread.

    Devices share 127.0.0.1, and a look-up gives an address, so an address must be able to say which device
    was named. That is its alias: an address that nothing binds, and that only this process understands.
    """

    def __init__(self) -> None:
        self.networks: list[Network] = []
        self._index = _Index([], None)
        self._aliases: dict[Station, str] = {}
        self._aliased: dict[str, Station] = {}
        self._lock = threading.Lock()

    @property
    def index(self) -> _Index:
        networks = self.networks
        version = [(network, network.changes, len(network.stations)) for network in networks]
        index = self._index
        if version != index.version:
            index = self._index = _Index(networks, version)
        return index

    def on(self, port: int, kind: int) -> list[Claim]:
        return [claim for claim in self.index.ports.get(port, ()) if _KINDS[claim.protocol] == kind]

    def at(self, host: str, port: int, kind: int) -> list[Claim]:
        """The claims on an address and port. There are none on a port that a device has really bound."""
        if station := self._aliased.get(host):
            return [claim for claim in self.on(port, kind) if claim.station is station]
        claims = [claim for claim in self.on(port, kind) if claim.station.host == host]
        return [] if claims and self.is_live(host, port, kind) else claims

    def is_live(self, host: str, port: int, kind: int) -> bool:
        return any(
            number == port and _KINDS.get(protocol, socket.SOCK_DGRAM) == kind
            for station in self.index.stations
            if station.host == host
            for protocol, number in station.ports.numbers.copy().items()
        )

    def behind(self, host: str) -> str:
        """The address that an alias stands for, or any other address itself."""
        return self._aliased[host].host if host in self._aliased else host

    def name_of(self, host: str) -> str | None:
        stations = [self._aliased[host]] if host in self._aliased else self.index.stations
        return next((each.hostname for each in stations if each.host == self.behind(host)), None)

    def address_of(self, station: Station, port: object = None) -> str:
        """An address that leads to this device only.

        For a real port that is always its alias: clients cache the answer, and a rival may be added later.
        """
        ports = real_ports(station)
        is_shared = any(
            len(self.at(station.host, real, _KINDS[protocol])) > 1
            for protocol, real in ports.items()
            if protocol != "ssdp"
        )
        is_redirected = any(
            str(port) == str(real) and station.ports.numbers[protocol] != real
            for protocol, real in ports.items()
        )
        if not is_shared and not is_redirected:
            return station.host
        with self._lock:
            alias = self._aliases.setdefault(station, str(_ALIASES + len(self._aliases)))
            self._aliased[alias] = station
        return alias
