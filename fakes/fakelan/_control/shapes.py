"""Devices as JSON."""

from typing import Any

from .._lan.device import Device


def address(device: Device) -> dict[str, Any]:
    """Where a device is, as `--json` prints it."""
    tls = {"ca_file": device.tls.ca_file} if device._station.ports.secured else {}
    return {"name": device.name, "host": device.host, "url": device.url, "ports": device.ports, **tls}
