"""How a device spaces its JSON, so that a reply that is built again looks the same."""

import re

import msgspec


def indent_of(body: bytes) -> int | None:
    """The `indent` of a reply that is spaced like this JSON body, or None if it needs none."""
    data = body.strip()
    if found := re.match(rb"[\[{]\r?\n( {1,16})", data):
        return len(found[1])
    return 0 if msgspec.json.format(data, indent=0) == data != msgspec.json.format(data, indent=-1) else None
