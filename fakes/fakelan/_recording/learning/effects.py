"""Explains the changes that no sent value does: each is the effect of one kind of command, or moves by itself."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from ..._engine.data import MISSING, Path, Select
from ..redaction.names import words_of
from .events import Event
from .history import NEVER, Change, History
from .trees import absolute, common_start, is_under, relative, top_of
from .words import STEPPING, SWITCH_WORDS, are_related, is_clock, is_telling, name_of
from .writes import Add, Copy, Create, Effect, Flip, Set, Write

_RELATIVES = 50


def shape(event: Event, writes: list[Write]) -> Hashable:
    """A key that is equal for the requests that one rule answers."""
    return event.request.key(*opened(writes), event.id_path or ()) if writes or event.id_path else event.key


def opened(writes: list[Write]) -> dict[Path, Copy]:
    """The values of a request that are written, by their paths."""
    copies = [each for write in writes for each in (write.copies if isinstance(write, Create) else [write])]
    return {each.source: each for each in copies if isinstance(each, Copy)}


class Effects:
    """The search for effects. It adds to `writes`, which has each command's copies, and to `moving`."""

    def __init__(self, history: History, writes: dict[Event, list[Write]], moving: set[Path]) -> None:
        self._history, self._writes = history, writes
        self._shape_of = {event: shape(event, writes[event]) for event in history.commands}
        self._uses: dict[Hashable, list[Event]] = defaultdict(list)
        for event, key in self._shape_of.items():
            self._uses[key].append(event)
        self._tied = {absolute(w.target, event.item) for event, own in writes.items() for w in own}
        self._counts: dict[tuple[Hashable, Effect], int] = {}
        found: list[tuple[Hashable, Effect]] = []
        for change in history.changes:
            if change.since == NEVER or top_of(change.path, moving):
                continue
            window = history.between(change.since, change.time, 1000)
            if not any(self._writes_to(event, change.path) for event in reversed(window)):
                if cause := self._cause(change, window):
                    self._give(*cause)
                    found.append(cause)
                else:
                    moving.add(moving_part(change.path))
        self._share(found)
        for event, own in writes.items():
            own[:] = [each for each in own if not top_of(absolute(each.target, event.item), moving)]

    def _writes_to(self, event: Event, path: Path) -> bool:
        for write in self._writes[event]:
            target = absolute(write.target, event.item)
            if target == path or (is_under(target, path) and isinstance(write, Copy)):
                return True
        return False

    def _give(self, key: Hashable, effect: Effect) -> None:
        for event in self._uses[key]:
            self._writes[event].append(effect)

    def _cause(self, change: Change, window: list[Event]) -> tuple[Hashable, Effect] | None:
        """The one kind of command in the window that has this effect every time."""
        if is_clock(change.path[-1]) or (type(change.path[-1]) is Select and change.old is MISSING):
            return None
        suspects = []
        for key, event in {self._shape_of[each]: each for each in window[-16:]}.items():
            if effect := next(
                (e for e in self._options(event, change) if self._fits(event, e, change)), None
            ):
                suspects.append((self._nearness(event, change), key, effect))
        suspects.sort(key=lambda each: each[0])
        if len(suspects) == 1 or (suspects and suspects[-1][0] > suspects[-2][0]):
            return suspects[-1][1:]
        return None

    @staticmethod
    def _options(event: Event, change: Change) -> Iterator[Effect]:
        target, old, new = relative(change.path, event.item), change.old, change.new
        pairs: list[tuple[Any, Any]] = [(True, False) if type(new) is bool else (1, 0), *SWITCH_WORDS]
        if "toggle" not in _said(event):
            yield Set(target, new)
        yield from (Flip(target, pair) for pair in pairs if old in pair and new in pair)
        if type(old) is int and type(new) is int:
            yield Add(target, new - old)
        yield Set(target, new)

    def _fits(self, event: Event, effect: Effect, change: Change) -> bool:
        count = self._confirmations(self._shape_of[event], effect)
        if count != 1:
            return count > 1
        if not isinstance(effect, Set):
            return isinstance(effect, Flip) and "toggle" in _said(event)
        is_measure = is_telling(change.new) and re.search(r"\d", str(change.new))
        if type(change.new) is int and not STEPPING.isdisjoint(_said(event)):
            return False
        if not is_measure or change.old is MISSING or change.old is None:
            return True
        # Seen once, a new number may as well be a reading, or follow from a value that was sent.
        return not opened(self._writes[event]) and (
            change.path in self._tied
            or bool(event.request.holding(change.new))
            or are_related(" ".join(_said(event)), name_of(change.path))
        )

    def _confirmations(self, key: Hashable, effect: Effect) -> int:
        """How often the effect was seen, or -1 if it once failed to come."""
        if (key, effect) not in self._counts:
            count, values = 0, set()
            for event in self._uses[key]:
                outcome = self._outcome(event, effect)
                if outcome is False:
                    count = -1
                    break
                count += bool(outcome)
                values.add(event.key)
            is_derived = (
                isinstance(effect, Set) and len(values) == 1 and opened(self._writes[self._uses[key][0]])
            )
            self._counts[key, effect] = min(count, 1) if is_derived else count
        return self._counts[key, effect]

    def _outcome(self, event: Event, effect: Effect) -> bool | None:
        place, old = absolute(effect.target, event.item), MISSING
        if not isinstance(effect, Set):
            since, old = self._history.seen_before(place, event.time)
            others = self._history.between(since, event.time - 1)
            if "toggle" in _said(event):  # which is sure enough to need no read just before it
                others = [each for each in others if each.key == event.key or self._writes_to(each, place)]
            if since == NEVER or others:
                return None
        return self._history.outcome(event, place, effect.after(old))

    def _always_ends_so(self, key: Hashable, effect: Effect) -> bool:
        """Whether a constant was seen straight after this kind of command, and nothing else ever was."""
        if not isinstance(effect, Set) or self._confirmations(key, effect) < 1:
            return False
        sights = (
            (e, self._history.seen_after(absolute(effect.target, e.item), e.time)[0]) for e in self._uses[key]
        )
        return any(time != NEVER and not self._history.between(event.time, time, 1) for event, time in sights)

    def _nearness(self, event: Event, change: Change) -> tuple[bool, int, int]:
        """A push that follows a command tells of that command. Otherwise what it writes and says counts."""
        path = change.path
        is_pushed = event.time == change.time and any(
            each.mounts for each in event.shown if not each.is_answer
        )
        targets = [absolute(each.target, event.item) for each in self._writes[event]] + [event.item or ()]
        said = " ".join([*_said(event), *(str(each[-1]) for each in opened(self._writes[event]))])
        return (
            is_pushed,
            max(len(common_start([each, path])) for each in targets),
            sum(are_related(said, word) for word in words_of(name_of(path))),
        )

    def _share(self, found: list[tuple[Hashable, Effect]]) -> None:
        """Gives an effect also to related commands that happened to find nothing to change."""
        sources = {key: set(opened(self._writes[events[0]])) for key, events in self._uses.items()}
        targets = {
            key: {each.target for each in self._writes[events[0]]} for key, events in self._uses.items()
        }
        families: dict[Hashable, list[Hashable]] = defaultdict(list)
        writers: dict[Path, list[Hashable]] = defaultdict(list)
        for key, events in self._uses.items():
            families[family(events[0], sources[key])].append(key)
            for target in targets[key]:
                writers[target].append(key)
        has_effects = {key for key, _ in found}
        for key, effect in found:
            event, rest = self._uses[key][0], targets[key] - {effect.target}
            relatives = families[family(event, sources[key])][:_RELATIVES] if sources[key] else []
            causes = sources[key].difference(
                *(sources[k] for k in relatives if self._confirmations(k, effect) < 0)
            )
            # Those that send the same cause, those that change the mode too, and those that write the same.
            sure = [other for other in relatives if causes and causes <= sources[other]]
            likely = [other for other in relatives if other in has_effects]
            likely += (
                [other for other in writers[min(rest, key=repr)][:_RELATIVES] if targets[other] == rest]
                if rest
                else []
            )
            for other in sure + [k for k in likely if self._always_ends_so(k, effect)]:
                if all(each.target != effect.target for each in self._writes[self._uses[other][0]]):
                    self._give(other, effect)


def family(event: Event, sources: set[Path]) -> Hashable:
    """A key that is equal for the requests that differ only in which of these values they send."""
    return event.request.key(event.id_path or (), dropped=sources)


def moving_part(path: Path) -> Path:
    """An item that comes or goes by itself makes its whole list a reading."""
    return path[:-1] if type(path[-1]) is Select else path


def _said(event: Event) -> set[str]:
    return event.request.says() | event.request.words_of_arguments()
