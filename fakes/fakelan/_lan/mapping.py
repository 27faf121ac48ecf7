"""Describes a device's names and ports to interception."""

import socket
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from .._format.protocol import Datagram
from .._intercept.lan_map import Host, PortBinding

if TYPE_CHECKING:
    from .device_server import DeviceServer


def device_host(device: "DeviceServer") -> Host:
    ca = device.lan.authority().pem if device.ports.is_secured else None
    return Host(device.name, device.host, device.hostname, tuple(_bindings(device)), device.hostnames, ca)


def _bindings(device: "DeviceServer") -> Iterator[PortBinding]:
    ports = device.ports
    taken = {slot.real for slot in ports.slots.values() if not slot.is_datagram}
    for name, slot in ports.slots.items():
        protocol, number = slot.protocol, ports.numbers[name]
        if isinstance(protocol.carrier, Datagram):
            groups = device.layers.groups.get(protocol.name, ())
            sent_to = device.layers.client_ports
            yield PortBinding(
                socket.SOCK_DGRAM,
                number,
                slot.real or slot.usual,
                groups=frozenset([*protocol.carrier.groups, *groups]),
                client_ports=frozenset(port for scheme, port in sent_to if scheme == protocol.name),
                sock=ports.services[name].port.sock,
                receive=ports.services[name].overheard,
            )
        else:
            usual = None if slot.usual in taken else slot.usual  # a URL with a real name has no port
            taken.add(usual)
            yield PortBinding(
                socket.SOCK_STREAM, number, slot.real, usual_port=usual, refuses=partial(device.refuses, name)
            )
