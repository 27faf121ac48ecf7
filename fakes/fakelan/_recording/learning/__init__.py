"""Learns a device's state from a recorded session, and never guesses.

1. `events` parses each call. `documents` finds the data that reads and pushes show, and `history` how it changed.
2. `model` explains those changes: by `ties` to values that were sent, by `creations`, or as the `effects` of a
   command. It tries the result on the session, and drops what that contradicts.
3. `groups`, `rules` and `pushes` write the model as a part of a device file.
4. The caller replays the session on that file. Whatever answers differently stays literal.
"""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from ..._engine.data import MISSING, encode
from . import notes
from .documents import Documents
from .events import Event, parse
from .groups import gather
from .messages import Files
from .model import Model, infer
from .pushes import watches
from .rules import Rules
from .session import Call, Lesson
from .trees import placed, verbatim

__all__ = ["Call", "Lesson", "learn"]

_TRIES = 4
_REQUEST_BYTES = 65536  # a larger one is an upload, and would be split into as many values
_INLINE_BYTES = 120


def learn(session: Sequence[Call], mismatches: Callable[[Lesson], Collection[Call]]) -> Lesson:
    """The state and the rules that explain a session.

    `mismatches` replays the session on a lesson, and gives the calls whose outputs were not as recorded. It was last
    called with the lesson that is returned, unless that has no rules.
    """
    session = [call for call in session if not call.is_literal and len(call.body) <= _REQUEST_BYTES]
    literal: set[Hashable] = set()
    may_watch = True
    for _ in range(_TRIES):
        events = parse(session)
        if not any(event.is_command for event in events):
            return Lesson()
        if not (model := infer(events, Documents(events, literal))):
            break
        lesson = _lesson(model, events, literal, may_watch)
        if not (wrong := set(mismatches(lesson))):
            return lesson
        if lesson.on_change and any(len(call.outputs) > 1 or call.audience for call in wrong):
            may_watch = False
        else:
            literal |= _entangled(model, events, wrong)
    commands = [event for event in events if event.is_command]
    return Lesson(notes=notes.not_learned(commands, set(), {e for e in commands if e.key in literal}))


def _lesson(model: Model, events: list[Event], literal: set[Hashable], may_watch: bool) -> Lesson:
    lesson, files = Lesson(), Files()
    lesson.on_change, watched = watches(model, events, files) if may_watch else ([], set())
    writer, taken = Rules(model, watched, files), []
    for group in gather(model, events, literal):
        for rule, own in writer.of(group):
            lesson.rules.append(rule)
            lesson.rule_of |= dict.fromkeys((event.call for event in own), rule)
            taken += own
    _add_state(lesson, model, files)
    idle = [
        e
        for e in events
        if e.is_command and model.finds_item(e) and (not model.writes.get(e) or e in model.refuted)
    ]
    lesson.notes = notes.learned(model, taken, lesson.on_change) + notes.not_learned(
        idle, model.refuted, {event for event in idle if event.key in literal}
    )
    return lesson


def _add_state(lesson: Lesson, model: Model, files: Files) -> None:
    """Add the state and the files to the lesson, less the files of rules that were tried and not kept."""
    written = encode([lesson.rules, lesson.on_change])
    used = {name.decode() for name in re.findall(rb'"(?:file|template)":"([^"]+)"', written)}
    first = model.first
    for twin in model.twins:
        first = placed(first, twin, MISSING)
    for name, value in first.items():
        if (
            value != {}
            or (name,) not in (twin[:1] for twin in model.twins)
            or f"state.{name}".encode() in written
        ):
            lesson.state[name] = stored = _stored(name, value, files)
            used.update([stored["file"]] if type(stored) is dict and "file" in stored else ())
    lesson.files = {name: data for name, data in files.added.items() if name in used}


def _stored(name: str, value: Any, files: Files) -> Any:
    if len(encode(value)) > _INLINE_BYTES or (type(value) is dict and "file" in value):
        return {"file": files.json(name, value)}
    return verbatim(value)


def _entangled(model: Model, events: list[Event], wrong: set[Call]) -> set[Hashable]:
    """The requests that write or show any document that these calls do."""

    def touched(event: Event) -> set[str]:
        paths = [path for shown in event.shown for path in model.mounts(shown).values()]
        return {path[0] for path in [*paths, *(each.target for each in model.writes.get(event, ()))]}

    names = {name for event in events if event.call in wrong for name in touched(event)}
    return {event.key for event in events if event.call in wrong or touched(event) & names}
