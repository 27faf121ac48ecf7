"""Writes the rule for a group of events."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

from ..._engine.data import MISSING, Path, get
from ..rules.builder import without_last_repeats
from ..rules.interaction import Spec
from .conditions import Conditions
from .events import Event, Shown
from .groups import Group, own_writes
from .messages import Files, message, signature
from .model import Model
from .readings import readings
from .session import is_address
from .templates import Case, Scope, Template
from .trees import braces, constant, expression, leaves, placed, spelled, verbatim
from .writes import Add, Copy, Create, Flip, Write


class Rules:
    """The writer of a model's rules. `watched` are the outputs that `on_change` sends."""

    def __init__(self, model: Model, watched: set[Shown], files: Files) -> None:
        self._model, self._watched, self._files = model, watched, files

    def of(self, group: Group) -> list[tuple[Spec, list[Event]]]:
        """The group's rule or, if its parts can't share one, theirs. A greeting that can't be one step has none."""
        conditions, events = Conditions(group, self._model), group.events
        scope = self._scope(group, conditions)
        step = self._shared_step(group, conditions, scope)
        is_loose = step is None or scope.is_in_order or bool(scope.echoed & group.optional)
        if group.parts and is_loose:
            return [each for part in group.parts for each in self.of(part)]
        if step is None and group.example.request.is_greeting:
            return []
        columns = readings(self._model, events)
        if step is None:
            steps = without_last_repeats([self._lone_step(group, conditions, event) for event in events])
            step = {"sequence": steps} if len(steps) > 1 else steps[0]
        else:
            columns = scope.readings | columns
        rule = {} if group.example.request.is_greeting else {"when": conditions.when()}
        return [(rule | ({"readings": columns} if columns else {}) | step, events)]

    def _outputs(self, event: Event) -> list[Shown]:
        return [each for each in event.shown if each not in self._watched]

    def _scope(self, group: Group, conditions: Conditions) -> Scope:
        written = [each.target for each in group.writes if not isinstance(each, Create)]
        return Scope(self._model, conditions.reads, conditions.subject if group.example.item else "", written)

    def _shared_step(self, group: Group, conditions: Conditions, scope: Scope) -> Spec | None:
        """One step for all the events, if they differ only in values and in who was listening."""
        model, events = self._model, group.events
        signed: list[list[tuple[Hashable, Shown]]] = [
            [(signature(model, each, event.item), each) for each in self._outputs(event)] for event in events
        ]
        fullest = max(signed, key=len)
        columns: list[list[tuple[int, Shown]]] = [[] for _ in fullest]
        for number, (event, own) in enumerate(zip(events, signed, strict=True)):
            due = [
                n for n, (_, each) in enumerate(fullest) if len(own) == len(fullest) or _is_due(each, event)
            ]
            if [key for key, _ in own] != [fullest[n][0] for n in due]:
                return None
            if (
                bool(own_writes(model, event)) != bool(group.writes)
                or event.call.actions != events[0].call.actions
            ):
                return None
            for n, (_, shown) in zip(due, own, strict=True):
                columns[n].append((number, shown))
        return self._step(group, conditions, scope, events, columns)

    def _lone_step(self, group: Group, conditions: Conditions, event: Event) -> Spec:
        own = group if own_writes(self._model, event) else Group([event], [])
        columns = [[(0, shown)] for shown in self._outputs(event)]
        scope = self._scope(own, conditions)
        scope.subject = scope.subject if event.item else ""
        return self._step(own, conditions, scope, [event], columns)

    def _step(
        self,
        group: Group,
        conditions: Conditions,
        scope: Scope,
        events: list[Event],
        columns: list[list[tuple[int, Shown]]],
    ) -> Spec:
        writes = self._writes(group, conditions, scope, events)
        messages: dict[str, list[Spec]] = {"reply": [], "push": []}
        for column in columns:
            shown = [each for _, each in column]
            cases = [Case(n, events[n], self._model.seen.get(each, {}), events[n].item) for n, each in column]
            key = "push" if shown[0].output.to else "reply"
            title = f"{events[0].request.title() or 'greeting'} {key}"
            messages[key].append(message(scope, cases, shown, self._files, title))
        step = ({"let": scope.lets} if scope.lets else {}) | writes
        for key, value in events[0].call.actions.items():
            step[key] = step[key] | value if key in step else value
        return step | {
            k: own[0] if len(own) == 1 else own for k, own in messages.items() if own and own != [{}]
        }

    def _writes(self, group: Group, conditions: Conditions, scope: Scope, events: list[Event]) -> Spec:
        step: Spec = {"merge": {}, "lists": {}, "set": {}, "delete": []}
        is_merged = group.mirror and len(group.samples) > 1
        if group.mirror and is_merged:
            sent, held = group.mirror
            omitted = ", ".join(map(constant, conditions.omitted()))
            source = expression("request", sent) + (f" | omit({omitted})" if omitted else "")
            step["merge"][spelled(held, scope.subject)] = braces(source)
        for write in group.writes:
            if isinstance(write, Create):
                *where, (key, _) = write.target
                item = self._item(write, conditions, scope, events)
                if key:
                    step["merge"][spelled(tuple(where))], step["lists"][where[-1]] = [item], key
                else:
                    step["set"][spelled(write.target, scope.subject)] = item
            elif (value := _value(write, conditions, scope)) is MISSING:
                step["delete"].append(spelled(write.target, scope.subject))
            elif not (is_merged and isinstance(write, Copy)):
                step["set"][spelled(write.target, scope.subject)] = value
        step["delete"] = step["delete"][0] if len(step["delete"]) == 1 else step["delete"]
        return {key: value for key, value in step.items() if value}

    def _item(self, create: Create, conditions: Conditions, scope: Scope, events: list[Event]) -> Any:
        """A new item has the values that were sent, and otherwise those that the recorded ones had."""
        items = [self._model.creators[event].value for event in events]
        cases = [Case(number, event, {}, event.item) for number, event in enumerate(events)]
        sent = {c.target: braces(c.conversion.applied(conditions.reads[c.source])) for c in create.copies}
        key = create.target[-1].key
        scope.lets["id"] = sent.get((key,)) or self._new_id(create.target[:-1], key, cases, scope)
        sent[key,] = braces("id")
        template, root = Template(scope, cases, {}), {"": items[0]}
        for path, first in leaves(items[0], ()):
            values = [first if (value := get(item, path)) is MISSING else value for item in items]
            root = placed(root, ("", *path), sent.get(path) or template.single(values, path))
        return root[""]

    def _new_id(self, where: Path, key: str, cases: list[Case], scope: Scope) -> str:
        """One more than the highest or the last, if it always was. Otherwise the recorded ids, and then new ones."""
        ids = [(case.item or ())[-1].value for case in cases]
        if all(type(each) is int for each in ids):
            lists = (get(self._model.before[case.event.time], where) for case in cases)
            highest = [
                max((item[key] for item in items if type(item[key]) is int), default=0) for items in lists
            ]
            newest = f"{expression('state', where)} | map(attribute={constant(key)}) | max | default(0)"
            if ids == [each + 1 for each in highest]:
                return braces(f"({newest}) + 1")
            if all(b == a + 1 for a, b in pairwise(ids)):
                return braces(f"{ids[0] - 1} + count")
            fresh = f"[{newest}, {max(ids)}] | max + 1"
        else:
            fresh = f"(({constant(ids[0])} ~ count) | sha256)[:{max(8, len(str(ids[0])))}]"
            fresh = (
                f"{constant(ids[0][:24])} ~ {fresh.rpartition(':')[0]}:12]"
                if str(ids[0]).count("-") == 4
                else fresh
            )
        if len(cases) == 1:
            return braces(f"{constant(ids[0])} if count <= {cases[0].number + 1} else {fresh}")
        return braces(f"{scope.reading('id', cases, ids)} if count <= {len(ids)} else {fresh}")


def _is_due(shown: Shown, event: Event) -> bool:
    """Whether an event would have had this output, since somebody was listening."""
    to = shown.output.to
    return to is None or to in event.call.audience or is_address(to)


def _value(write: Write, conditions: Conditions, scope: Scope) -> Any:
    assert not isinstance(write, Create)
    if isinstance(write, Copy):
        return braces(write.conversion.applied(conditions.reads[write.source]))
    place = scope.place(write.target)
    if isinstance(write, Add):
        return braces(f"{place} {'-' if write.amount < 0 else '+'} {abs(write.amount)}")
    if isinstance(write, Flip):
        yes, no = map(constant, write.pair)
        return braces(f"not {place}" if write.pair[0] is True else f"{no} if {place} == {yes} else {yes}")
    return write.value if write.value is MISSING else verbatim(write.value)
