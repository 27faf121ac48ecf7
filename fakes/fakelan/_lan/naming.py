"""Gives each device a name, and a .local name that leads to no other."""

import re
from itertools import chain, count

from .._errors import UsageError
from .lan_server import LanServer


def local_name(name: str) -> str:
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[-63:] or 'device'}.local"


def free_name(lan: LanServer, name: str | None, default: str, number: int) -> str:
    """`name`, if it can be had. With none, `default`, which gets a number from `number` if it is taken."""
    taken, is_elsewhere = lan.devices, lan.map.is_taken
    if name is not None:
        if not re.fullmatch(r"\w[\w .-]{0,55}", name):
            raise UsageError(
                f"a device's name has up to 56 letters, digits, spaces, dots and dashes: {name!r:.80}"
            )
        if local_name(name) in taken:
            raise UsageError(f"this LAN already has a device named {taken[local_name(name)].name}")
        if is_elsewhere(local_name(name)):
            raise UsageError(f"{local_name(name)} leads to another device already; choose another name")
        return name
    default = default.encode()[:50].decode(errors="ignore")
    names = chain([default], (f"{default}-{each}" for each in count(max(number, 2))))
    return next(
        each for each in names if (local := local_name(each)) not in taken and not is_elsewhere(local)
    )
