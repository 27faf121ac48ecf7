"""MiniJinja as fakelan sets it up: strict, on a budget, with our filters. It is imported on first use."""

import base64
import hashlib
import re
import threading
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from email.utils import format_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from .._errors import FakelanError, UsageError
from .._limits import TEMPLATE_FUEL
from .data import Merge, as_text, encode, plain
from .message import xml_leaves

if TYPE_CHECKING:
    import minijinja

_BUILTINS = {"range", "dict", "namespace"}
_MUTATION = re.compile(
    r"""[.'"](pop|popitem|clear|update|setdefault|append|extend|insert|remove|sort|reverse)['"\]\s]*\("""
)
_TEXT_AS_NUMBER = re.compile(r"(request\.(?:query|form|params|headers|xml)\.\w+)\s*(?:[<>]=?|[=!]=)\s*-?\d")
_COLLECTS = re.compile(r"(?<![\w\])])\[|\{|\b(?:dict|map)\(")
_REPEATS = re.compile(r"\]\s*\*|\*\s*\[")  # [0] * n takes no fuel, whatever n is
_SUBSCRIPT = re.compile(r"(?<=[\w\])])\[[^\[\]]*\]")
# Looks at each part of a value, which costs fuel and finds what is undefined. Giving it to Python does neither.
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
    wanted = {key: as_text(value) for key, value in fields.items()}
    matches = (i for i in items if all(key in i and as_text(i[key]) == text for key, text in wanted.items()))
    return next(matches, None)


def _as_bytes(value: Any) -> bytes:
    if value is None:
        raise UsageError("the value to encode is undefined or null")
    return value if isinstance(value, bytes) else as_text(value).encode()


def _date(when: float, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    moment = datetime.fromtimestamp(when, UTC)
    # The form of mail and web headers (RFC 9110, section 5.6.7) has English names in every locale.
    return format_datetime(moment, usegmt=True) if form == "header" else moment.strftime(form)


_FILTERS: dict[str, Callable[..., Any]] = {
    "find": _find,
    "merge": lambda base, patch: Merge().into(plain(base), (), plain(patch)),
    "omit": lambda mapping, *keys: {key: value for key, value in mapping.items() if key not in keys},
    "pick": lambda mapping, *keys: {key: mapping[key] for key in keys if key in mapping},
    "xml": xml_leaves,
    "base64": lambda value: base64.b64encode(_as_bytes(value)).decode(),
    "sha256": lambda value: hashlib.sha256(_as_bytes(value)).hexdigest(),
    "date": _date,
}


def _spell_as_json(value: Any) -> Any:
    return NotImplemented if isinstance(value, str) else as_text(value)


def _environment(
    undefined: Literal["strict", "chainable"], fuel: int | None = TEMPLATE_FUEL
) -> "minijinja.Environment":
    import minijinja

    return minijinja.Environment(
        filters=_FILTERS,
        undefined_behavior=undefined,
        debug=False,
        fuel=fuel,
        keep_trailing_newline=True,
        finalizer=_spell_as_json,
        auto_escape_callback=lambda name: name == "markup",
    )


class _Environments(threading.local):
    """An environment holds a lock while it calls back into Python, so threads must not share one."""

    @cached_property
    def strict(self) -> "minijinja.Environment":
        return _environment("strict")

    @cached_property
    def lenient(self) -> "minijinja.Environment":
        return _environment("chainable")

    @cached_property
    def unlimited(self) -> "minijinja.Environment":
        return _environment("strict", None)


_environments = _Environments()


def _failure(source: str, error: Exception, line: int | None = None) -> TemplateError:
    cause = re.sub(r" \(in [^()]*\)$", "", str(error).partition("\n")[0])
    line = line or getattr(error, "line", None) or 1
    return TemplateError(f"{(source.splitlines() or [''])[:line][-1].strip():.200}: {cause}")


def _refuse_traps(source: str) -> None:
    """What would load, and then go wrong later or in silence."""
    for tag in re.findall(r"\{[{%](.*?)[}%]\}", source, re.DOTALL):
        if found := _MUTATION.search(tag):
            raise TemplateError(f"a template can't call {found[1]}(): change state with set or merge")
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


def render(source: str, markup: bool, values: dict[str, Any]) -> str:
    try:
        return _environments.strict.render_str(source, "markup" if markup else "text", **values)
    except Exception as error:
        raise _failure(source, error) from None


class Expression:
    """Gives JSON data. What is undefined is an error or, if `lenient`, null. Errors quote `shown`."""

    def __init__(self, source: str, shown: str, lenient: bool) -> None:
        self._source, self._shown, self._lenient = source, shown, lenient
        self._collects = bool(_COLLECTS.search(source))
        self._repeats = self._collects and bool(_REPEATS.search(_SUBSCRIPT.sub("", source)))

    def evaluate(self, values: dict[str, Any]) -> Any:
        try:
            if self._lenient:
                return plain(_environments.lenient.eval_expr(self._source, **values))
            if self._repeats:
                self._visit(_environments.strict, values)
            result = plain(_environments.strict.eval_expr(self._source, **values))
            if not self._repeats and (result is None or (self._collects and b"null" in encode(result))):
                self._visit(_environments.unlimited, values)
            return result
        except Exception as error:
            raise _failure(self._shown, error, line=1) from None

    def _visit(self, environment: "minijinja.Environment", values: dict[str, Any]) -> None:
        if "undefined" in environment.render_str(_VISIT.replace("VALUE", self._source), **values):
            raise UsageError("undefined value")
