"""Turns the values that an author expects, such as 5 or {$regex: x}, into conditions."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from .._engine.data import MISSING, Path, as_bytes, as_text, plain, spell
from .._engine.match import TEXT_FIELDS, Check, Condition, Equal, Regex, is_own_field, show
from .._errors import UsageError
from .operators import Test, compile_pattern

_TYPES = {"boolean": (bool,), "integer": (int,), "number": (int, float), "string": (str,), "list": (list,)}
# How a text field, such as a query's, spells them.
_SPELLINGS = {
    "boolean": "true|false",
    "integer": r"-?[0-9]+",
    "number": r"-?[0-9]+(\.[0-9]+)?",
    "string": "(?s).*",
}


def _as_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_texts(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return as_text(value[0]) if len(value) == 1 else [as_text(item) for item in value]
    return as_text(value)


def _equal(key: Path, value: Any) -> Equal:
    if key[0] == "bytes" or (isinstance(value, bytes) and len(key) == 1 and is_own_field(key[0])):
        return Equal(key, as_bytes(value))
    if type(value) is not str:
        value = plain(value)
    if type(value) is list and key[0] in ("method", "path", "text"):
        raise UsageError(f"{key[0]} takes one value; for several, use a regex")
    return Equal(key, _as_texts(value) if key[0] in TEXT_FIELDS else value)


def _operator(key: Path, name: str, value: Any) -> Condition:
    if name == "$exact":
        return _equal(key, value)
    if name == "$present" and isinstance(value, bool):
        return Check(key, "any value" if value else "nothing", lambda got: (got is not MISSING) == value)
    if name == "$present" and isinstance(value, str) and value in _TYPES:
        return _typed(key, value)
    if name == "$regex" and isinstance(value, str):
        try:
            return Regex(key, f"/{value}/", re.compile(value))
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(f"bad regex {value!r}: {error}") from None
    raise UsageError(
        f"expected $regex with a string, $present with true, false or a type ({', '.join(_TYPES)}),"
        f" or $exact; got {name}"
    )


def _typed(key: Path, name: str) -> Condition:
    if key[0] in TEXT_FIELDS and name in _SPELLINGS:
        spelling = re.compile(_SPELLINGS[name])
        return Check(key, f"any {name}", lambda got: type(got) is str and spelling.fullmatch(got))
    return Check(key, f"any {name}", lambda got: type(got) in _TYPES[name])


def _optional(key: Path, pattern: Any) -> Condition:
    """`pattern` is a type's name, true, or an operator."""
    pattern = pattern if is_operator(pattern) else {"$present": pattern}
    [inner], test = conditions(key, pattern), _leaf(pattern, key[0] not in TEXT_FIELDS)
    return Check(key, f"{inner.wanted()} or nothing", lambda got: got is MISSING or test(got))


def is_operator(pattern: Any) -> bool:
    is_single = isinstance(pattern, dict) and len(pattern) == 1
    return is_single and str(next(iter(pattern))).lower().startswith(("$exa", "$reg", "$pre"))


def _leaf(pattern: Any, is_json: bool) -> Test:
    found = list(conditions(("json" if is_json else "text",), pattern, is_strict=True))
    return lambda value: all(each.holds(SimpleNamespace(text=value, document=value)) for each in found)


def _combined(key: Path, pattern: dict[str, Any]) -> Condition:
    """For the operators of a text field. They see a repeated header as a list, like a repeated query field."""
    view = next(iter(pattern)) if key == ("path",) and len(pattern) == 1 else None
    test = compile_pattern(pattern[view] if view in ("$raw", "$target") else pattern, _leaf)
    condition = Check(key, show(pattern), test)

    def header_lines(message: Any) -> Any:
        values = [value for name, value in message.headers.pairs if name.lower() == key[1]]
        return values if len(values) > 1 else values[0] if values else MISSING

    if view == "$raw":
        condition.read = lambda message: message.target.partition("?")[0]
    elif view == "$target":
        condition.read = lambda message: message.target
    elif key[0] == "headers":
        condition.read = header_lines
    return condition


def conditions(key: Path, expected: Any, is_strict: bool = False) -> Iterator[Condition]:
    """The conditions for "the value at `key` is like `expected`". Only a strict `when` has $optional."""
    if isinstance(expected, re.Pattern):
        yield Regex(key, f"/{expected.pattern}/", expected)
    elif isinstance(expected, dict):
        if is_operator(expected):
            yield _operator(key, *next(iter(expected.items())))
        elif is_strict and expected.keys() == {"$optional"}:
            yield _optional(key, expected["$optional"])
        elif key[0] in ("method", "path", "text", "bytes") or (key[0] in TEXT_FIELDS and len(key) > 1):
            if key[0] == "bytes" or not expected or not all(str(name).startswith("$") for name in expected):
                raise UsageError(f"{spell(key)} takes a value, or one of $regex, $exact and $present")
            yield _combined(key, expected)
        elif expected:
            for name, value in expected.items():
                yield from conditions((*key, name.lower() if key == ("headers",) else name), value, is_strict)
        elif key[0] not in TEXT_FIELDS:
            yield Check(key, "a mapping", lambda got: type(got) is dict)
    elif isinstance(expected, list | tuple) and key[0] not in TEXT_FIELDS:
        size = len(expected)
        yield Check(key, f"a list of {size}", lambda got: type(got) is list and len(got) == size)
        for number, item in enumerate(expected):
            yield from conditions((*key, number), item, is_strict)
    else:
        yield _equal(key, expected)
