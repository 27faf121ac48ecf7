"""Lets a mapping of named fields be redacted as the JSON that it would be, so that one judgement serves both."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .layers import binary, readable, text
from .spellings import fit

Rewrite = Callable[[bytes], bytes]


def documents(fields: Mapping[str, Any]) -> Iterator[bytes]:
    """The fields as JSON, and then each of their binary values."""
    blobs: list[bytes] = []
    yield binary(json.dumps(_plain(fields, blobs), ensure_ascii=False))
    yield from blobs


def rewritten(fields: Mapping[str, Any], rewrite: Rewrite) -> dict[str, Any]:
    new = json.loads(text(rewrite(next(documents(fields)))), object_pairs_hook=list)
    return dict(_restored(fields, new, rewrite))


def _plain(value: Any, blobs: list[bytes]) -> Any:
    """Binary values are spelled in hex."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each, blobs) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, blobs) for each in value]
    if isinstance(value, bytes) and not readable(value):
        blobs.append(value)
        return value.hex()
    return text(value) if isinstance(value, bytes) else value


def _restored(old: Any, new: Any, rewrite: Rewrite) -> Any:
    """`new`, in the types of `old`."""
    if isinstance(old, Mapping):
        return {
            name if isinstance(key, str) else key: _restored(each, member, rewrite)
            for (key, each), (name, member) in zip(old.items(), new, strict=True)
        }
    if isinstance(old, list | tuple):
        members = [_restored(each, member, rewrite) for each, member in zip(old, new, strict=True)]
        return members if isinstance(old, list) else tuple(members)
    if not isinstance(old, bytes):
        return old if new == old else new
    if readable(old):
        return binary(new)
    searched = rewrite(old)
    if new == old.hex() or (searched != old and len(new) != 2 * len(old)):
        return searched
    try:
        return fit(bytes.fromhex(new), len(old))
    except ValueError:
        return fit(binary(new), len(old))
