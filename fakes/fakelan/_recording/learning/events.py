"""The session, parsed: each call with its request, and with the data that its outputs show."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ..._engine.data import MISSING, Path
from ..redaction.names import words_of
from .formats import Body, read_body
from .requests import Request
from .session import Call, CallOutput
from .words import COMMANDING, READING, SWITCHING, are_related, is_id, is_telling

_DONE = re.compile(r"(?i)ok|done|success|ack")


@dataclass(eq=False, slots=True)
class Shown:
    """An output. `mounts` gives, for each part of it that shows the state, the path in the state."""

    output: CallOutput
    body: Body
    mounts: dict[Path, Path] = field(default_factory=dict)

    @property
    def is_answer(self) -> bool:
        return self.output.to is None and not self.output.is_notice


@dataclass(eq=False, slots=True)
class Event:
    """A call. `time` is its position in the session, and `epoch` counts the commands so far, with itself.

    `item` is the item of a list that it names with the value at `id_path` or, with no such path, creates.
    """

    time: int
    epoch: int
    call: Call
    request: Request
    key: Hashable
    shown: list[Shown]
    is_read: bool
    is_refused: bool
    item: Path | None = None
    id_path: Path | None = None

    @property
    def is_command(self) -> bool:
        return not (self.is_read or self.is_refused)


def parse(session: Sequence[Call]) -> list[Event]:
    body_of = cache(read_body)
    known: dict[Hashable, Request] = {}
    requests, shown = [], []
    for call in session:
        same = call.section, call.body, repr(call.fields), call.when is None
        requests.append(known.get(same) or known.setdefault(same, Request(call)))
        shown.append([Shown(output, body_of(output.body)) for output in call.outputs])
    answers = [next((each.body.tree for each in own if each.is_answer), None) for own in shown]
    keys = {request: request.key() for request in known.values()}
    reads: dict[Hashable, bool] = {}
    events, epoch = [], 0
    for time, (call, request, answer) in enumerate(zip(session, requests, answers, strict=True)):
        key, is_refused = keys[request], call.is_refused or _is_error(answer)
        if key not in reads and not is_refused:
            reads[key] = request.is_greeting or _is_read(request, call.is_safe, answer)
        is_read = reads.get(key, call.is_safe)
        epoch += not (is_read or is_refused)
        events.append(Event(time, epoch, call, request, key, shown[time], is_read, is_refused))
    return events


def _is_read(request: Request, is_safe: bool, answer: Any) -> bool:
    """Firmware takes commands by any method, so its words and its answer count too. In doubt, it is a command."""
    said, title = request.says(), set(words_of(request.title()))
    if not COMMANDING.isdisjoint(said) or (not request.verb and title and title <= SWITCHING):
        return False
    if request.verb and (not READING.isdisjoint(said) or re.search(r"\Aget|\?\Z", request.verb)):
        return True
    arguments = [
        (path, value) for path, value in request.arguments() if not is_id(path[-1]) and value not in ({}, [])
    ]
    if any(path[0] != "path" for path, _ in arguments):
        return is_safe and not request.verb and (type(answer) is list or not READING.isdisjoint(title))
    fields = answer if type(answer) is dict else {}
    if any(
        are_related(key, request.title()) and is_telling(each) and request.holding(each)
        for key, each in fields.items()
    ):
        return False
    return not _is_acknowledgement(answer) if is_safe else not READING.isdisjoint(said)


def _is_acknowledgement(answer: Any) -> bool:
    if answer is MISSING or answer is None:
        return True
    pairs = answer.items() if type(answer) is dict and len(answer) < 3 else [("", answer)]
    return any(
        _DONE.fullmatch(key) or (type(value) is str and _DONE.fullmatch(value)) for key, value in pairs
    )


def _is_error(answer: Any) -> bool:
    if type(answer) is list and len(answer) == 1:
        answer = answer[0]
    if type(answer) is not dict or len(answer) > 5:
        return False
    error = answer.get("error")
    return type(error) is dict or answer.get("success") is False or (bool(error) and len(answer) == 1)
