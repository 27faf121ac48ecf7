"""The strings and numbers of JSON and of scripts. Names, operators and calls are never values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ..forms import BYTE_LIST
from ..layers import BACKSLASH, VERBATIM, text
from ..names import KEY, Fields
from .tables import table
from .value import Value, trimmed

_TOKEN = re.compile(
    rb"""
      "(?P<double>(?:[^"\\\n]|\\.)*+)"?
    | '(?P<single>(?:[^'\\\n]|\\.)*+)'?
    | `(?P<template>(?:[^`\\]|\\.)*+)`?
    | (?P<number>-?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+)(?![\w.])
    | (?P<word>[\w$.]++)
    | (?P<comment>/\*.*?(?:\*/|\Z)|(?<!:)//[^\n]*+)
    | (?:(?<=[(=,:!&|?])[ ]?|(?<=return))/(?:[^/\\\n\[]|\\.|\[[^\]\n]{0,99}+\]){1,200}+/  # a regular expression
    | (?P<sign>[=!<>+]=++|=>|\S)
    """,
    re.X | re.S,
)
_AFTER = re.compile(rb"\s*+(?:(?P<names>:|\]?\s*+=(?![=>])|\)\.value\s*+=(?!=))|(?P<joins>[+*]))?")
_NUMBERS = re.compile(rb"[-\d\s,.]*+\]")
_PLAIN_KEY = re.compile(rb"[A-Za-z_]{0,31}")
_LABELS = ("name", "key", "id", "label", "param", "field", "type")


@dataclass
class _Group:
    """An open mapping or list. `rows` has the members of a list's lists."""

    name: str
    outer: str
    is_list: bool
    members: list[Value] = field(default_factory=list)
    rows: list[list[Value]] = field(default_factory=list)


def literals(
    data: bytes, fields: Fields, start: int = 0, end: int | None = None, is_code: bool = False
) -> Iterator[Value]:
    """A mapping's keys are values too, unless they are plain words."""
    end = len(data) if end is None else end
    stack, name, previous = [_Group("", "", False)], "", b""
    while token := _TOKEN.search(data, start, end):
        start, kind, group = token.end(), token.lastgroup, stack[-1]
        if kind == "comment":
            yield Value("", *token.span(), VERBATIM, in_code=is_code)
            continue
        if kind == "sign":
            sign = token[0]
            if sign in (b"{", b"["):
                inner = _Group(name, group.name, sign == b"[")
                if fields.chosen(group.name) or (not name and group.is_list) or name.startswith("$"):
                    inner.name, inner.outer = group.name, group.outer
                numbers = _NUMBERS.match(data, start, end) if inner.is_list and not group.is_list else None
                if numbers and _is_one_value(numbers[0], fields.announces(inner.name)):
                    whole = Value(inner.name, *trimmed(data, start, numbers.end() - 1))
                    if fields.announces(inner.name) == "coordinate" or BYTE_LIST.fullmatch(whole.read(data)):
                        yield whole
                    start = numbers.end()
                else:
                    stack.append(inner)
            elif sign in (b"}", b"]") and len(stack) > 1:
                yield from _close(data, stack, fields)
            name = ""
        elif kind:
            after = _AFTER.match(data, start, end)
            assert after
            is_string = kind not in ("word", "number")
            if after["names"] and previous != b"?" and not (name and kind != "word"):
                name, start = text(token[kind]), after.end()
                if after["names"].startswith(b"]") and len(stack) > 1:
                    yield from _close(data, stack, fields)
                if is_string and not _PLAIN_KEY.fullmatch(token[kind]):
                    key = group.name if group.name == "whitelist" else KEY  # Hue lists its API keys so
                    yield Value(key, *token.span(kind), BACKSLASH, in_code=is_code)
            else:
                if kind != "word":
                    own, outer = (
                        (group.name, group.outer) if group.is_list and not name else (name, group.name)
                    )
                    escaping = BACKSLASH if is_string else None
                    own = "" if after["joins"] else own
                    group.members.append(Value(own, *token.span(kind), escaping, outer, is_code))
                name = ""
        previous = token[0]
    while stack:
        yield from _close(data, stack, fields)


def _is_one_value(numbers: bytes, kind: str) -> bool:
    """Whether a list of numbers is one thing, such as a series, a position or the bytes of a key."""
    if kind == "coordinate":
        return b"." in numbers and numbers.count(b",") < 3
    return not kind or (kind not in ("field", "exempt") and not re.search(rb"\d{4}", numbers))


def _close(data: bytes, stack: list[_Group], fields: Fields) -> Iterator[Value]:
    group = stack.pop()
    members = group.members
    if group.rows:
        yield from table(data, group.rows, fields)
    if not group.is_list:
        yield from _renamed(data, members, fields)
    elif stack[-1].is_list:
        stack[-1].rows.append(members)
    else:
        yield from members[:1]
        for before, member in pairwise(members):  # a command's arguments
            is_option = data.startswith(b"--", before.start) and not data.startswith(b"-", member.start)
            yield member._replace(name=before.read(data)) if is_option else member


def _renamed(data: bytes, members: list[Value], fields: Fields) -> Iterator[Value]:
    """Gives a member the name that its neighbours imply, as in {"name": "psk", "value": "x"}."""
    named = {member.name.lower(): member for member in members}
    implied = {}
    if "la" in named and "lo" in named:
        implied = {"la": "latitude", "lo": "longitude"}
    if "value" in named or "val" in named:
        labels = [named[each].read(data) for each in _LABELS if each in named]
        if label := next(filter(fields.announces, labels), labels[0] if labels else ""):
            implied |= {"value": label, "val": label}
    for member in members:
        name = implied.get(member.name.lower())
        yield member._replace(name=name) if name and not fields.chosen(member.name) else member
