"""Tells the user what was learned, what was not, and what to record to teach it. It names places, never values."""

from collections import defaultdict
from collections.abc import Iterable

from ..._engine.data import Path, Select
from ..rules.interaction import Spec
from .effects import opened
from .events import Event
from .groups import own_writes
from .model import Model
from .writes import Create, Write

_MOST = 8
_TEACH = "To teach it, record a read, then the command with a new value, then the same read"
_REFUTED = (
    "the value that was sent did not come back every time."
    " Record values that the device keeps, and let each settle before the next read"
)
UNLIKE = "the learned rule did not replay the recording exactly"


def learned(model: Model, taken: list[Event], on_change: list[Spec]) -> list[str]:
    readers: dict[str, dict[str, None]] = defaultdict(dict)
    changes: dict[str, dict[str, None]] = defaultdict(dict)
    fixed: dict[str, dict[str, None]] = defaultdict(dict)
    for event in {(each.key, model.finds_item(each)): each for each in taken if not each.is_refused}.values():
        name, writes = _name(event), own_writes(model, event)
        for shown in event.shown if event.is_read else ():
            for path in model.mounts(shown).values():
                readers[path[0]][name] = None
        changes[name].update(dict.fromkeys(map(_change, writes)))
        if sent := opened(writes):
            others = (p for p, v in event.request.arguments() if p not in sent and type(v) in (int, float))
            fixed[name].update(dict.fromkeys(_place(p[1:]) for p in others if p != event.id_path))
    lines = [f"learned the state {name}, shown by {_few(own)}" for name, own in readers.items()]
    lines += [
        f"learned that {name} {_few(own).replace(', changes ', ', ')}" for name, own in changes.items() if own
    ]
    lines += [f"learned that a change of {each['of']} is pushed to {_audience(each)}" for each in on_change]
    if moving := sorted({_place(path) for path in model.moving if path[0] in model.first}):
        lines.append(f"kept in recorded order, since no command explains them: {_few(moving)}")
    lines += [
        f"{name} takes only the recorded {_few(own)}: no read showed it change"
        for name, own in fixed.items()
        if own
    ]
    return _capped(lines)


def not_learned(commands: list[Event], refuted: set[Event], unlike: set[Event]) -> list[str]:
    """The lines for the commands that write nothing, or only what they did when they were recorded."""
    causes: dict[str, dict[str, None]] = defaultdict(dict)
    for event in {each.key: each for each in commands}.values():
        if event.call.actions:
            continue  # it subscribes, and that is kept
        if event in unlike:
            cause = UNLIKE
        elif event in refuted:
            cause = _REFUTED
        else:
            cause = f"no read or push showed a change that only it explains. {_TEACH}"
        causes[cause][_name(event)] = None
    return [f"did not learn {_few(names)}: {cause}" for cause, names in causes.items()]


def _audience(step: Spec) -> str:
    to: str = step["push"]["to"]
    return "the address that the client gave" if "{{" in to else to


def _name(event: Event) -> str:
    name = str(event.request)
    if event.id_path and event.id_path[0] == "path":
        return name.replace(f"/{event.request.values[event.id_path]}", "/{id}", 1)
    return name


def _change(write: Write) -> str:
    if type(write.target[-1]) is Select:
        is_new = isinstance(write, Create)
        return f"{'adds to' if is_new else 'removes from'} {_place(write.target[:-1])}"
    return f"changes {_place(write.target)}"


def _place(path: Path) -> str:
    return ".".join("*" if type(step) is Select else str(step) for step in path)


def _few(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_MOST]) + (f" and {len(listed) - _MOST} more" if len(listed) > _MOST else "")


def _capped(lines: list[str]) -> list[str]:
    return lines if len(lines) <= 40 else [*lines[:40], f"and {len(lines) - 40} more lines like these"]
