"""Templates that keep types, in values, keys and paths. Only a fixture's own strings are ever compiled."""

import base64
import hashlib
import re
import threading
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from .._errors import FakelanError, UsageError
from .._limits import TEMPLATE_FUEL
from .data import MISSING, Merge, Path, Select, as_text, get, plain
from .message import xml_leaves

if TYPE_CHECKING:
    import minijinja

Scope = Mapping[str, Any]
Render = Callable[[Scope], Any]
_Undefined = Literal["strict", "chainable"]

NAMES = frozenset({"request", "state", "connection", "peer", "device", "count", "now"})
_BUILTINS = {"range", "dict", "namespace"}
_WHOLE = re.compile(r"\{\{((?:(?!\{\{|\{%).)*)\}\}", re.DOTALL)
_LOOKUP = re.compile(r"[a-zA-Z]\w*(?:\.[a-zA-Z0-9]\w*)*")
_KEYWORDS = {"true", "false", "none", "True", "False", "None"}
_MUTATION = re.compile(
    r"""[.'"](pop|popitem|clear|update|setdefault|append|extend|insert|remove|sort|reverse)['"\]\s]*\("""
)
_TEXT_AS_NUMBER = re.compile(r"(request\.(?:query|form|params|headers|xml)\.\w+)\s*(?:[<>]=?|[=!]=)\s*-?\d")
_CHUNK = r"(?:\{\{.*?\}\}|[^.\[\]{])"
_STEP = re.compile(rf"""\.?({_CHUNK}+)|\[(["'])(.*?)\2\]|\[([^=\]]+)=((?:{_CHUNK}|\.)*)\]|\[(-?\d+)\]""")


class TemplateError(FakelanError):
    """A template could not be compiled or rendered."""


