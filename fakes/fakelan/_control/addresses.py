"""How to reach a device, as the command line and the control API both tell it."""

import shlex
from typing import Any

from .._engine.match import Equal
from .._lan.device import Device

_RULES_SEARCHED = 50
_PLAIN_CONDITIONS = 3  # the protocol, the method and the path


def address(device: Device) -> dict[str, Any]:
    tls = {"ca_file": device.tls.ca_file} if device._station.ports.secured else {}
    return {"name": device.name, "host": device.host, "url": device.url, "ports": device.ports, **tls}


def something_to_try(device: Device) -> str | None:
    """A command that the device's first plain GET rule answers. None if it needs credentials."""
    layer = device._station.fixture.layer
    if layer.guard:
        return None
    for rule in layer.rules[:_RULES_SEARCHED]:
        conditions = rule.matcher.fixed
        expected = {each.key: each.expected for each in conditions if type(each) is Equal}
        method, path = expected.get(("method",)), expected.get(("path",))
        if len(conditions) == _PLAIN_CONDITIONS and method == "GET" and path:
            options = ["-k"] if device.url.startswith("https") else []
            return shlex.join(["curl", *options, device.url + path])
    return None
