"""Reads a body as data: JSON as it is, and XML, forms and plain text as named values in a fixed layout."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._engine.data import MISSING, decode

_TEXT_BYTES = 65536
_TAG = re.compile(r"""<([\w:.-]+)((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*)\s*/?>(?:([^<]*)</\1\s*>)?""")
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
# UPnP's LastChange: a document inside an element's text.
_INNER = re.compile(r"""&lt;(\w+)\s(?:(?!&[gl]t;).){0,200}?\bval=(?:"|&quot;)([^"&]*)(?:"|&quot;)""")
_PAIR = re.compile(r"(?<![\w.-])([A-Za-z_][\w.-]*)(?:=|: )([^\r\n&;,=]*)(?=[\r\n&;, ]|\Z)")
_LABELLED = re.compile(r"\A(?:([A-Za-z_]+) )?([A-Za-z][A-Za-z _-]*)\s*\Z")
_READING = re.compile(r"(?:(?<![A-Za-z_])([A-Za-z_]+)\W??)??(-?\d+(?:\.\d+)?|\b(?:on|off|ON|OFF)\b)")
_SCALAR = re.compile(rb"0|-?[1-9]\d{0,17}|true|false")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)

Hole = tuple[str, int, int]


class Layout(NamedTuple):
    """The text around the values of a body: one more of `parts` than of `names`."""

    parts: tuple[str, ...]
    names: tuple[str, ...]
    is_markup: bool

    @property
    def lines(self) -> tuple[str, str, str] | None:
        """If each value has a line that starts with its name: the sign after a name, the line break, and the rest."""
        sign, end = self.parts[0].removeprefix(self.names[0]), self.parts[-1]
        newline = "\r\n" if end.startswith("\r\n") else "\n"
        starts = tuple(f"{newline * bool(number)}{name}{sign}" for number, name in enumerate(self.names))
        return (
            (sign, newline, end.removeprefix(newline))
            if starts == self.parts[:-1] and end.startswith(newline)
            else None
        )


class Body(NamedTuple):
    """A body as data. JSON has no `layout`. `tree` is MISSING for a body that holds no data."""

    tree: Any
    layout: Layout | None = None
    texts: tuple[str, ...] = ()  # the layout's values, as they were spelled


def read_body(data: bytes) -> Body:
    if data.lstrip()[:1] in (b"{", b"[", b'"') or _SCALAR.fullmatch(data):
        try:
            return Body(decode(data))
        except ValueError:
            pass
    try:
        text = data.decode() if len(data) <= _TEXT_BYTES and b"\0" not in data else ""
    except UnicodeDecodeError:
        text = ""
    is_markup = text.lstrip("\ufeff \r\n\t").startswith("<")
    parts, texts, tree, end = [], [], dict[str, Any](), 0
    counts: dict[str, int] = {}
    for name, start, stop in _in_markup(text) if is_markup else _in_text(text):
        counts[name] = counts.get(name, 0) + 1
        value = html.unescape(text[start:stop]) if is_markup else text[start:stop]
        unique = name if name not in tree else f"{name}_{counts[name]}"
        if unique not in tree:
            tree[unique] = int(value) if _INTEGER.fullmatch(value) else value
            parts.append(text[end:start])
            texts.append(text[start:stop])
            end = stop
    if not tree:
        return Body(MISSING)
    return Body(tree, Layout((*parts, text[end:]), tuple(tree), is_markup), tuple(texts))


def _in_markup(text: str) -> Iterator[Hole]:
    for tag in _TAG.finditer(text):
        element = tag[1].rpartition(":")[2]
        for attribute in _ATTRIBUTE.finditer(text, *tag.span(2)):
            if ":" not in attribute[1] and attribute[1] != "xmlns":
                yield (element if attribute[1] in ("val", "value") else attribute[1], *attribute.span(3))
        if tag[3] is not None and not (tag[3].isspace() or (not tag[3] and "xmlns" in tag[2])):
            inner = [(found[1], *found.span(2)) for found in _INNER.finditer(text, *tag.span(3))]
            yield from inner or [(element, *tag.span(3))]


def _in_text(text: str) -> list[Hole]:
    for pattern in (_PAIR, _LABELLED, _READING):
        if holes := [(found[1] or "value", *found.span(2)) for found in pattern.finditer(text)]:
            return holes
    return []


def are_alike(one: bytes, other: bytes) -> bool:
    """Whether two bodies are equal, apart from how JSON is spaced and ordered and how markup is escaped."""
    if one == other:
        return True
    ours, theirs = read_body(one), read_body(other)
    return ours.tree is not MISSING and ours.layout == theirs.layout and is_equal(ours.tree, theirs.tree)


def is_equal(one: Any, other: Any) -> bool:
    """Equality in which 1 is 1.0, and is not true."""
    if one is other:
        return True
    if one != other:
        return False
    if type(one) is dict:
        return repr(one) == repr(other) or all(is_equal(value, other[key]) for key, value in one.items())
    if type(one) is list:
        return all(map(is_equal, one, other))
    return (type(one) is bool) == (type(other) is bool)
