"""Conditions on a message. The same objects give the verdict and explain a miss."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from .data import MISSING, Path, as_text, get, spell
from .message import Message, Reading
from .template import Render, Scope

# The attribute of a message behind each word of the format, where they differ.
_ATTRIBUTES = {"json": "document", "bytes": "body", "endpoint": "_endpoint"}
# Fields whose values are text, and whose repeated values have no order.
TEXT_FIELDS = {"method", "path", "query", "headers", "form", "xml", "text"}
LIVE_FIELDS = {"state", "connection", "peer"}
_TRUE, _FALSE = object(), object()


def is_own_field(field: str) -> bool:
    """Whether this word of a `when` names a field that only some protocols' messages have."""
    return field not in LIVE_FIELDS and not hasattr(Message, _ATTRIBUTES.get(field, field))


@lru_cache(maxsize=1024)
def _reader(key: Path) -> Callable[[Any], Any]:
    """Reads the value that `key` names from a message or, for state and connection, from a scope."""
    field, steps = str(key[0]), key[1:]
    name = _ATTRIBUTES.get(field, field)
    whole: Callable[[Any], Any] = itemgetter(field) if field in LIVE_FIELDS else attrgetter(name)
    if is_own_field(field):
        whole = methodcaller("get", name, MISSING)
    return (lambda subject: get(whole(subject), steps)) if steps else whole


def freeze(value: Any, field: str) -> Hashable:
    """A hashable form, equal for values that match. True is not 1."""
    kind = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return _TRUE if value else _FALSE
    if kind is list:
        return tuple(sorted(value) if field in TEXT_FIELDS else [freeze(item, field) for item in value])
    if isinstance(value, dict):
        return frozenset([(key, freeze(item, field)) for key, item in value.items()])
    return value  # type: ignore[no-any-return]


def show(value: Any, field: str = "") -> str:
    if value is MISSING or (value is None and field in TEXT_FIELDS):
        return "nothing"
    if isinstance(value, bytes):
        text = value[:100].hex(" ") or "no bytes"
    elif field in ("method", "path", "protocol", "endpoint"):
        text = str(value) if str(value).isprintable() else ascii(value)
    else:
        text = as_text([value])[1:-1]
    return text if len(text) <= 200 else f"{text[:200]}..."


class Condition:
    """One thing that must hold. Those on state and connection take a scope, and the rest a message."""

    __slots__ = ("expected", "key", "read")

    def __init__(self, key: Path, expected: Any) -> None:
        self.key = key
        self.expected = expected
        self.read = _reader(key)

    def holds(self, subject: Any) -> bool:
        return self.accepts(self.read(subject))

    def accepts(self, value: Any) -> bool:
        raise NotImplementedError

    def wanted(self) -> str:
        return show(self.expected, self.key[0])

    def difference(self, subject: Any) -> tuple[str, str, str]:
        """The field, what was expected and what was there."""
        return spell(self.key), self.wanted(), show(self.read(subject), self.key[0])

    def captures(self, message: Message) -> Mapping[str, str]:
        return {}


class Equal(Condition):
    """A value that must be equal. Rules are indexed by these."""

    __slots__ = ("frozen",)

    def __init__(self, key: Path, expected: Any) -> None:
        self.key = key
        self.expected = expected
        self.read = _reader(key)
        self.frozen = expected if type(expected) is str else freeze(expected, key[0])

    def holds(self, subject: Any) -> bool:
        value = self.read(subject)
        return value == self.frozen if type(value) is str else value is self.frozen or self.accepts(value)

    def accepts(self, value: Any) -> bool:
        return freeze(value, self.key[0]) == self.frozen


class Check(Condition):
    """A test on the value, with `expected` saying in words what passes."""

    __slots__ = ("test",)

    def __init__(self, key: Path, expected: str, test: Callable[[Any], object]) -> None:
        super().__init__(key, expected)
        self.test = test

    def accepts(self, value: Any) -> bool:
        return bool(self.test(value))

    def wanted(self) -> str:
        return str(self.expected)


class Regex(Condition):
    """A pattern that is found anywhere in the value. Named groups are captured. `expected` is as it was written."""

    __slots__ = ("pattern",)

    def __init__(self, key: Path, expected: str, pattern: re.Pattern[Any]) -> None:
        super().__init__(key, expected)
        self.pattern = pattern

    def _search(self, value: Any) -> re.Match[Any] | None:
        if value is MISSING or value is None:
            return None
        if isinstance(self.pattern.pattern, bytes):
            return self.pattern.search(value if isinstance(value, bytes) else as_text(value).encode())
        return self.pattern.search(value.hex() if isinstance(value, bytes) else as_text(value))

    def accepts(self, value: Any) -> bool:
        return self._search(value) is not None

    def wanted(self) -> str:
        return str(self.expected)

    def captures(self, message: Message) -> Mapping[str, str]:
        found = self._search(self.read(message)) if self.pattern.groupindex else None
        return found.groupdict() if found else {}


class If(Condition):
    """A template expression."""

    __slots__ = ("render",)

    def __init__(self, source: str, render: Render) -> None:
        super().__init__(("if",), source)
        self.render = render

    def holds(self, subject: Scope) -> bool:
        return bool(self.render(subject))

    def difference(self, subject: Any) -> tuple[str, str, str]:
        return "if", self.expected, "false"


_NOT_FIXED = {*LIVE_FIELDS, "if"}
_NONE: list[Condition] = []


class Matcher:
    """All the conditions of a `when`. `fixed` ones read only the message, and `live` ones also the state."""

    __slots__ = ("capturing", "fixed", "live")

    def __init__(self, found: list[Condition]) -> None:
        self.fixed, self.live, self.capturing = found, _NONE, False
        for condition in found:
            if condition.key[0] in _NOT_FIXED:
                self.fixed = [each for each in self.fixed if each is not condition]
                self.live = [*self.live, condition]
            if type(condition) is Regex and condition.pattern.groupindex:
                self.capturing = True

    def fits(self, message: Message) -> bool:
        return all(condition.holds(message) for condition in self.fixed)

    def allows(self, scope: Scope) -> bool:
        return all(condition.holds(scope) for condition in self.live)

    def with_captures(self, message: Reading) -> Reading:
        if not self.capturing:
            return message
        params = {name: text for each in self.fixed for name, text in each.captures(message).items()}
        return message._capturing(params)

    def failures(self, message: Reading, scope: Scope) -> list[tuple[Condition, Any]]:
        """The conditions that do not hold, each with what it was tested on."""
        failed: list[tuple[Condition, Any]]
        failed = [(c, message) for c in self.fixed if c.key[0] != "segments" and not c.holds(message)]
        if self.live:
            scope = {**scope, "request": self.with_captures(message)}
            # An expression may rely on the other conditions, so it is tried only when they hold.
            failed += [(c, scope) for c in self.live if not (failed and type(c) is If) and not c.holds(scope)]
        return failed
