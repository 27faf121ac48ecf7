"""Searches a stored fixture: for likely secrets, and for the stand-ins that took the place of others."""

from collections.abc import Iterator

from .finder import Finder
from .layers import readable
from .names import Fields
from .spellings import distinctive
from .standins import is_stand_in, made_up

NOUNS = {
    "password": "password",
    "token": "token",
    "key": "key",
    "personal": "personal detail",
    "cookie": "cookie",
    "user": "user name",
    "mac": "MAC address",
    "network": "network name",
    "serial": "serial number",
    "coordinate": "coordinate",
    "address": "public address",
    "field": "value",
}


def likely_secrets(name: str, data: bytes) -> Iterator[str]:
    """One line for each distinct value in this file. It says where the value is, and never what it is."""
    if not readable(data):
        return
    seen, line, counted = set(), 1, 0
    for found in Finder(Fields()).find(data):
        value = found.value
        if value in seen or "{{" in value or made_up(found.kind, value) or not distinctive(value):
            continue
        seen.add(value)
        line, counted = line + data.count(b"\n", counted, found.start), found.start
        where = f" in {found.field!r}" if found.field else ""
        yield f"{name}, line {line}: likely a real {NOUNS[found.kind]}{where}"


def stand_ins_in(data: bytes) -> set[str]:
    """The stand-ins in this file. Only its place tells one that is a number from any other number."""
    return {found.value for found in Finder(Fields()).find(data) if is_stand_in(found.value)}
