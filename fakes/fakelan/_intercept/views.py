"""What reach reads of a LAN and its devices."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from .._format.fixture import Fixture
from .._net.datagram import DatagramService
from .._net.loop import Loop
from .._net.mdns import Responder


class Ports(Protocol):
    numbers: dict[str, int]
    services: dict[str, DatagramService]


class Station(Protocol):
    host: str
    hostname: str

    @property
    def ports(self) -> Ports: ...

    @property
    def layers(self) -> Sequence[Fixture]: ...

    def service_types(self) -> list[str]: ...


class Network(Protocol):
    loop: Loop
    responder: Responder | None
    changes: int

    @property
    def stations(self) -> Mapping[str, Station]: ...

    def mdns(self) -> Responder: ...