class Fixed:
    """A value with no template in it."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, scope: Scope) -> Any:
        return self.value


def _find(items: list[Any], **fields: Any) -> Any:
    wanted = {key: as_text(value) for key, value in fields.items()}
    matches = (i for i in items if all(key in i and as_text(i[key]) == text for key, text in wanted.items()))
    return next(matches, None)


def _as_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else as_text(value).encode()


_FILTERS: dict[str, Callable[..., Any]] = {
    "find": _find,
    "merge": lambda base, patch: Merge().into(plain(base), (), plain(patch)),
    "omit": lambda mapping, *keys: {key: value for key, value in mapping.items() if key not in keys},
    "pick": lambda mapping, *keys: {key: mapping[key] for key in keys if key in mapping},
    "xml": xml_leaves,
    "base64": lambda value: base64.b64encode(_as_bytes(value)).decode(),
    "sha256": lambda value: hashlib.sha256(_as_bytes(value)).hexdigest(),
    "date": lambda when, form="%Y-%m-%dT%H:%M:%SZ": datetime.fromtimestamp(when, UTC).strftime(form),
}


def _spell_as_json(value: Any) -> Any:
    return NotImplemented if isinstance(value, str) else as_text(value)


# An environment holds a lock while it calls back into Python, so threads must not share one.
_local = threading.local()


def _environment(undefined: _Undefined = "strict") -> "minijinja.Environment":
    if not hasattr(_local, undefined):
        setattr(_local, undefined, _new_environment(undefined))
    return getattr(_local, undefined)  # type: ignore[no-any-return]


def _new_environment(undefined: _Undefined) -> "minijinja.Environment":
    import minijinja

    return minijinja.Environment(
        filters=_FILTERS,
        undefined_behavior=undefined,
        debug=False,
        fuel=TEMPLATE_FUEL,
        keep_trailing_newline=True,
        finalizer=_spell_as_json,
        auto_escape_callback=lambda name: name == "markup",
    )


def _refuse_traps(source: str) -> None:
    """What would load, and then go wrong later or in silence."""
    for tag in re.findall(r"\{[{%](.*?)[}%]\}", source, re.DOTALL):
        if found := _MUTATION.search(tag):
            raise TemplateError(f"a template can't call {found[1]}(): change state with set or merge")
        if found := _TEXT_AS_NUMBER.search(tag):
            raise TemplateError(f"{found[1]} is text: to compare it with a number, add | int")
        for name in re.findall(r"\|\s*([a-zA-Z_]\w*)", re.sub(r"'[^']*'|\"[^\"]*\"", "", tag)):
            if not _environment().eval_expr("name is filter", name=name):
                raise TemplateError(f"unknown filter {name!r}")


def _failure(source: str, error: Exception) -> TemplateError:
    cause = re.sub(r" \(in [^()]*\)$", "", str(error).partition("\n")[0])
    line = getattr(error, "line", None) or 1
    return TemplateError(f"{(source.splitlines() or [''])[:line][-1].strip():.200}: {cause}")


class Compiler:
    """Compiles one step's templates. `used` collects the variables that they read."""

    def __init__(self, names: Collection[str] = NAMES) -> None:
        self.names = names
        self.used: set[str] = set()

    def value(self, value: Any) -> Render:
        """JSON data whose strings and keys may be templates. {$exact: x} is x as it stands."""
        if type(value) is str:
            return self._string(value) if "{{" in value or "{%" in value else Fixed(value)
        if type(value) is list:
            items = [self.value(item) for item in value]
            if all(type(item) is Fixed for item in items):
                return Fixed([item({}) for item in items])
            return lambda scope: [item(scope) for item in items]
        if type(value) is not dict:
            return Fixed(value)
        if value.keys() == {"$exact"}:
            return Fixed(value["$exact"])
        return self._mapping([(self.text(key), self.value(item)) for key, item in value.items()])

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
        if markup and type(value) is str and ("{{" in value or "{%" in value):
            return self._text(value, "markup")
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
        return self._expression(whole[1].strip("-").strip()) if whole else self._text(source, "text")

    def _variables(self, source: str, names: set[str] | None = None) -> tuple[str, ...]:
        if names is None:
            _refuse_traps(source)
            try:
                _environment().add_template("check", source)
                names = _environment().undeclared_variables_in_str(source) - _BUILTINS
            except RuntimeError as error:
                raise _failure(source, error) from None
            if ":" in source:  # minijinja overlooks the variables of what is sliced
                names |= set(re.findall(r"(?<![.\w])\w+", source)).intersection(self.names)
        for name in names:
            if name not in self.names:
                raise TemplateError(
                    f"unknown name {name!r}; a template here sees {', '.join(sorted(self.names))}"
                )
        self.used |= names
        return tuple(names)

    def _text(self, source: str, kind: str) -> Render:
        names = self._variables(source)

        def render(scope: Scope) -> str:
            try:
                return _environment().render_str(source, kind, **{name: scope[name] for name in names})
            except Exception as error:
                raise _failure(source, error) from None

        return render

    def _expression(self, source: str, lenient: bool = False) -> Render:
        shown = f"{{{{ {source.strip()} }}}}"
        if _LOOKUP.fullmatch(source) and source not in _KEYWORDS:
            root, *steps = source.split(".")
            self._variables(shown, {root})
            return _lookup(shown, root, tuple(steps), lenient)
        names = self._variables(shown)

        def render(scope: Scope) -> Any:
            variables = {name: scope[name] for name in names}
            try:
                result = _environment("chainable" if lenient else "strict").eval_expr(source, **variables)
                if (
                    result is None
                    and not lenient
                    and _environment().eval_expr(f"({source}) is undefined", **variables)
                ):
                    raise UsageError("undefined value")
                return plain(result)
            except Exception as error:
                raise _failure(shown, error) from None

        return render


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
        if value is not MISSING:
            return value if is_data else plain(value)
        if lenient:
            return None
        if field == "json" and start is MISSING:
            raise TemplateError(f"{shown}: the body is not JSON")
        known = next((n for n in range(len(steps), -1, -1) if get(start, steps[:n]) is not MISSING), None)
        if known is None:
            raise TemplateError(f"{shown}: a request has no {field!r}")
        parent = get(start, steps[:known])
        has = (
            f"it has {', '.join(parent) or 'no keys'}"
            if isinstance(parent, dict)
            else f"it is {as_text(parent)}"
        )
        place = ".".join(filter(None, [root, field, *steps[:known]]))
        raise TemplateError(f"{shown}: {place} has no {steps[known]!r}; {has:.200}")

    return render
