"""Compares the shapes of JSON documents: their fields and types, and never their values."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..redaction import has_stand_in

_TYPES = {
    dict: "object",
    list: "list",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    bytes: "bytes",
}


def _type_name(value: Any) -> str:
    return _TYPES.get(type(value), "null")


def changes(recorded: list[Any], live: list[Any], path: str = "") -> Iterator[str]:
    """How the `live` values at one place differ from all that were `recorded` there.

    A reading may be null on either side, and a list may be empty. The items of a list count as one place,
    and a field that only some recorded objects have is optional.
    """
    was, now = ({_type_name(each) for each in values} - {"null"} for values in (recorded, live))
    if was and now - was:
        yield f"{path or 'body'}: was {_either(was)}, now {_either(now - was)}"
    old, new = ([each for each in values if type(each) is dict] for values in (recorded, live))
    if old and new:
        old_fields, new_fields = _fields(old), _fields(new)
        # A key that was redacted, such as a MAC address, stands for a live key that the fixture lacks.
        hidden = [name for name in old_fields if name not in new_fields and has_stand_in(name)]
        for name, real in zip(hidden, [name for name in new_fields if name not in old_fields], strict=False):
            new_fields[name] = new_fields.pop(real)
        for name, values in (old_fields | new_fields).items():
            place = f"{path}.{name}" if name.isidentifier() else f"{path}[{json.dumps(name)}]"
            place = place.removeprefix(".")
            if name not in old_fields:
                yield f"{place}: new ({_either(map(_type_name, values))})"
            elif name in new_fields:
                yield from changes(old_fields[name], values, place)
            elif len(values) == len(old):
                yield f"{place}: gone"
    old, new = (
        [item for each in values if type(each) is list for item in each] for values in (recorded, live)
    )
    if old and new:
        yield from changes(old, new, f"{path}[]")


def _fields(objects: list[dict[str, Any]]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for each in objects:
        for name, value in each.items():
            fields.setdefault(name, []).append(value)
    return fields


def _either(names: Iterable[str]) -> str:
    return " or ".join(sorted(set(names)))
