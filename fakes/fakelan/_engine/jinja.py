"""MiniJinja as fakelan sets it up: strict, on a budget, with our filters. It is imported on first use."""

import base64
import hashlib
import html
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from .._errors import FakelanError, UsageError
from .._limits import TEMPLATE_FUEL
from . import rewrite, sizes
from .data import Merge, as_text, decode, encode, key_in, plain
from .parts import xml_leaves

if TYPE_CHECKING:
    import minijinja

_BUILTINS = {"range", "dict", "namespace"}
_MUTATION = re.compile(
    r"""[.'"](pop|popitem|clear|update|setdefault|append|extend|insert|remove|sort|reverse)['"\]\s]*\("""
)
_TEXT_AS_NUMBER = re.compile(r"(request\.(?:query|form|params|headers|xml)\.\w+)\s*(?:[<>]=?|[=!]=)\s*-?\d")
_COLLECTS = re.compile(r"(?<![\w\])])\[|\{|\b(?:dict|map)\(")
_PADDING = re.compile(
    r"""['"](center|ljust|rjust|zfill|expandtabs)['"]\s*\]\s*\("""
)  # its width is unchecked
# Looks at each part of a value, to find what is undefined. Python is given null for that.
_VISIT = """
    {% for part in [(VALUE)] recursive %}
        {% if part is undefined %}undefined
        {% elif part is mapping %}{{ loop(part | items) }}
        {% elif part is iterable and part is not string %}{{ loop(part) }}
        {% endif %}
    {% endfor %}
"""


class TemplateError(FakelanError):
    """A template could not be compiled or rendered."""


def _find(items: list[Any], **fields: Any) -> Any:
    wanted = [(key, value, as_text(value)) for key, value in fields.items()]
    for item in items:
        for key, value, text in wanted:
            if key not in item or not (
                as_text(own := item[key]) == text or (type(own) is float and own == value)
            ):
                break
        else:
            return item
    return None


def _omit(mapping: dict[str, Any], *keys: Any) -> dict[str, Any]:
    gone = [key_in(mapping, key) for key in keys]
    return {key: value for key, value in mapping.items() if key not in gone}


def _pick(mapping: dict[str, Any], *keys: Any) -> dict[str, Any]:
    return {key: mapping[key] for key in (key_in(mapping, key) for key in keys) if key in mapping}


def _as_bytes(value: Any) -> bytes:
    if value is None:
        raise UsageError("the value to encode is undefined or null")
    return value if isinstance(value, bytes) else as_text(value).encode()


