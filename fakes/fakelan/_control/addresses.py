"""How to reach a device, as the command line and the control API both tell it."""

from typing import Any

from .._lan.device import Device
from .._lan.lan import Lan

_RULES_SEARCHED = 50


def listed(lan: Lan) -> list[Device]:
    """The devices in the order that they were asked for, and then those that the LAN added, such as a broker."""
    shared = list(lan._shared.values())
    return sorted(lan.devices.values(), key=shared.__contains__)


def address(device: Device) -> dict[str, Any]:
    tls = {"ca_file": device.tls.ca_file} if device._server.ports.is_secured else {}
    return {"name": device.name, "host": device.host, "url": device.url, "ports": device.ports, **tls}


def something_to_try(device: Device) -> str | None:
    """A command that one of the device's first rules answers. None if it needs credentials."""
    server = device._server
    if server.fixture.layer.guards:
        return None
    return server.main.protocol.example(device.url, server.fixture.layer.rules[:_RULES_SEARCHED])
