"""Paths into JSON data, the differences between two values, and how a device file spells a path."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from ..._engine.data import MISSING, Path, Select, as_text, get, put

INNER = "$json"  # the step into JSON that is sent as the text of a field
ID_KEYS = ("id", "Id", "ID", "_id", "uuid", "gid", "uid")
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
_STEP = re.compile(r"[\w:-]+")
SUBJECT = "\0"  # in a `Select`, stands for the id that a request names or makes


def id_key(node: Any) -> str | None:
    """The key that holds this mapping's id."""
    if type(node) is dict:
        for key in ID_KEYS:
            if type(node.get(key)) in (str, int):
                return key
    return None


def items_by_id(items: list[Any]) -> dict[Any, Any] | None:
    """The items under their path steps, if each has an id of its own."""
    if not items:
        return {}
    if not (key := id_key(items[0])):
        return None
    found = {
        Select(key, item[key]): item
        for item in items
        if type(item) is dict and type(item.get(key)) in (str, int)
    }
    return found if len(found) == len(items) else None


def is_record(items: list[Any]) -> bool:
    """Whether each position of a list has a meaning of its own. Otherwise the list is one value."""
    kinds = {float if type(item) is int else type(item) for item in items}
    return len(kinds) > 1 or dict in kinds or list in kinds


def children(value: Any, path: Path) -> dict[Any, Any] | None:
    """A value's parts by their path steps, or None for a single value. A list that is a whole document is a record."""
    if type(value) is not list:
        return value if type(value) is dict else None
    return items_by_id(value) or (dict(enumerate(value)) if len(path) == 1 or is_record(value) else None)


def leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if found := children(value, path):
        for step, child in found.items():
            yield from leaves(child, (*path, step))
    else:
        yield path, value


def differences(old: Any, new: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    """The smallest parts that differ, each with its old and new value."""
    before = after = None
    if type(old) is dict and type(new) is dict:
        before, after = old, new
    elif type(old) is list and type(new) is list:
        before, after = items_by_id(old), items_by_id(new)
        if before is None or after is None:
            is_alike = len(old) == len(new) and (len(path) == 1 or is_record(new))
            before, after = (dict(enumerate(old)), dict(enumerate(new))) if is_alike else (None, None)
    if before is None or after is None:
        yield path, old, new
        return
    for step, child in after.items():
        if (was := before.get(step, MISSING)) != child:
            yield from differences(was, child, (*path, step))
    if before.keys() != after.keys():
        yield from (((*path, step), was, MISSING) for step, was in before.items() if step not in after)


def union(values: list[Any]) -> Any:
    """The first of the values, with every key and item that any of them has."""
    first: Any = next((each for each in values if each is not None), None)
    if len(values) == 1 or type(first) not in (dict, list):
        return first
    parts: dict[Any, list[Any]] = {}
    alike: list[Any] = [each for each in values if type(each) is type(first)]
    for value in alike:
        if (found := value if type(value) is dict else items_by_id(value)) is None:
            if not is_record(value):
                return first
            found = dict(enumerate(value))
        for step, child in found.items():
            own = parts.setdefault(step, [child])
            if type(child) in (dict, list) and child != own[-1]:
                own.append(child)
    merged = {step: union(own) for step, own in parts.items()}
    return merged if type(first) is dict else list(merged.values())


def placed(root: Any, path: Path, value: Any) -> Any:
    """Like `put`, but a new item is added to its list, and a place that can't be reached is left alone."""
    parent = get(root, path[:-1])
    if type(path[-1]) is str:
        return put(root, path, value) if type(parent) is dict else root
    if type(parent) is not list:
        return root
    if get(parent, path[-1:]) is not MISSING:
        return put(root, path, value)
    is_new_item = value is not MISSING and type(path[-1]) is Select
    return put(root, path[:-1], [*parent, value]) if is_new_item else root


def is_json(path: Path) -> bool:
    """Whether a value of a request has a JSON type. Otherwise it is text."""
    return path[0] == "json" or INNER in path


def is_under(path: Path, top: Path) -> bool:
    return path[: len(top)] == top


def top_of(path: Path, paths: Collection[Path]) -> Path | None:
    """The shortest of `paths` that `path` lies under."""
    starts = (path[:size] for size in range(1, len(path) + 1))
    return next((each for each in starts if each in paths), None) if paths else None


def common_start(paths: list[Path]) -> Path:
    first = paths[0]
    size = next((n for n in range(len(first)) if any(p[n : n + 1] != first[n : n + 1] for p in paths)), None)
    return first[:size]


def id_of(item: Path) -> Select:
    """An item of a list has a key that holds its id. An entry of a mapping has none: its name is its id."""
    return item[-1] if type(item[-1]) is Select else Select("", item[-1])


def relative(path: Path, item: Path | None) -> Path:
    """The path with SUBJECT in place of this item's id."""
    if item and is_under(path, item):
        return (*item[:-1], Select(id_of(item).key, SUBJECT), *path[len(item) :])
    return path


def absolute(path: Path, item: Path | None) -> Path:
    if item and len(path) >= len(item) and path[len(item) - 1] == (id_of(item).key, SUBJECT):
        return (*item, *path[len(item) :])
    return path


def is_relative(path: Path) -> bool:
    return any(type(step) is Select and step.value == SUBJECT for step in path)


def spelled(path: Path, subject: str = "") -> str:
    """The path as the key of a write. `subject` is the expression for SUBJECT."""
    text = ""
    for step in path:
        if step == ("", SUBJECT):
            text += f".{braces(subject)}"
        elif type(step) is Select:
            text += f"[{step.key}={braces(subject) if step.value == SUBJECT else as_text(step.value)}]"
        else:
            text += f".{step}" if _STEP.fullmatch(str(step)) else f'["{step}"]'
    return text.removeprefix(".")


def constant(value: Any) -> str:
    """The template expression for a value."""
    is_plain = type(value) is str and re.fullmatch(r"[^'\\\x00-\x1f]*", value)
    return f"'{value}'" if is_plain else "none" if value is None else as_text([value])[1:-1]


def expression(root: str, path: Path, subject: str = "") -> str:
    """The template expression for the value at `path` in `root`."""
    text, is_filtered = root, False
    for step in path:
        if step == ("", SUBJECT):
            text += f"[{subject}]"
        elif type(step) is Select:
            text += f" | find({step.key}={subject if step.value == SUBJECT else constant(step.value)})"
        elif step == INNER:
            text += " | json"
        else:
            text = f"({text})" if is_filtered else text
            text += f".{step}" if type(step) is str and _NAME.fullmatch(step) else f"[{constant(step)}]"
        is_filtered = type(step) is Select or step == INNER
    return text


def braces(source: str) -> str:
    return f"{{{{ {source} }}}}"


def verbatim(value: Any) -> Any:
    """Recorded data for a place where strings are templates."""
    text = as_text(value)
    return {"$exact": value} if "{{" in text or "{%" in text or '"$' in text else value