def _date(when: float, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    moment = datetime.fromtimestamp(when, UTC)
    # The form of mail and web headers (RFC 9110, section 5.6.7) has English names in every locale.
    from email.utils import format_datetime

    return format_datetime(moment, usegmt=True) if form == "header" else moment.strftime(form)


def _xml_text(value: Any) -> Any:
    """Escapes only what the text of an element must, so a URL keeps its slashes."""
    from minijinja import safe

    return safe(html.escape(as_text(value), quote=False))


_FILTERS: dict[str, Callable[..., Any]] = {
    "find": _find,
    "merge": lambda base, patch: Merge().into(plain(base), (), plain(patch)),
    "omit": _omit,
    "pick": _pick,
    "json": decode,
    "xml": xml_leaves,
    "xml_text": _xml_text,
    "base64": lambda value: base64.b64encode(_as_bytes(value)).decode(),
    "sha256": lambda value: hashlib.sha256(_as_bytes(value)).hexdigest(),
    "date": _date,
}


class _Keys(Mapping[Any, Any]):
    """A mapping in which `in` also finds a number that is a key as text."""

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        self._mapping = mapping

    def __getitem__(self, key: Any) -> Any:
        return self._mapping[key_in(self._mapping, key)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping)

    def __len__(self) -> int:
        return len(self._mapping)


def _with_floats(value: Any, twin: Any) -> Any:
    """`value`, with each whole number a float again if it is one in `twin`, which came as JSON."""
    if type(value) is int:
        return twin if type(twin) is float and abs(value) < 2**63 else value
    if type(value) in (list, tuple) and type(twin) is list:
        return [*map(_with_floats, value, twin)]
    if type(value) is dict and type(twin) is dict:
        return {key: _with_floats(item, twin.get(as_text(key))) for key, item in value.items()}
    return value


def _exact(value: Any, as_json: str) -> Any:
    return _with_floats(value, decode(str.__str__(as_json))) if ".0" in as_json or "e+" in as_json else value


# What `rewrite` calls.
_GLOBALS: dict[str, Callable[..., Any]] = {
    "fakelan_exact": _exact,
    "fakelan_format": sizes.check_format,
    "fakelan_hold": lambda *values: _environments.budget.spend(values),
    "fakelan_key": lambda key, container: key_in(container, key),
    "fakelan_keys": _Keys,
    "fakelan_map": sizes.check_map,
    "fakelan_repeat": sizes.check_product,
    "fakelan_tojson": sizes.check_padding,
    "fakelan_width": sizes.check_width,
}


def _spell_as_json(value: Any) -> Any:
    """A whole number is left to MiniJinja, which alone knows whether it is a float."""
    return NotImplemented if isinstance(value, str) or type(value) is int else as_text(value)


def _environment(
    undefined: Literal["strict", "chainable"], fuel: int | None = TEMPLATE_FUEL
) -> "minijinja.Environment":
    import minijinja

    return minijinja.Environment(
        filters=_FILTERS,
        globals=_GLOBALS,
        undefined_behavior=undefined,
        debug=False,
        fuel=fuel,
        keep_trailing_newline=True,
        finalizer=_spell_as_json,
        auto_escape_callback=lambda name: name == "markup",
    )


class _Environments(threading.local):
    """An environment holds a lock while it calls back into Python, so threads must not share one."""

    budget: sizes.Budget  # of the rendering that is under way

    @cached_property
    def strict(self) -> "minijinja.Environment":
        return _environment("strict")

    @cached_property
    def lenient(self) -> "minijinja.Environment":
        return _environment("chainable")

    @cached_property
    def unlimited(self) -> "minijinja.Environment":
        """For a second look at a result whose size has been checked."""
        return _environment("chainable", None)


_environments: _Environments = _Environments()


def _failure(source: str, error: Exception, line: int | None = None) -> TemplateError:
    cause = re.sub(r" \(in [^()]*\)$", "", str(error).partition("\n")[0])
    line = line or getattr(error, "line", None) or 1
    return TemplateError(f"{(source.splitlines() or [''])[:line][-1].strip():.200}: {cause}")


def _refuse_traps(source: str) -> None:
    """What would load, and then go wrong later or in silence."""
    for tag in re.findall(r"\{[{%](.*?)[}%]\}", source, re.DOTALL):
        if found := _MUTATION.search(tag):
            raise TemplateError(f"a template can't call {found[1]}(): change state with set or merge")
        if found := _PADDING.search(tag):
            raise TemplateError(f"write this call as .{found[1]}(...)")
        if found := _TEXT_AS_NUMBER.search(tag):
            raise TemplateError(f"{found[1]} is text: to compare it with a number, add | int")
        for name in re.findall(r"\|\s*([a-zA-Z_]\w*)", re.sub(r"'[^']*'|\"[^\"]*\"", "", tag)):
            if not _environments.strict.eval_expr("name is filter", name=name):
                raise TemplateError(f"unknown filter {name!r}")


def variables(source: str, known: Collection[str]) -> set[str]:
    """The names that a template reads. Raises if it is not sound."""
    _refuse_traps(source)
    try:
        _environments.strict.add_template("check", source)
        names = _environments.strict.undeclared_variables_in_str(source) - _BUILTINS
    except RuntimeError as error:
        raise _failure(source, error) from None
    if ":" in source:  # MiniJinja overlooks the variables of what is sliced
        names |= set(re.findall(r"(?<![.\w])\w+", source)).intersection(known)
    return names


class Text:
    """Gives text. In `markup`, what it inserts is escaped."""

    def __init__(self, source: str, markup: bool) -> None:
        self._source, self._name = source, "markup" if markup else "text"

    @cached_property
    def _rewritten(self) -> str:
        return rewrite.template(self._source)

    def render(self, values: dict[str, Any]) -> str:
        _environments.budget = sizes.Budget()
        try:
            return _environments.strict.render_str(self._rewritten, self._name, **values)
        except Exception as error:
            raise _failure(self._source, error) from None


class Expression:
    """Gives JSON data. What is undefined is an error or, in a condition, null. Errors quote `shown`."""

    def __init__(self, source: str, shown: str, is_condition: bool) -> None:
        self._source, self._shown, self._is_condition = source, shown, is_condition
        self._collects = bool(_COLLECTS.search(source))

    @cached_property
    def _rewritten(self) -> str:
        return rewrite.expression(self._source)

    def evaluate(self, values: dict[str, Any]) -> Any:
        environment = _environments.lenient if self._is_condition else _environments.strict
        try:
            result = environment.eval_expr(self._rewritten, **values)
            sizes.Budget().spend(result)
            result = plain(result)
            return result if self._is_condition else self._look_again(result, values)
        except Exception as error:
            raise _failure(self._shown, error, line=1) from None

    def _look_again(self, result: Any, values: dict[str, Any]) -> Any:
        """On the way to Python, undefined became null, and a whole float an integer."""
        environment = _environments.unlimited
        has_null = result is None or (self._collects and b"null" in encode(result))
        if has_null and "undefined" in environment.render_str(
            _VISIT.replace("VALUE", self._rewritten), **values
        ):
            raise UsageError("undefined value")
        if type(result) not in (int, list, dict):
            return result
        return _exact(result, environment.eval_expr(f"({self._rewritten})|tojson", **values))
