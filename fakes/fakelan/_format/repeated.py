"""Finds a key that a JSON object gives twice. A parser would keep the last, and drop the other in silence."""

import re
from typing import Any

from .._engine.data import decode, encode

_TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


def repeated_key(raw: bytes, data: Any) -> tuple[str, int] | None:
    """The first such key in `raw`, which parsed to `data`, and its line."""
    if raw.count(b":") == encode(data).count(b":") and not re.search(rb"\\u003[aA]", raw):
        return None  # each key has its colon, so none was dropped
    objects: list[set[str]] = []
    for token in _TOKEN.finditer(raw):
        if token[0] == b"{":
            objects.append(set())
        elif token[0] == b"}":
            objects.pop()
        elif token[2]:
            if (key := decode(token[1])) in objects[-1]:
                return key, raw.count(b"\n", 0, token.start()) + 1
            objects[-1].add(key)
    return None
