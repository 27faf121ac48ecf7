"""A LAN in a private network: each device has an address of its own and its real ports, and hears the groups."""

import socket
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from .._errors import UsageError
from .._format.fixture import Fixture
from .._format.protocol import Datagram
from .._lan import slots
from .._lan.device import Device
from .._lan.lan import Lan
from .._net.datagram import Address, DatagramService, Port
from .._net.multicast import join_group, relay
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
        self._server.has_real_groups = True
        for protocol in self._server.protocols.values():
            if isinstance(carrier := protocol.carrier, Datagram) and carrier.port:
                for group in [(each, carrier.port) for each in carrier.groups]:
                    if protocol.service:
                        self._server.service(protocol, join_group(group, GATEWAY, "0.0.0.0"))
                    else:
                        services = partial(self._services, carrier.port)
                        self._relays[group] = relay(
                            self._loop, join_group(group, GATEWAY), services, _is_from_client
                        )

    def _services(self, port: int) -> list[DatagramService]:
        servers = self._server.devices.values()
        return [
            each for server in servers for each in server.ports.services.values() if each.port.port == port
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
        real_ports: slots.RealPorts | None = None,
    ) -> Device:
        planned = slots.slots(
            fixture.known, fixture.known, slots.real_ports(fixture, real_ports), fixture.tls, tls
        )
        real = {name: slot.real or slot.usual or 0 for name, slot in planned.items()} | dict(ports or {})

        def start() -> Device:
            address = self._free_address()
            self._namespace.add_address(address)
            device = super(PrivateLan, self)._start(
                fixture, name, state, address, real, tls, hostnames, real_ports
            )
            for service in device._server.ports.services.values():
                service.port.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                self._hear_broadcasts(service.port.port)
            self._name_hosts()
            return device

        return self._loop.call(start, settle=False)

    def _free_address(self) -> str:
        taken = {device.host for device in self._devices.values()}
        if address := next((each for each in DEVICE_ADDRESSES if each not in taken), None):
            return address
        raise UsageError(f"a private network has addresses for {len(DEVICE_ADDRESSES)} devices")

    def _hear_broadcasts(self, port: int) -> None:
        for address in _EVERYONE:
            if (address, port) not in self._relays:
                sock = bind(address, port, socket.SOCK_DGRAM)
                self._relays[address, port] = relay(
                    self._loop, sock, partial(self._services, port), _is_from_client
                )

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
