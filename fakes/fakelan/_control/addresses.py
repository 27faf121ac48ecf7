"""How to reach a device, as the command line and the control API both tell it."""

from typing import Any

from .._lan.device import Device

_RULES_SEARCHED = 50


def address(device: Device) -> dict[str, Any]:
    tls = {"ca_file": device.tls.ca_file} if device._server.ports.is_secured else {}
    return {"name": device.name, "host": device.host, "url": device.url, "ports": device.ports, **tls}


def something_to_try(device: Device) -> str | None:
    """A command that one of the device's first rules answers. None if it needs credentials."""
    server = device._server
    if server.fixture.layer.guards:
        return None
    return server.main.protocol.example(device.url, server.fixture.layer.rules[:_RULES_SEARCHED])
