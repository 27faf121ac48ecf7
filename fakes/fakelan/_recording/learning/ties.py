"""Ties a value that a command sends to the places where later reads and pushes show it, every time."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, Select
from .events import Event
from .history import NEVER, History
from .trees import absolute, is_under, leaves, relative
from .words import NUMBER, are_related, is_id, is_telling, name_of, normal
from .writes import Conversion, Copy, conversions


class Clue(NamedTuple):
    """A place came to show what an earlier command sent. `is_change` is false for its first sight."""

    event: Event
    source: Path
    target: Path
    shown: Any
    is_change: bool


@dataclass(eq=False)
class _Tie:
    """A copy that a kind of command may make. `values` are those that it alone explains."""

    command: Hashable
    copy: Copy
    affinity: int
    values: set[str] = field(default_factory=set)
    has_change: bool = False
    is_telling: bool = False


def find_clues(history: History, skipped: set[Event]) -> list[list[Clue]]:
    """The commands that sent each value that showed up."""
    senders: dict[str, deque[tuple[Event, Path]]] = defaultdict(lambda: deque(maxlen=8))
    commands, found = deque(history.commands), []
    for change in history.changes:
        while commands and commands[0].time <= change.time:
            event = commands.popleft()
            for source, value in event.request.arguments() if event not in skipped else ():
                if source != event.id_path and not _selects(source):
                    senders[normal(value)].append((event, source))
        if senders and change.new is not MISSING:
            for path, value in leaves(change.new, change.path):
                clues = [
                    Clue(event, source, path, value, change.since != NEVER)
                    for event, source in senders.get(normal(value), ())
                    if event.time > change.since
                    and (change.since != NEVER or not _is_other_item(path, event))
                    and not (len(path) > 1 and _is_own_id(path))
                ]
                found += [clues] if clues else []
    return found


def _selects(source: Path) -> bool:
    """An id says where to write. One with a longer name, such as sceneId, may be what is written."""
    return any(type(step) is str and step.lower() in ("id", "ids", "instanceid") for step in source[-2:])


def _is_other_item(path: Path, event: Event) -> bool:
    """An item that is first seen after a command may have had the value all along, or have been made later."""
    return Select in map(type, path) and not (event.item and is_under(path, event.item))


def _is_own_id(path: Path) -> bool:
    return type(path[-2]) is Select and path[-2].key == path[-1]


class Ties:
    """The copies that the session supports.

    `of` has each command's copies. `refuted` has the commands whose value came back only some of the time.
    `is_barred` says that a place may not be tied.
    """

    def __init__(self, history: History, clues: list[list[Clue]], is_barred: Callable[[Path], bool]) -> None:
        self._history, self._is_barred = history, is_barred
        self._open = {clue.event.request.route(clue.source) for group in clues for clue in group}
        self._command_of = {event: self._command(event) for event in history.commands}
        self._uses: dict[tuple[Hashable, Path], list[Event]] = defaultdict(list)
        for event, command in self._command_of.items():
            for source, _ in event.request.arguments():
                self._uses[command, source].append(event)
        self._tried: dict[Hashable, _Tie | None] = {}
        self._doubted: set[tuple[Hashable, Path]] = set()
        for group in clues:
            self._weigh(group)
        by_source: dict[tuple[Hashable, Path], list[_Tie]] = defaultdict(list)
        for tie in self._tried.values():
            if tie and tie.values:
                by_source[tie.command, tie.copy.source].append(tie)
        copies = {key: [each.copy for each in _believable(ties)] for key, ties in by_source.items()}
        self._add_siblings(copies)
        self.refuted = {event for key in self._doubted if not copies.get(key) for event in self._uses[key]}
        self.of: dict[Event, list[Copy]] = defaultdict(list)
        for key, own in copies.items():
            for event in self._uses[key] if own else ():
                self.of[event] += own

    def _command(self, event: Event) -> Hashable:
        """A key that is equal for the commands that write the same places: all that may select one is the same."""
        request = event.request
        selectors = [
            (path, None if path == event.id_path else value)
            for path, value in request.values.items()
            if path == event.id_path
            or (
                (type(value) is str or (type(value) is int and any(map(is_id, path[-2:]))))
                and request.route(path) not in self._open
                and not (
                    path[0] in ("query", "form") and NUMBER.fullmatch(str(value)) and not is_id(path[-1])
                )
            )
        ]
        return request.section, frozenset(selectors)

    def _weigh(self, clues: list[Clue]) -> None:
        """The value counts for the one tie that explains it best."""
        rivals = {tie: clue for clue in clues if (tie := self._tie(clue))}
        best = max((tie.affinity for tie in rivals), default=0)
        winners = [tie for tie in rivals if tie.affinity == best]
        if len(winners) == 1 or (best and len({rivals[tie].event for tie in winners}) == len(winners)):
            tie = max(winners, key=lambda each: rivals[each].event.time)
            tie.values.add(normal(rivals[tie].shown))
            tie.has_change |= rivals[tie].is_change
            tie.is_telling |= is_telling(rivals[tie].shown)

    def _tie(self, clue: Clue) -> _Tie | None:
        event, source = clue.event, clue.source
        command, target = self._command_of[event], relative(clue.target, event.item)
        key = command, source, target
        if key not in self._tried:
            options = conversions(event.request.values[source], clue.shown)
            copy = next((c for each in options if (c := self._verified(command, source, target, each))), None)
            affinity = _affinity(event, source, target)
            self._tried[key] = _Tie(command, copy, affinity) if copy else None
            if not copy and affinity and clue.is_change:
                self._doubted.add((command, source))
        return self._tried[key]

    def _verified(self, command: Hashable, source: Path, target: Path, conversion: Conversion) -> Copy | None:
        is_confirmed = False
        for event in self._uses[command, source]:
            value, place = conversion(event.request.values[source]), absolute(target, event.item)
            outcome = self._history.outcome(event, place, value)
            if value is MISSING or outcome is False or self._is_barred(place):
                return None
            is_confirmed |= bool(outcome)
        return Copy(target, source, conversion) if is_confirmed else None

    def _add_siblings(self, copies: dict[tuple[Hashable, Path], list[Copy]]) -> None:
        """A field that was sent with the value that it had is written too, if one beside it is, by its name."""
        parents = {
            (command, source[:-1]): copy.target[:-1]
            for (command, source), own in copies.items()
            for copy in own
            if copy.target[-1] == source[-1] and len(copy.target) > 1
        }
        for (command, source), events in self._uses.items():
            parent = parents.get((command, source[:-1]))
            if parent and not copies.get((command, source)) and not _selects(source):
                target, event = (*parent, source[-1]), events[0]
                _, shown = self._history.seen_after(absolute(target, event.item), event.time)
                options = conversions(event.request.values[source], shown)
                found = [c for each in options if (c := self._verified(command, source, target, each))]
                copies[command, source] = found[:1]


def _affinity(event: Event, source: Path, target: Path) -> int:
    """How much the names say that these are one value."""
    size = min(len(source), len(target))
    ending = next((n for n in range(size) if source[~n] != target[~n] or type(source[~n]) is int), size)
    return 2 * ending + are_related(event.request.name_of(source), name_of(target)) + (ending > 0)


def _believable(ties: list[_Tie]) -> Iterator[_Tie]:
    """The ties of one source that chance does not explain."""
    best = max((tie.has_change, tie.affinity) for tie in ties)
    rivals = defaultdict(list)
    for tie in ties:
        rivals[tie.copy.target[0], tie.has_change, tie.affinity].append(tie)
    for tie in ties:
        is_long = any(len(value) > 5 and not NUMBER.fullmatch(value) for value in tie.values)
        is_best = (tie.has_change, tie.affinity) == best
        if (len(tie.values) > 1 and (tie.is_telling or tie.affinity or not best[1])) or is_long:
            yield tie
        elif tie.has_change:
            is_elsewhere = all(each.copy.target[0] != tie.copy.target[0] for each in ties if each.affinity)
            if (tie.is_telling and (tie.affinity or is_elsewhere)) or (tie.affinity and is_best):
                yield tie
        elif tie.is_telling and not tie.affinity and len(rivals[tie.copy.target[0], False, 0]) == 1:
            if any(
                each.has_change and name_of(each.copy.target) == name_of(tie.copy.target) for each in ties
            ):
                yield tie
        elif tie.affinity and len(rivals[tie.copy.target[0], False, tie.affinity]) == 1:
            is_alone = sum((each.has_change, each.affinity) == best for each in ties) == 1
            if is_alone if is_best else tie.is_telling:
                yield tie
