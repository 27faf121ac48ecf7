"""Finds what changed between two states, for `on_change`."""

from collections.abc import Iterator
from typing import Any

from .data import MISSING, Path, delta, get, same


def changes(old: Any, new: Any, path: Path, key: Any = None) -> Iterator[dict[str, Any]]:
    """The `change` that templates see, for each value that differs at `path`. Its key is what "*" stood for."""
    if old is new:
        return
    if "*" not in path:
        before, after = get(old, path), get(new, path)
        if not same(before, after):
            was, value = (None if each is MISSING else each for each in (before, after))
            yield {"key": key, "was": was, "value": value, "delta": delta(before, after)}
        return
    star = path.index("*")
    befores, afters = _children(get(old, path[:star])), _children(get(new, path[:star]))
    for name in {**afters, **befores}:
        yield from changes(befores.get(name, MISSING), afters.get(name, MISSING), path[star + 1 :], name)


def _children(value: Any) -> dict[Any, Any]:
    """A list's items go by their ids if they all have one, so that a removal does not change the rest."""
    if type(value) is not list:
        return value if type(value) is dict else {}
    by_id = {item["id"]: item for item in value if type(item) is dict and type(item.get("id")) in (str, int)}
    return by_id if len(by_id) == len(value) else dict(enumerate(value))
