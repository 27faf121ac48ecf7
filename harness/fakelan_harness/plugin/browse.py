"""The mDNS browse that a plugin's `discover` calls."""

from datetime import timedelta

import fakelan

from .context import SCOPE

GROUP = ("224.0.0.251", 5353)


async def browse(
    type: str, *, address: str | None = None, port: int | None = None, timeout: float | timedelta = 3
) -> "list[fakelan.Service]":
    """Ask once for the services of `type`, such as "_wled._tcp".

    Under a test host, the question goes to the open LAN unless `address` is given, and with no LAN nothing
    is found. Anywhere else it goes to the mDNS group.
    """
    default = GROUP
    if address is None and SCOPE.get():
        if not (lan := fakelan.Lan.current()):
            return []
        default = lan.mdns
    found: list[fakelan.Service] = await fakelan.discover(
        type, address=address or default[0], port=port or default[1], timeout=timeout
    )
    return found
