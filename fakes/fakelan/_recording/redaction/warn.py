"""Points at likely secrets in a fixture that may never have been redacted."""

from collections.abc import Iterator

from .finder import Finder
from .layers import readable
from .names import Fields
from .spellings import distinctive
from .standins import made_up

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
