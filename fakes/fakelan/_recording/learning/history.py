"""What the state was seen to be at each moment of the session, and how it changed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, Select, get
from .documents import Sighting
from .events import Event
from .trees import children, differences, placed

_REACH = 200  # sightings to look through for one that has a value
_UNSEEN: Any = object()
NEVER = -1


class Change(NamedTuple):
    """A new value at a place in the state.

    `since` is when the old value was last seen, or NEVER if this is the first sight of the place.
    """

    path: Path
    old: Any
    new: Any
    since: int
    time: int


@dataclass(eq=False)
class Arrival:
    """An item that came into a list. `value` has the first value that was seen of each of its fields."""

    path: Path
    value: Any
    since: int
    time: int


class History:
    """The sightings of a session, and the changes between them.

    `first` has each document as it was first seen, with the items that nothing shows to have come later.
    """

    def __init__(self, events: list[Event], sightings: list[Sighting]) -> None:
        self.sightings = sightings
        self.commands = [event for event in events if event.is_command]
        self.changes: list[Change] = []
        self.arrivals: list[Arrival] = []
        self.first: dict[str, Any] = {}
        self._command_times = [event.time for event in self.commands]
        self._by_path: dict[Path, list[Sighting]] = defaultdict(list)
        self._times: dict[Path, list[int]] = defaultdict(list)
        self._latest: dict[Path, Arrival] = {}
        self._known: dict[str, Any] = {}
        for sighting in sightings:
            for path, old, new in surprises(self._known, sighting):
                self._note(path, old, new, sighting.time)
            self._by_path[sighting.path].append(sighting)
            self._times[sighting.path].append(sighting.time)

    def _note(self, path: Path, old: Any, new: Any, time: int) -> None:
        if len(path) > 1 and path[0] not in self._known:  # an item is seen before its list
            self._known[path[0]] = self.first[path[0]] = [] if type(path[1]) is Select else {}
        since, _ = self.seen_before(path, time + 1)
        size = next((n + 1 for n, step in enumerate(path[:-1]) if type(step) is Select), 0)
        arrival = self._latest.get(path[:size])
        since = NEVER if old is MISSING and arrival and since < arrival.time else since
        self.changes.append(Change(path, old, new, since, time))
        _write(self._known, path, new)
        if old is not MISSING:
            return
        if since == NEVER and arrival:
            arrival.value = placed({"": arrival.value}, ("", *path[size:]), new)[""]
        if since == NEVER:
            _write(self.first, path, new)
        for item, value in () if size else _items(new, path):
            self._latest[item] = Arrival(item, value, since, time)
            self.arrivals.append(self._latest[item])

    def between(self, since: int, time: int, most: int = 16) -> list[Event]:
        """The last commands after `since`, up to the one at `time`."""
        end = bisect_right(self._command_times, time)
        return self.commands[max(bisect_right(self._command_times, since), end - most) : end]

    def seen_after(self, path: Path, time: int) -> tuple[int, Any]:
        """The time and value of the first sight of a place at or after this time, or NEVER."""
        return self._nearest(path, time, 1)

    def seen_before(self, path: Path, time: int) -> tuple[int, Any]:
        return self._nearest(path, time, -1)

    def _nearest(self, path: Path, time: int, direction: int) -> tuple[int, Any]:
        """The nearest sight in one direction. Of two equally near, the one that shows more counts."""
        best = NEVER, MISSING
        for size in range(len(path), 0, -1):
            if not (sightings := self._by_path.get(top := path[:size])):
                continue
            start = bisect_left(self._times[top], time) - (direction < 0)
            for number in range(start, max(-1, min(len(sightings), start + direction * _REACH)), direction):
                sighting = sightings[number]
                if best[0] != NEVER and (sighting.time - best[0]) * direction > 0:
                    break
                if (value := _value(sighting, path[size:])) is not _UNSEEN:
                    best = sighting.time, value
                    break
        return best

    def outcome(self, event: Event, path: Path, expected: Any) -> bool | None:
        """Whether the next sight of a place, after a command, has this value. None if that tells nothing."""
        time, value = self.seen_after(path, event.time)
        if time == NEVER:
            return None
        if value == expected and (type(value) is bool) == (type(expected) is bool):
            return True
        return None if self.between(event.time, time, 1) else False


def surprises(state: dict[str, Any], sighting: Sighting) -> list[tuple[Path, Any, Any]]:
    """Where a sighting differs from a state."""
    if (held := get(state, sighting.path)) == sighting.value:
        return []
    size = len(sighting.path)
    found = differences(held, sighting.value, sighting.path)
    return [each for each in found if each[2] is not MISSING or _value(sighting, each[0][size:]) is MISSING]


def _value(sighting: Sighting, inner: Path) -> Any:
    if (value := get(sighting.value, inner)) is not MISSING or not inner:
        return value
    parent = get(sighting.value, inner[:-1])
    if type(inner[-1]) is Select:
        return MISSING if type(parent) is list and sighting.expected is not None else _UNSEEN
    return MISSING if type(parent) is dict and get(sighting.expected, inner) is not MISSING else _UNSEEN


def _write(state: dict[str, Any], path: Path, value: Any) -> None:
    """Write into the state. Its top changes in place, since there may be thousands of documents."""
    state.update(placed({path[0]: state[path[0]]} if path[0] in state else {}, path, value))


def _items(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if type(path[-1]) is Select:
        yield path, value
        return
    for step, child in (children(value, path) or {}).items():
        if type(child) in (dict, list):
            yield from _items(child, (*path, step))
