"""A first command for somebody who has just started a device."""

import shlex

from .._engine.match import Equal
from .._lan.device import Device


def something_to_try(device: Device) -> str | None:
    """A command that the device's first plain GET rule answers."""
    fixture = device._station.fixture
    for rule in fixture.layer.rules[:50] if not fixture.layer.guard else ():
        fields = {c.key: c.expected for c in rule.matcher.fixed if type(c) is Equal}
        if len(rule.matcher.fixed) == 3 and fields.get(("method",)) == "GET" and ("path",) in fields:
            return shlex.join(
                ["curl", *["-k"] * device.url.startswith("https"), device.url + fields["path",]]
            )
    return None
