"""Describes devices and the LAN's own services to interception."""

import re
import socket
from typing import TYPE_CHECKING

from .._format.sections import rules_of
from .._intercept.lan_map import Host, PortBinding
from .._net.addresses import dialled
from .._net.mdns import Responder
from .._net.multicast import MDNS, SSDP

if TYPE_CHECKING:
    from .station import Station

_FIXED_PORT = re.compile(r"udp://.+:([0-9]{1,5})")


def device_host(station: "Station") -> Host:
    ports, specs = station.ports, [layer.spec for layer in station.layers]
    real: dict[str, int] = {name: port for spec in specs for name, port in spec.ports.items()}
    real["ssdp"] = SSDP[1]
    targets = (rule.subscribe.to for spec in specs for rule in rules_of(spec.udp) if rule.subscribe)
    pushed = frozenset(int(match[1]) for match in map(_FIXED_PORT.fullmatch, targets) if match)
    bindings = [
        PortBinding(socket.SOCK_STREAM, ports.numbers[name], real.get(name)) for name in ports.listeners
    ]
    for name, service in ports.services.items():
        bindings.append(
            PortBinding(
                socket.SOCK_DGRAM,
                ports.numbers[name],
                real.get(name),
                groups=frozenset([SSDP[0]] if name == "ssdp" else []),
                client_ports=pushed if name == "udp" else frozenset(),
                sock=service.port.sock,
                receive=service.received,
            )
        )
    ca = station.network.authority().pem if ports.secured else None
    return Host(station.name, station.host, station.hostname, tuple(bindings), station.hostnames, ca)


def responder_host(responder: Responder) -> Host:
    port = responder.port
    binding = PortBinding(socket.SOCK_DGRAM, port.port, MDNS[1], frozenset([MDNS[0]]), sock=port.sock)
    return Host("the mDNS responder", dialled(port.host), None, (binding,))
