"""Finds the one template that gives each of the recorded values of a message."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, delta, get
from ..redaction.names import words_of
from ..rules.builder import without_last_repeats
from ..rules.interaction import Spec
from .events import Event
from .model import Model, State
from .trees import (
    absolute,
    braces,
    constant,
    expression,
    id_key,
    id_of,
    is_record,
    is_under,
    items_by_id,
    spelled,
    verbatim,
)
from .words import are_related, identifier, is_telling, normal
from .writes import conversions

_RESERVED = ("request", "state", "connection", "peer", "device", "count", "now", "change", "item", "id")
_EARLIER = frozenset(("was", "prev", "previous", "old"))


class Case(NamedTuple):
    """One use of a step, which is the `number`th. `state` is as the message shows it."""

    number: int
    event: Event
    state: State
    item: Path | None


@dataclass
class Scope:
    """What the templates of one step may read, and the names that they need.

    `reads` has the expressions for the request's values, and `subject` that for the item's id. `written` are the
    places that the step writes, and `watched` is the place whose change sets it off. `echoed` collects the
    request's values that are used.
    """

    model: Model
    reads: dict[Path, str] = field(default_factory=dict)
    subject: str = ""
    written: list[Path] = field(default_factory=list)
    watched: Path | None = None
    lets: Spec = field(default_factory=dict)
    readings: Spec = field(default_factory=dict)
    echoed: set[Path] = field(default_factory=set)
    is_in_order: bool = False  # a whole mapping or list could only be played back

    def place(self, path: Path) -> str:
        return expression("state", self.model.twins.get(path, path), self.subject)

    def name(self, wanted: Any) -> str:
        stem = identifier(str(wanted))
        stem = stem if stem[:1].isalpha() else "value"
        taken = {*_RESERVED, *self.lets, *self.readings, *self.model.first}
        names = (stem, f"recorded_{stem}", *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
        return next(each for each in names if each not in taken)

    def reading(self, wanted: Any, cases: list[Case], values: list[Any]) -> str:
        """A name for values that keep their recorded order or, if they count the uses, an expression."""
        starts = {
            int(v) - c.number
            for c, v in zip(cases, values, strict=True)
            if re.fullmatch(r"0|[1-9][0-9]{0,8}", str(v))
        }
        if (
            len(starts) == 1 < len(set(map(str, values))) == len(values)
            and type(values[0]) is str
            and all(map(str.isdigit, map(str, values)))
        ):
            start = starts.pop() - 1
            return f"(count {'-' if start < 0 else '+'} {abs(start)}) | string" if start else "count | string"
        column: list[Any] = []
        for case, value in zip(cases, values, strict=True):
            column += [value] * (case.number + 1 - len(column))
        name = self.name(wanted)
        self.readings[name] = without_last_repeats(column)
        return name


class Template:
    """The search for one message's template.

    `sets` collects what must be written into the result, by path, as a reply's `set` does.
    """

    def __init__(self, scope: Scope, cases: list[Case], mounts: dict[Path, Path]) -> None:
        self._scope, self._cases, self._mounts = scope, cases, mounts
        self.sets: Spec = {}
        self.is_constant = True

    def of(self, values: list[Any], at: Path = (), place: Path | None = None) -> Any:
        """The template for the values at `at` in the messages, which show the state at `place` if there is one."""
        place = self._mounts.get(at, place)
        first = values[0]
        if place and (source := self._from_state(values, at, place)):
            self.is_constant = False
            return braces(source)
        if (
            type(first) is dict
            and first
            and all(type(v) is dict and v.keys() == first.keys() for v in values)
        ):
            return {key: self._child(values, at, key, place and (*place, key)) for key in first}
        is_list = type(first) is list and all(type(v) is list and len(v) == len(first) for v in values)
        if (
            is_list
            and first
            and (is_record(first) or len(at) < 2 or any(is_under(m, at) for m in self._mounts))
        ):
            steps = list(items_by_id(first) or range(len(first)))
            return [self._child(values, at, n, place and (*place, step)) for n, step in enumerate(steps)]
        return self.single(values, at)

    def _child(self, values: list[Any], at: Path, step: Any, place: Path | None) -> Any:
        return self.of([value[step] for value in values], (*at, step), place)

    def single(self, values: list[Any], at: Path) -> Any:
        first, name = values[0], next((step for step in reversed(at) if type(step) is str), "value")
        varies = any(value != first for value in values)
        source = self._echo(values, at, name, varies) or self._from_write(values, name, varies)
        if not source and (text := self.with_id(values)):
            self.is_constant = False
            return text
        if not source and not varies:
            return verbatim(first)
        self.is_constant = False
        self._scope.is_in_order |= not source and type(first) in (dict, list)
        return braces(source or self._scope.reading(name, self._cases, values))

    def _held(self, place: Path) -> list[Any]:
        return [get(case.state, absolute(place, case.item)) for case in self._cases]

    def _from_state(self, values: list[Any], at: Path, place: Path) -> str | None:
        scope, held = self._scope, self._held(place)
        source: str | None = scope.place(place)
        if held != values:
            source = self._changed(values, held, at, place) or self._selected(values, held, at, place)
        for twin in scope.model.twins if source else ():
            rest = twin[len(place) :]
            if rest and is_under(twin, place) and all(get(value, rest) is not MISSING for value in values):
                self.sets[spelled((*at, *rest))] = braces(scope.place(twin))
        return source

    def _changed(self, values: list[Any], held: list[Any], at: Path, place: Path) -> str | None:
        """The expression for a push that holds only what changed, beside some keys that it always has."""
        model = self._scope.model
        if place != self._scope.watched or any(type(each) is not dict for each in [*values, *held]):
            return None
        moments = [(case.event.time, absolute(place, case.item)) for case in self._cases]
        deltas = [
            delta(get(model.before[time], path), get(model.after[time], path)) for time, path in moments
        ]
        own = [key for key in values[0] if key not in held[0] and all(key in value for value in values)]
        shown = [{key: each for key, each in value.items() if key not in own} for value in values]
        rows = list(zip(shown, held, deltas, strict=True))
        fixed = list(dict.fromkeys(key for value, _, changed in rows for key in value if key not in changed))
        is_steady = all(each.keys() == shown[0].keys() for each in shown) and fixed and not id_key(shown[0])
        if is_steady or any(key in changed for key in fixed for changed in deltas):
            return None
        picked = f"{self._scope.place(place)} | pick({_listed(fixed)}"
        if all(value == _picked(state, fixed) | changed for value, state, changed in rows):
            source = f"{picked}) | merge(change.delta)" if fixed else "change.delta"
        elif all(value == _picked(state, [*fixed, *changed]) for value, state, changed in rows):
            source = f"{picked}{', ' * bool(fixed)}*(change.delta | list))"
        else:
            return None
        self.sets |= {spelled((*at, key)): self._child(values, at, key, None) for key in own}
        return source

    def _selected(self, values: list[Any], held: list[Any], at: Path, place: Path) -> str | None:
        """The expression for a message that has some keys of a mapping, or of each item of a list."""
        rows, source = list(zip(values, held, strict=True)), self._scope.place(place)
        if all(
            type(value) is list and type(state) is list and len(value) == len(state) for value, state in rows
        ):
            items = [pair for value, state in rows for pair in zip(value, state, strict=True)]
            keys = list(dict.fromkeys(key for value, _ in items if type(value) is dict for key in value))
            is_picked = keys and all(
                type(state) is dict and value == _picked(state, keys) for value, state in items
            )
            return f"{source} | map('pick', {_listed(keys)}) | list" if is_picked else None
        if any(type(value) is not dict or type(state) is not dict for value, state in rows):
            return None
        shown = list(dict.fromkeys(key for value in values for key in value))
        own = [key for key in shown if any(key in v and v[key] != s.get(key, MISSING) for v, s in rows)]
        hidden = list(dict.fromkeys(key for value, state in rows for key in state if key not in value))
        if (
            2 * len(own) >= len(shown)
            or set(hidden) & set(shown)
            or any(k not in v for k in own for v in values)
        ):
            return None
        for key in own:
            self.sets[spelled((*at, key))] = self._child(values, at, key, (*place, key))
        kept = [key for key in shown if key not in own]
        if not hidden:
            return source
        return (
            f"{source} | omit({_listed(hidden)})"
            if len(hidden) < len(kept)
            else f"{source} | pick({_listed(kept)})"
        )

    def _echo(self, values: list[Any], at: Path, name: str, varies: bool) -> str | None:
        """A value of the request, or the id of the item that it made."""
        scope, event = self._scope, self._cases[0].event
        for path, source, sent in self._sent():
            is_named = path[-1] == name or (
                path == event.id_path and words_of(name)[-1:] in (("id",), ("rid",))
            )
            if path in event.request.loose:
                is_sure = path[1:] == at or (type(values[0]) is str and len(values[0]) > 3)
            else:
                is_sure = is_named or is_telling(values[0]) or are_related(str(path[-1]), name)
            for conversion in conversions(sent[0], values[0]) if varies or is_sure else ():
                if all(conversion(one) == value for one, value in zip(sent, values, strict=True)):
                    scope.echoed.add(path)
                    return conversion.applied(source)
        return None

    def _sent(self) -> Iterator[tuple[Path, str, list[Any]]]:
        requests = [case.event.request for case in self._cases]
        for path, source in self._scope.reads.items():
            if path in requests[0].values or path in requests[0].loose:
                yield path, source, [r.values.get(path, r.loose.get(path, MISSING)) for r in requests]
        if self._scope.subject and all(case.item and not case.event.id_path for case in self._cases):
            yield ("id",), self._scope.subject, [id_of(case.item or ()).value for case in self._cases]

    def _from_write(self, values: list[Any], name: str, varies: bool) -> str | None:
        """What a written place holds, or held."""
        scope, model = self._scope, self._scope.model
        is_earlier = not _EARLIER.isdisjoint(words_of(name))
        for place in scope.written:
            is_related = are_related(name, str(place[-1]))
            for states in (model.before, model.after) if is_earlier else (model.after, model.before):
                is_sure = is_related and is_earlier == (states is model.before)
                held = (get(states[c.event.time], absolute(place, c.item)) for c in self._cases)
                if (varies or is_sure) and all(map(_is_same, held, values)):
                    if states is model.after:
                        return scope.place(place)
                    scope.lets[own := scope.name(name if is_earlier else f"old_{name}")] = braces(
                        scope.place(place)
                    )
                    return own
        return None

    def with_id(self, values: list[Any]) -> str | None:
        """Text around the item's id, such as a link to it."""
        ids = [normal(id_of(case.item).value) for case in self._cases if case.item]
        if not self._scope.subject or len(ids) < len(values) or any(type(each) is not str for each in values):
            return None
        if not all(map(str.__contains__, values, ids)):
            return None
        texts = {
            re.sub((r"(?<!\w)" if len(own) > 3 else "(?<=/)") + re.escape(own) + r"(?![\w.])", "\0", value)
            for own, value in zip(ids, values, strict=True)
        }
        if len(texts) > 1 or "\0" not in (text := texts.pop()):
            return None
        return text.replace("\0", braces(self._scope.subject))


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other) and type(one) is type(other)


def _picked(mapping: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    return {key: mapping[key] for key in keys if key in mapping}


def _listed(keys: list[str]) -> str:
    return ", ".join(map(constant, keys))
