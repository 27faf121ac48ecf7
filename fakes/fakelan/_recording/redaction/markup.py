"""Pairs a name with its value where markup puts them apart: form fields, table rows, labelled elements."""

import re
from collections.abc import Iterator

from .names import Pair

_INPUT = re.compile(rb"(?i)<input\s[^<>]{1,2000}>")
_ATTRIBUTE = re.compile(rb"""\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_TEXT = rb"\s*+(?P<value>(?:\s*+[^<>\s]++){1,12}+)\s*+<"
_NAME = rb"(?P<name>[A-Za-z][\w -]{0,40}+)"
_PAIRS = [
    # <td>SSID</td><td>x</td>, and the like in definition lists, XML-RPC and property lists.
    rb">\s*+%b:?\s*+(?:</\w+>\s*+){1,3}(?:<(?:td|dd|value|string)\b[^<>]{0,200}>\s*+){1,2}(?:<\w+>)?%b",
    # <b>SSID:</b> x<br>
    rb">\s*+%b:\s*+</(?:b|strong|em|i|span|label)>\s*+(?:<(?:span|code)\b[^<>]{0,200}>)?%b",
    # <span id="ssid">x</span>
    rb"""<(?!label|button|a\s|h\d|script|th)\w++[^<>]{0,200}?\s(?:id|name|key)=["']%b["'][^<>]{0,200}>%b/""",
]
_PATTERNS = [re.compile(pair % (_NAME, _TEXT), re.I) for pair in _PAIRS]


def labelled(data: bytes) -> Iterator[Pair]:
    if b"<" not in data:
        return
    for tag in _INPUT.finditer(data):
        spans = {a[1].lower(): a.span(a.lastindex or 0) for a in _ATTRIBUTE.finditer(data, *tag.span())}
        said = {name: data[start:end].decode("latin-1") for name, (start, end) in spans.items()}
        if b"value" in spans and said.get(b"type") not in ("submit", "button", "checkbox", "radio"):
            yield from ((said[key], *spans[b"value"]) for key in (b"name", b"id", b"type") if key in said)
    for pattern in _PATTERNS:
        for pair in pattern.finditer(data):
            yield pair["name"].decode().strip(), *pair.span("value")
