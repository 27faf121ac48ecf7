"""Cuts a document into named values, each with its place in the bytes.

The readers are tokenizers of our own, because the standard parsers give no offsets and refuse the cut or
sloppy documents that devices send. Each makes one pass. None judges a value.
"""

import json
import re
from collections.abc import Iterator

from ..layers import VERBATIM, escapings, text
from ..names import LABEL, Fields
from .literals import literals
from .markup import markup
from .settings import pairs, path_segments, settings
from .tables import text_tables
from .value import Value
from .words import is_prose, words

__all__ = ["Value", "is_prose", "syntax_of", "values"]

_JSON_START = re.compile(rb"""\s*+(?:\[\s*+)*+(?:\{\s*+["']|(?<=[\[\s])")""")
_CODE = re.compile(
    rb"\bfunction\b ?[\w$]*+ ?\(|\b(?:var|let|const) [\w$]++ ?[=;,]|\) ?=>|\b(?:document|window)\.\w++ ?[.(=]"
    rb"|[{;]\s{0,40}+(?:color|margin|padding|display|background)[\w-]*+:|\bdef \w++\("
    rb"|[\w$]\([\w$.,]{0,80}+\)[;{]|\bif ?\([\w$.!]++ ?[)=&|]|\w\.value;"
)
_CODE_SIGN = re.compile(rb"[(=;,{]|\.\w++ ?\.")  # quick to look for, and in all that _CODE finds
_PAGE = re.compile(rb"(?i)<(?:script|style|html)\b")
_QUERY = re.compile(rb"(?:/[^\s?]*+\?)?[\w.%-]++=[^\s&]*+(?:&[\w.%-]++=[^\s&]*+)++|/[\w/.-]*+\?\S*+")
_INNER_JSON = re.compile(rb"""\{\s*+(?:["']|\w++: ?["'])|\[\s*+["\[]""")
_INNER_MARKUP = re.compile(rb"</\w[\w:.-]*+>|/>|<input\b")
_NO_CODE = re.compile(r"(?=.*\d)[^\s;,.(){}\[\]]{6,}")
_BOUNDARY = re.compile(rb"(?i)\s*+(--\S{1,70}+)\r?\nContent-")
_PART = re.compile(rb"\r?\n(?P<head>(?:[^\r\n]++\r?\n)*+)\r?\n(?P<body>.*?)\r?\n?\Z", re.S)


def syntax_of(data: bytes) -> str:
    """The name of the data's syntax, told from the content: devices' labels are careless or missing."""
    first = data.lstrip()[:1]
    if first in b'{["':
        try:
            json.loads(text(data), strict=False, parse_int=str)
            return "json"
        except (ValueError, RecursionError):
            if first != b'"' and _JSON_START.match(data):
                return "loose json"
    if first == b"<" and re.match(rb"\s*<[A-Za-z?!]", data) and b">" in data:
        return "markup"
    if _BOUNDARY.match(data):
        return "multipart"
    code = _CODE_SIGN.search(data) and not _QUERY.fullmatch(data) and _CODE.search(data)
    return "code" if code and not _PAGE.search(data, 0, code.start()) else "text"


def values(data: bytes, syntax: str, fields: Fields, is_phrase: bool) -> Iterator[Value]:
    """The more certain first. Text is read in several ways, so its values may overlap.

    `is_phrase` says that the data is one line from inside a document, and so more likely prose than a setting.
    """
    if syntax == "markup":
        yield from markup(data, fields)
    elif syntax == "multipart":
        yield from _parts(data)
    elif syntax != "text":
        yield from literals(data, fields, is_code=syntax == "code")
        if syntax == "code":  # or a log or a config file that quotes some
            yield from (each for each in settings(data, fields, True) if _NO_CODE.fullmatch(each.read(data)))
    else:
        yield from settings(data, fields, is_phrase)
        if inner := _INNER_JSON.search(data):
            yield from literals(data, fields, inner.start())
        yield from pairs(data)
        yield from path_segments(data)
        cells = [] if is_phrase else list(text_tables(data, fields))
        headings = {cell.start for cell in cells if cell.name == LABEL}
        yield from (each for each in words(data, fields, is_phrase) if each.start not in headings)
        yield from cells
        if _INNER_MARKUP.search(data):
            yield from (each for each in markup(data, fields) if each.end - each.start < len(data))
        yield from (Value("", 0, len(data), escaping) for escaping in escapings(data))


def _parts(data: bytes) -> Iterator[Value]:
    boundary, start = data.split(None, 1)[0], 0
    for piece in data.split(boundary):
        if part := _PART.match(data, start, start + len(piece)):
            name = re.search(rb'\bname="?([^";\r\n]*)', part["head"])
            yield Value("", *part.span("head"), VERBATIM)
            yield Value(text(name[1]) if name else "", *part.span("body"), VERBATIM)
        else:
            yield Value("", start, start + len(piece), VERBATIM)
        start += len(piece) + len(boundary)
