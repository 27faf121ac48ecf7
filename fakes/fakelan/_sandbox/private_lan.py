"""A LAN in a private network: each device has an address of its own and its real ports, and hears the groups."""

import socket
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from .._errors import UsageError
from .._format.fixture import Fixture
from .._lan.device import Device
from .._lan.lan import Lan
from .._net.datagram import Address, DatagramService, Port
from .._net.multicast import MDNS, SSDP, GroupResponder, is_search, join_group, relay
from .._net.sockets import bind
from .namespace import BROADCAST, CLIENT, DEVICE_ADDRESSES, GATEWAY, SUBNET, Namespace

_EVERYONE = (BROADCAST, "255.255.255.255")


class PrivateLan(Lan):
    """Its thread, and so every socket of its devices, is at the far end of `namespace`."""

    def __init__(self, namespace: Namespace, **options: Any) -> None:
        options.update(host=GATEWAY, allow=[str(SUBNET), "224.0.0.0/4", *_EVERYONE])
        super().__init__(**options)
        self._namespace = namespace
        self._relays: dict[tuple[str, int], Port] = {}
        self._loop.call(self._listen)

    def _listen(self) -> None:
        self._namespace.enter_far_end()
        self._network.responder = GroupResponder(
            self._loop, join_group(MDNS, GATEWAY, "0.0.0.0"), lambda: list(self._network.stations.values())
        )
        self._relays[SSDP] = relay(
            self._loop, join_group(SSDP, GATEWAY), partial(self._services, SSDP[1]), is_search
        )

    def _services(self, port: int) -> list[DatagramService]:
        stations = self._network.stations.values()
        return [
            each for station in stations for each in station.ports.services.values() if each.port.port == port
        ]

    def _start(
        self,
        fixture: Fixture,
        name: str | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        tls: bool | None = None,
        hostnames: Collection[str] = (),
    ) -> Device:
        is_secure = "http" in fixture.tls if tls is None else tls
        real = {"http": 443 if is_secure else 80, "ssdp": SSDP[1]}
        real.update([*fixture.spec.ports.items(), *(ports or {}).items()])

        def start() -> Device:
            address = self._free_address()
            self._namespace.add_address(address)
            device = super(PrivateLan, self)._start(fixture, name, state, address, real, tls, hostnames)
            for protocol, service in device._station.ports.services.items():
                service.port.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                self._hear_broadcasts(protocol, service.port.port)
            self._name_hosts()
            return device

        return self._loop.call(start, settle=False)

    def _free_address(self) -> str:
        taken = {device.host for device in self._devices.values()}
        if address := next((each for each in DEVICE_ADDRESSES if each not in taken), None):
            return address
        raise UsageError(f"a private network has addresses for {len(DEVICE_ADDRESSES)} devices")

    def _hear_broadcasts(self, protocol: str, port: int) -> None:
        for address in _EVERYONE:
            if (address, port) not in self._relays:
                sock = bind(address, port, socket.SOCK_DGRAM)
                wanted = is_search if protocol == "ssdp" else _is_from_client
                self._relays[address, port] = relay(self._loop, sock, partial(self._services, port), wanted)

    def _name_hosts(self) -> None:
        self._namespace.name_hosts((device.host, device.hostname) for device in self._devices.values())

    def remove(self, device: Device) -> None:
        super().remove(device)
        self._loop.call(self._name_hosts)

    def close(self) -> None:
        def close_relays() -> None:
            while self._relays:
                self._relays.popitem()[1].close()

        self._loop.call(close_relays)
        super().close()


def _is_from_client(data: bytes, sender: Address) -> bool:
    """Devices would otherwise hear their own broadcasts, and have no rule for them."""
    return bool(sender[0] == CLIENT)
