"""Which device is meant by a name, or by an address and a real port. Opens no socket."""

import threading
from ipaddress import IPv4Address
from typing import NamedTuple

from .lan_map import Host, LanMap, PortBinding

DNS_PORT, MDNS_PORT, SSDP_PORT = 53, 5353, 1900

_ALIASES = IPv4Address("127.254.0.1")

Target = tuple[str, int]


class Claim(NamedTuple):
    station: Host
    binding: PortBinding

    @property
    def live(self) -> Target:
        return self.station.address, self.binding.local_port


class _Index:
    def __init__(self, networks: list[LanMap], version: object) -> None:
        self.version = version
        self.all = [each for network in networks for each in list(network.hosts.values())]
        self.stations = [each for each in self.all if each.local_name]
        self.names = {name: each for each in self.stations for name in each.names}
        self.hosts = {station.address for station in self.stations}
        self.callback_ports = {n for each in self.stations for port in each.ports for n in port.client_ports}
        self.ports: dict[int, list[Claim]] = {}
        for station in self.stations:
            for binding in station.ports:
                if binding.real_port:
                    self.ports.setdefault(binding.real_port, []).append(Claim(station, binding))


class Claims:
    """Read from any thread.

    Devices share 127.0.0.1, and a look-up gives an address, so an address must be able to say which device
    was named. That is its alias: an address that nothing binds, and that only this process understands.
    """

    def __init__(self) -> None:
        self.networks: list[LanMap] = []
        self._version: object = None
        self._index = _Index([], None)
        self._aliases: dict[Host, str] = {}
        self._aliased: dict[str, Host] = {}
        self._lock = threading.Lock()

    def changed(self) -> None:
        self._version = object()

    @property
    def index(self) -> _Index:
        version, index = self._version, self._index
        if version is not index.version:
            index = self._index = _Index(self.networks, version)
        return index

    def on(self, port: int, kind: int) -> list[Claim]:
        return [claim for claim in self.index.ports.get(port, ()) if claim.binding.kind == kind]

    def at(self, host: str, port: int, kind: int) -> list[Claim]:
        """The claims on an address and port. There are none on a port that a device has really bound."""
        if station := self._aliased.get(host):
            return [claim for claim in self.on(port, kind) if claim.station.local_name == station.local_name]
        claims = [claim for claim in self.on(port, kind) if claim.station.address == host]
        return [] if claims and self.is_live(host, port, kind) else claims

    def is_live(self, host: str, port: int, kind: int) -> bool:
        ports = (each for station in self.index.all if station.address == host for each in station.ports)
        return any(each.local_port == port and each.kind == kind for each in ports)

    def behind(self, host: str) -> str:
        """The address that an alias stands for, or any other address itself."""
        return self._aliased[host].address if host in self._aliased else host

    def name_of(self, host: str) -> str | None:
        stations = [self._aliased[host]] if host in self._aliased else self.index.stations
        return next((each.local_name for each in stations if each.address == self.behind(host)), None)

    def address_of(self, station: Host, port: object = None) -> str:
        """An address that leads to this device only.

        For a real port that is always its alias: clients cache the answer, and a rival may be added later.
        """
        is_shared = any(
            len(self.at(station.address, each.real_port, each.kind)) > 1
            for each in station.ports
            if each.real_port and not each.groups
        )
        is_redirected = any(
            port and str(port) == str(each.real_port) != str(each.local_port) for each in station.ports
        )
        if not is_shared and not is_redirected:
            return station.address
        with self._lock:
            alias = self._aliases.setdefault(station, str(_ALIASES + len(self._aliases)))
            self._aliased[alias] = station
        return alias
