"""Templates that keep types, in values, keys and paths. Only a fixture's own strings are ever compiled."""

import re
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from typing import Any

from . import jinja
from .data import MISSING, Path, Select, as_text, get, plain
from .jinja import TemplateError
from .sizes import Budget

Scope = Mapping[str, Any]
Render = Callable[[Scope], Any]

NAMES = frozenset({"request", "state", "connection", "peer", "device", "count", "now"})
_WHOLE = re.compile(r"\{\{((?:(?!\{\{|\{%).)*)\}\}", re.DOTALL)
_LOOKUP = re.compile(r"[a-zA-Z]\w*(?:\.[a-zA-Z0-9]\w*)*")
_KEYWORDS = {"true", "false", "none", "True", "False", "None"}
_CHUNK = r"(?:\{\{.*?\}\}|[^.\[\]{])"
_STEP = re.compile(rf"""\.?({_CHUNK}+)|\[(["'])(.*?)\2\]|\[([^=\]]+)=((?:{_CHUNK}|\.)*)\]|\[(-?\d+)\]""")


class Fixed:
    """A value with no template in it."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, scope: Scope) -> Any:
        return self.value


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def _may_double(reads: list[str]) -> bool:
    """Whether a value made of these may hold the same data twice. Fed back, it would double each time."""
    named = sum(read.partition(".")[0] not in NAMES for read in reads)
    overlap = any(f"{b}.".startswith(f"{a}.") for a, b in pairwise(sorted(reads)))
    return named > 1 or overlap


class Compiler:
    """Compiles one step's templates. `used` collects the variables that they read."""

    def __init__(self, names: Collection[str] = NAMES) -> None:
        self.names = names
        self.used: set[str] = set()
        self._reads: list[str] = []  # the dotted names, whose values are shared and not copied

    def value(self, value: Any) -> Render:
        """JSON data whose strings and keys may be templates. {$exact: x} is x as it stands."""
        start = len(self._reads)
        render = self._value(value)
        if type(value) is str or not _may_double(self._reads[start:]):
            return render

        def checked(scope: Scope) -> Any:
            Budget().spend(result := render(scope))
            return result

        return checked

    def _value(self, value: Any) -> Render:
        if type(value) is str:
            return self._string(value) if is_template(value) else Fixed(value)
        if type(value) is list:
            items = [self._value(item) for item in value]
            if all(type(item) is Fixed for item in items):
                return Fixed([item({}) for item in items])
            return lambda scope: [item(scope) for item in items]
        if type(value) is not dict:
            return Fixed(value)
        if value.keys() == {"$exact"}:
            return Fixed(value["$exact"])
        return self._mapping([(self.text(key), self._value(item)) for key, item in value.items()])

    @staticmethod
    def _mapping(pairs: list[tuple[Render, Render]]) -> Render:
        if any(type(key) is not Fixed for key, _ in pairs):
            return lambda scope: {key(scope): item(scope) for key, item in pairs}
        base = {key({}): item({}) if type(item) is Fixed else None for key, item in pairs}
        live = [(key({}), item) for key, item in pairs if type(item) is not Fixed]

        def render(scope: Scope) -> Any:
            result = base.copy()
            for key, item in live:
                result[key] = item(scope)
            return result

        return render if live else Fixed(base)

    def text(self, value: Any, markup: bool = False) -> Render:
        """A template whose result is text. In `markup`, what it inserts is escaped for XML and HTML."""
        if markup and type(value) is str and is_template(value):
            return self._text(value, markup)
        render = self.value(value)
        return Fixed(as_text(render({}))) if type(render) is Fixed else lambda scope: as_text(render(scope))

    def path(self, source: str) -> Render:
        """A path such as a.b[id=3].0. What a template inserts is one step, even if it has dots."""
        steps: list[Render] = []
        position = 0
        while position < len(source):
            found = _STEP.match(source, position)
            if not found:
                raise TemplateError(f"{source!r} is not a path: write it like status.lights[id=3].on")
            name, _, quoted, key, wanted, number = found.groups()
            if key is not None:
                steps.append(self._select(key, self.value(wanted)))
            elif name is not None:
                steps.append(self.text(name))
            else:
                steps.append(Fixed(quoted if number is None else int(number)))
            position = found.end()
        if all(type(step) is Fixed for step in steps):
            return Fixed(tuple(step({}) for step in steps))
        return lambda scope: tuple(step(scope) for step in steps)

    @staticmethod
    def _select(key: str, wanted: Render) -> Render:
        if type(wanted) is Fixed:
            return Fixed(Select(key, wanted.value))
        return lambda scope: Select(key, wanted(scope))

    def condition(self, source: str) -> Render:
        """An expression, with or without braces. What is undefined is falsy, and no error."""
        whole = _WHOLE.fullmatch(source.strip())
        return self._expression(whole[1] if whole else source, lenient=True)

    def _string(self, source: str) -> Render:
        whole = _WHOLE.fullmatch(source)
        return self._expression(whole[1].strip("-").strip()) if whole else self._text(source, markup=False)

    def _use(self, names: set[str]) -> tuple[str, ...]:
        if unknown := names.difference(self.names):
            seen = ", ".join(sorted(self.names))
            raise TemplateError(f"unknown name {min(unknown)!r}; a template here sees {seen}")
        self.used |= names
        return tuple(names)

    def _text(self, source: str, markup: bool) -> Render:
        names = self._use(jinja.variables(source, self.names))
        render = jinja.Text(source, markup).render
        return lambda scope: render({name: scope[name] for name in names})

    def _expression(self, source: str, lenient: bool = False) -> Render:
        shown = f"{{{{ {source.strip()} }}}}"
        if _LOOKUP.fullmatch(source) and source not in _KEYWORDS:
            root, *steps = source.split(".")
            self._use({root})
            self._reads.append(source)
            return _lookup(shown, root, tuple(steps), lenient)
        names = self._use(jinja.variables(shown, self.names))
        evaluate = jinja.Expression(source, shown, lenient).evaluate
        return lambda scope: evaluate({name: scope[name] for name in names})


def _lookup(shown: str, root: str, steps: Path, lenient: bool) -> Render:
    """The commonest template, a dotted name, needs no template engine."""
    field = None
    if root == "request":
        field, steps = steps[0] if steps else "", steps[1:]
    is_data = field in (None, "json")
    attribute = "document" if field == "json" else field

    def render(scope: Scope) -> Any:
        start = scope[root] if attribute is None else getattr(scope[root], attribute, MISSING)
        value = get(start, steps) if steps else start
        if type(value) is bytes and field != "body":
            return value.hex()  # a protocol's own field, as a device file writes it
        if value is not MISSING:
            return value if is_data else plain(value)
        if lenient:
            return None
        if start is MISSING:
            why = "the body is not JSON" if field == "json" else f"a request has no {field!r}"
        else:
            why = _dead_end(f"{root}.{field}" if field else root, start, steps)
        raise TemplateError(f"{shown}: {why}")

    return render


def _dead_end(place: str, value: Any, steps: Path) -> str:
    """Which of the `steps` from `value` leads nowhere, and what is there instead."""
    if (child := get(value, steps[:1])) is not MISSING:
        return _dead_end(f"{place}.{steps[0]}", child, steps[1:])
    has = f"it has {', '.join(value) or 'no keys'}" if isinstance(value, dict) else f"it is {as_text(value)}"
    return f"{place} has no {steps[0]!r}; {has:.200}"
