"""Applies an edit to a state that may have changed since the edit began, and changes nothing else."""

from difflib import SequenceMatcher
from typing import Any

from .._engine.data import MISSING, Path, encode, same, spell
from .._errors import UsageError


class Conflict(UsageError):
    """An edit can't be applied without undoing a change that the device has made."""

    def __init__(self, path: Path, what: str) -> None:
        super().__init__(f"the device has {what} {spell(path):.200} since this edit began; edit it anew")


def rebased(before: Any, after: Any, now: Any, path: Path = ()) -> Any:
    """`now`, with the changes from `before` to `after`. Where both changed one value, the edit wins."""
    if same(before, after):
        return now
    if after is MISSING or same(before, now):
        return after
    if before is MISSING and type(after) is type(now) is dict:  # both have added it
        before = {}
    if type(before) is not type(after) or type(before) not in (dict, list):
        return after
    if type(now) is not type(before):
        raise Conflict(path, "removed" if now is MISSING else "replaced")
    if type(now) is list:
        return _rebased_list(before, after, now, path)
    values = {
        key: rebased(before.get(key, MISSING), after.get(key, MISSING), now.get(key, MISSING), (*path, key))
        for key in now | after
    }
    return {key: value for key, value in values.items() if value is not MISSING}


def _rebased_list(before: list[Any], after: list[Any], now: list[Any], path: Path) -> list[Any]:
    edited, current = _positions(before, after), _positions(before, now)
    came_from, was_at = ({new: old for old, new in each.items()} for each in (edited, current))
    adds = len(came_from) < len(after)
    merged = {}  # by position in `before`
    for at, item in enumerate(before):
        if at in edited and at in current:
            merged[at] = rebased(item, after[edited[at]], now[current[at]], (*path, at))
        elif at in edited and not same(item, after[edited[at]]):
            raise Conflict((*path, at), "removed")
        elif at in current and adds and not same(item, now[current[at]]):  # what was added may be this item
            raise Conflict((*path, at), "changed")
    if not adds and _is_in_order(edited):
        items = [merged.get(was_at[at], MISSING) if at in was_at else item for at, item in enumerate(now)]
    elif _is_in_order(current):
        items = [
            merged.get(came_from[at], MISSING) if at in came_from else item for at, item in enumerate(after)
        ]
        items += [item for at, item in enumerate(now) if at not in was_at]
    else:
        raise Conflict(path, "reordered")
    return [item for item in items if item is not MISSING]


def _is_in_order(positions: dict[int, int]) -> bool:
    return sorted(positions, key=positions.__getitem__) == sorted(positions)


def _positions(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Where each item of `old` is in `new`, changed or not: by its id if all have one, or else by its place."""
    if (olds := _by_id(old)) and (news := _by_id(new)):
        return {at: news[id] for id, at in olds.items() if id in news}
    olds_text, news_text = ([encode(item, order="sorted") for item in each] for each in (old, new))
    known, found = set(olds_text), dict[int, int]()
    has_moved = any(a != b and b in known for a, b in zip(olds_text, news_text, strict=False))
    is_tuple = not any(type(item) is dict for item in old)  # such as a colour
    if len(old) == len(new) and (is_tuple or not has_moved):
        return {at: at for at in range(len(old))}
    for _, start, end, new_start, new_end in SequenceMatcher(None, olds_text, news_text, False).get_opcodes():
        if end - start == new_end - new_start:
            found.update(zip(range(start, end), range(new_start, new_end), strict=True))
    return found


def _by_id(items: list[Any]) -> dict[bytes, int]:
    found = {encode(item["id"]): at for at, item in enumerate(items) if type(item) is dict and "id" in item}
    return found if len(found) == len(items) else {}
