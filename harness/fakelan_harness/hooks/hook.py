"""What hooks are written with, and which events each one gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fakelan

Event = dict[str, Any]


@dataclass(frozen=True)
class Hook:
    """The events that one method asked for with `@hook`."""

    event: str
    fields: dict[str, Any]


def hook(event: str, /, **fields: Any) -> Callable[[Any], Any]:
    """Make a plugin's method `(self, event, next)` a hook for the events that have these `fields`.

    A field is compared for equality, or searched with a compiled regular expression.
    """
    if not isinstance(event, str):
        raise fakelan.UsageError('a hook names its event, as in @hook("tool.call")')

    def mark(method: Any) -> Any:
        method.fakelan_hooks = (Hook(event, fields), *getattr(method, "fakelan_hooks", ()))
        return method

    return mark


def answer(value: Any) -> dict[str, Any]:
    """The answer of a hook or a stub that gives `value`."""
    return {"value": value}


def deny(reason: str) -> dict[str, Any]:
    """The answer of a hook or a stub that refuses."""
    return {"deny": reason}


def hooks_of(plugin: type) -> list[tuple[str, Hook]]:
    """Each hook with its method's name, in the order written, a base class's first."""
    members = {name: member for base in reversed(plugin.__mro__) for name, member in vars(base).items()}
    return [(name, hook) for name, member in members.items() for hook in getattr(member, "fakelan_hooks", ())]


def has_fields(event: Event, fields: Event) -> bool:
    """Whether `event` has each of `fields`: an equal value, or text in which a pattern is found."""
    return all(
        name in event
        and (
            isinstance(event[name], str) and wanted.search(event[name])
            if isinstance(wanted, re.Pattern)
            else event[name] == wanted
        )
        for name, wanted in fields.items()
    )
