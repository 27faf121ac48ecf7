"""JSON data that is never changed in place.

A write returns a new root and shares everything it did not touch. So a fresh state costs nothing, a failed
rule is undone by keeping the old root, and a change is found by identity.
"""

import gc
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from .._errors import UsageError
from .._limits import NESTING


class _Missing:
    def __repr__(self) -> str:
        return "nothing"


MISSING: Any = _Missing()
encode = msgspec.json.encode


class Select(NamedTuple):
    """A path step to the list item whose `key` has this value, compared as text."""

    key: str
    value: Any

    def __str__(self) -> str:
        return f"[{self.key}={as_text(self.value)}]"


Path = tuple[Any, ...]


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON spells it."""
    return value if isinstance(value, str) else encode(value).decode()


def key_in(container: Any, key: Any) -> Any:
    """The keys of JSON data are text, so in a mapping the number 40000 stands for "40000"."""
    return str(key) if type(key) is int and isinstance(container, dict) and key not in container else key


def parse_hex(text: Any) -> bytes:
    try:
        return bytes.fromhex(text)
    except (ValueError, TypeError):
        raise UsageError(f'expected bytes as hex in quotes, such as "00 ff", got {text!r:.80}') from None


def as_bytes(value: Any) -> bytes:
    """Bytes, as Python or as a device file gives them."""
    return value if isinstance(value, bytes) else parse_hex(value)


def spell(path: Path) -> str:
    return "".join(str(step) if type(step) is Select else f".{step}" for step in path).removeprefix(".")


def plain(value: Any, depth: int = 0) -> Any:
    """A private copy of `value`, which must be JSON data."""
    if value is None or type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    if depth >= NESTING:
        raise UsageError(f"nested more than {NESTING} levels deep")
    if isinstance(value, Mapping):
        return {as_text(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, str | int):  # an enum
        return msgspec.to_builtins(value, enc_hook=str.__str__)
    raise UsageError(f"{value!r:.80} is not JSON data")


def decode(raw: bytes | str) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        value = msgspec.json.decode(raw)
    except RecursionError:
        raise UsageError(f"nested more than {NESTING} levels deep") from None
    if len(raw) > 2 * NESTING:
        _refuse_deep(value)
    return value


def _refuse_deep(value: Any) -> None:
    level = [value]
    for _ in range(NESTING):
        if not (level := gc.get_referents(*level)):  # the items of each mapping and list, in one call
            return
    if any(type(item) in (dict, list) for item in level):
        raise UsageError(f"nested more than {NESTING} levels deep")


def same(a: Any, b: Any) -> bool:
    """Equality in which true is not 1."""
    if a is b:
        return True
    if type(a) is not type(b) or a != b:
        return False
    return type(a) not in (dict, list) or encode(a, order="sorted") == encode(b, order="sorted")


def _position(items: Sequence[Any], step: Any) -> int | None:
    if type(step) is Select:
        key, value = step
        kind = type(value) if type(value) in (int, str) else None
        for number, item in enumerate(items):
            if type(item) is dict and key in item:
                own = item[key]
                if own == value if type(own) is kind else as_text(own) == as_text(value):
                    return number
        return None
    if type(step) is str and step.isascii() and step.isdigit():
        step = int(step)
    return step % len(items) if type(step) is int and -len(items) <= step < len(items) else None


def get(value: Any, path: Path) -> Any:
    """The value at `path`, or MISSING."""
    for step in path:
        if type(value) is dict and type(step) is str:
            value = value.get(step, MISSING)
        elif type(step) is int and type(value) is list and 0 <= step < len(value):
            value = value[step]
        elif isinstance(value, dict):
            value = value.get(str(step), MISSING)
        elif type(value) is list and (position := _position(value, step)) is not None:
            value = value[position]
        else:
            return MISSING
    return value


def put(root: Any, path: Path, value: Any, done: int = 0) -> Any:
    """`root` with `value` at `path`. MISSING deletes. Mappings on the way are made as needed."""
    if done == len(path):
        return root if same(root, value) else value
    step = path[done]
    if type(root) is list:
        key: Any = _position(root, step)
        old = MISSING if key is None else root[key]
    elif type(step) is not Select and (type(root) is dict or root is MISSING or root is None):
        key = as_text(step)
        old = root.get(key, MISSING) if type(root) is dict else MISSING
    else:
        key, old = None, MISSING
    if old is MISSING and value is MISSING:
        return root
    if key is None:
        raise UsageError(f"can't write {spell(path)}: {spell(path[:done])} has no item {step}")
    new = put(old, path, value, done + 1)
    if new is old:
        return root
    copy = root.copy() if type(root) in (dict, list) else {}
    if new is MISSING:
        del copy[key]
    else:
        copy[key] = new
    return copy


class Merge(NamedTuple):
    """A deep merge. `lists` maps a list's name to its items' key, or to "index"; other lists are replaced."""

    lists: Mapping[str, str] = {}
    ignore: Collection[str] = ()

    def into(self, root: Any, path: Path, patch: Any) -> Any:
        old = get(root, path)
        if type(patch) is not dict and (type(old) is dict or (type(old) is list and type(patch) is not list)):
            raise UsageError(f"can't merge {as_text(patch):.80} into {spell(path)}: it is not a mapping")
        if self.ignore and type(patch) is dict:
            patch = {key: value for key, value in patch.items() if key not in self.ignore}
        new = self._merged(old, patch, path[-1] if path else "")
        if new is old:
            return root
        return {**root, path[0]: new} if len(path) == 1 and type(path[0]) is str else put(root, path, new)

    def _merged(self, old: Any, patch: Any, name: str) -> Any:
        if type(old) is dict and type(patch) is dict:
            new = old
            for key, value in patch.items():
                before = old.get(key, MISSING)
                after = self._merged(before, value, key)
                if after is not before:
                    new = old.copy() if new is old else new
                    new[key] = after
            return new
        if type(old) is list and name in self.lists and type(patch) in (list, dict):
            return self._merged_list(old, patch if type(patch) is list else [patch], name)
        return old if same(old, patch) else patch

    def _merged_list(self, old: list[Any], patch: list[Any], name: str) -> list[Any]:
        key, new = self.lists[name], old.copy()
        places: dict[str, int] = {}  # of the first item with each value of the key
        for number, item in enumerate(old):
            if type(item) is dict and key in item:
                places.setdefault(as_text(item[key]), number)
        for number, item in enumerate(patch):
            keyed = key != "index" and type(item) is dict and key in item
            position = places.setdefault(as_text(item[key]), len(new)) if keyed else number
            if position >= len(new):
                new.append(item)
            else:
                new[position] = self._merged(new[position], item, name)
        return old if len(new) == len(old) and all(a is b for a, b in zip(new, old, strict=True)) else new


def delta(old: Any, new: Any) -> Any:
    """The part of `new` that differs from `old`. A key that is gone is null."""
    if type(old) is not dict or type(new) is not dict:
        return None if new is MISSING else new
    pairs = ((key, old.get(key, MISSING), new.get(key, MISSING)) for key in {**old, **new})
    return {key: delta(before, after) for key, before, after in pairs if not same(before, after)}
