"""Finds secrets in one layer of text, by the field that holds them, and then by their `forms`.

It works on the text and parses nothing, so that everything else keeps its bytes, and so that one finder
serves JSON, XML, HTML, scripts, forms, URLs and header lines, whole or broken.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .forms import by_form
from .layers import BACKSLASH, ENTITY, JSON_START, PERCENT, base64_texts, text
from .markup import labelled
from .names import MAC, Fields, Meaning, Pair
from .spaced import spaced
from .tables import in_tables


class Finding(NamedTuple):
    start: int
    end: int
    kind: str
    field: str
    value: str


Decode = Callable[[bytes], bytes]

_NAME = re.compile(
    rb"(?<![\w.-])(?:--(?=[\w-]{1,80}+=))?(\d{0,2}[A-Za-z_][\w.-]{0,80}+)"
    rb"""(?:\]?(?:["']\s*|[ \t]*)(?::|=(?![=>]))|>|[ ](?=[\w:-]+=["']))"""
)
_STRING = rb'"(?P<double>(?:[^"\\\n]|\\.)*+)"|\'(?P<single>(?:[^\'\\\n]|\\.)*+)\''
_NUMBER = rb"(?P<number>-?\d+(?:\.\d+)?)(?![\w.:-])"
_SCALAR = re.compile(rb"\s*(?:%s|%s)" % (_STRING, _NUMBER))
_ITEM = re.compile(rb"(?:%s|%s)(?P<key>\s*:)?" % (_STRING, _NUMBER))
_FLAT = rb'(?:"(?:[^"\\\n]|\\.)*+"|[^"\[\]{}])'
_GROUP = re.compile(rb"\s*(?:[\[{]%b*+[\]}]|(?P<records>\[(?:[\s,]*+\{%b*+\})++\s*\]))" % (_FLAT, _FLAT))
_ABOUT = re.compile(rb"(?i)type|scheme|mode|method|algorithm|status|state")  # keys that describe a secret
_HOLDERS = re.compile(rb"(?i)name|value")  # keys that hold it, in a list of records
_SECOND_WORDS = frozenset({"number", "no", "nr", "address", "name", "key", "id", "code"})
_WORD_BEFORE = re.compile(rb"[A-Za-z-]+ $")
_LINE_START = re.compile(
    rb"(?i)(?:\A|\n)[ \t]*(?:(?!invalid|wrong|bad|missing|incorrect|unknown|your|no )[a-z-]+ ){0,2}\Z"
)
_CODE = re.compile(rb"[\w$.]+(?:\(|\.value\b)")
_PARAMETER = re.compile(rb"""(?:[^\s&;"'<>\\#,]|[,'](?=[\w%])|\\/|\\u(?!0026|003[cCeE]|0022))+""")
_LINE = re.compile(rb"[ \t]*([^\r\n]*[^\s])")
_LINE_END = re.compile(rb"""["']?(?:[,;]?[ \t]*(?:[\r\n]|\Z)|[,;] |;(?:var|let|const|\w+ ?=))""")
_WORD = re.compile(rb"""[ \t]*([^\s"'<>\\,;&{}\[\]()]{1,2000})""")
_YAML_BELOW = re.compile(
    rb"[ \t]*+(?:[&!]\S{1,80}+ ++)?(?P<block>[|>][-+\d]{0,2})?[ \t]*+(?:#.{0,300}+)?(?=\r?\n)"
)
_YAML_ITEM = re.compile(
    rb"""\n *+(?:- ++)?(["']?)([^\s"'#<{\[](?:[^\s:(]|:\S| (?!#))*?)\1(?<![,;])(?= #|\r?\n|\Z)"""
)
_YAML_MORE = rb"(?:(?:[ \r]*+\n)++ {%d}(?: ++(?!#)(?:[^\s:<]|:(?=\S))++)++(?<![,;{])(?= *+(?:[\r\n#]|\Z)))++"
_ELEMENT = re.compile(
    rb"(?:[^<>]{0,300}>)??\s*+(?:<!\[CDATA\[(.{0,4096}?)\]\]>|((?:\s*+[^<>\s]++)++))\s*+</", re.S
)
_OPENS = re.compile(rb"<(?:[\w-]+:)?$")
_VALUE_ATTRIBUTE = re.compile(rb"[^<>]{0,300}?\bval(?:ue)?=")
# A name that is itself a value: <meta name="pass" content="x">, {"key": "pass", "value": "x"}, multipart.
_LABEL = re.compile(
    rb"""\s*["']([\w. -]{1,80})["'](?:[^<>{}]{0,200}?\b(?:[Vv]alue|val|content)["']?\s*[:=]|(\r?\n\r?\n))"""
)
_IN_INPUT = re.compile(rb"(?i)<input\s[^<>]*$")
_LABELS = frozenset({"name", "Name", "id", "key", "type"})
_COOKIE = re.compile(rb'(?:^|;)\s*[^=;\s]+="?([^;"]+)')
_DIGEST = re.compile(rb'\b(?:response|cnonce)="?([^",\s]+)')
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|apikey|negotiate) +|uuid:")


def find(data: bytes, fields: Fields, names: set[str]) -> Iterator[Finding]:
    """Findings, the more certain first; they may overlap. Adds each field name that it meets to `names`."""
    taken = 0
    for match in _NAME.finditer(data):
        if match.start() < taken:
            continue  # inside a secret
        name = match[1].decode()
        names.add(name)
        if name in _LABELS and (label := _LABEL.match(data, match.end())):
            field = label[1].decode()
            is_input = _IN_INPUT.search(data, max(0, match.start() - 200), match.start())  # see `labelled`
            if not is_input and (meaning := fields.meaning(field)):
                places = _line(data, label.end()) if label[2] else _scalar(data, label.end(), _markup)
                yield from _judge(data, places, field, meaning)
        if name.lower() in _SECOND_WORDS and (
            (first := _WORD_BEFORE.search(data, max(0, match.start() - 20), match.start()))
            and fields.meaning(longer := first[0].decode() + name)
        ):
            name = longer
        if meaning := fields.meaning(name):
            found = list(_judge(data, _places(data, match, meaning), name, meaning))
            taken = found[0].end if found and found[0].start <= match.end() + 1 else taken
            yield from found
    # A value that is a name too is the next heading of a table.
    pairs = (pair for pair in labelled(data) if not _is_heading(data[pair[1] : pair[2]], fields))
    yield from _judge_pairs(data, pairs, fields, ENTITY.undo)
    yield from _judge_pairs(data, in_tables(data, fields), fields, lambda cell: cell.replace(b'""', b'"'))
    for kind, start, end in by_form(data):
        yield Finding(start, end, kind, "", text(PERCENT.undo(BACKSLASH.undo(data[start:end]))))
    yield from _judge_pairs(data, spaced(data, fields), fields, bytes)


def _judge_pairs(data: bytes, pairs: Iterable[Pair], fields: Fields, decode: Decode) -> Iterator[Finding]:
    for field, start, end in pairs:
        if meaning := fields.meaning(field):
            yield from _judge(data, [(start, end, decode)], field, meaning)


def _is_heading(value: bytes, fields: Fields) -> bool:
    return bool(
        re.fullmatch(rb"[A-Za-z]+(?: [A-Za-z]+)?:?", value)
        and fields.meaning(value.decode())
        and len(value) < 14
    )


Place = tuple[int, int, Decode]


def _markup(raw: bytes) -> bytes:
    return ENTITY.undo(BACKSLASH.undo(raw))


def _form(raw: bytes) -> bytes:
    return PERCENT.undo(BACKSLASH.undo(raw).replace(b"+", b" "))


def _scalar(data: bytes, at: int, decode: Decode) -> list[Place]:
    match = _SCALAR.match(data, at)
    return [(*match.span(match.lastgroup or 0), decode)] if match else []


def _line(data: bytes, at: int) -> list[Place]:
    match = _LINE.match(data, at)
    return [(*match.span(1), bytes)] if match else []


def _places(data: bytes, name: re.Match[bytes], meaning: Meaning) -> list[Place]:
    """Where the value, or the values, of this field are."""
    start, at, sign = name.start(1), name.end(), name[0][-1:]
    if sign in b"> ":
        if not _OPENS.search(data, max(0, start - 40), start):
            return []
        if sign == b" " and (attribute := _VALUE_ATTRIBUTE.match(data, at)):
            return _scalar(data, attribute.end(), ENTITY.undo)
        if element := _ELEMENT.match(data, at):
            return [(*element.span(1), bytes) if element[1] else (*element.span(2), ENTITY.undo)]
        return []
    quoted, opens_line = name[0].rstrip(b":= \t")[-1:] in b"\"'", start == 0 or data[start - 1] == 10
    if sign == b":" and (below := _yaml_below(data, start - quoted, at)) is not None:
        return below
    if sign == b"=" and data[at : at + 1] not in b"\"' \t":
        if meaning.kind == "user" and data.find(b"<", max(0, start - 2000), start) >= 0:
            return []  # a page's link to someone's profile, or a variable in its script
        if not opens_line and data[start - 1] not in b"?&" and _CODE.match(data, at):
            return []
        # Alone on its line, a value may hold spaces; in a form or a URL it never does.
        line = _LINE.match(data, at, at + 4096) if opens_line else None
        if line and b"&" not in line[1] and b";" not in line[1] and b"=" not in line[1].rstrip(b"="):
            return [(*line.span(1), _form)]
        parameter = _PARAMETER.match(data, at)
        return [(*parameter.span(), _form)] if parameter else []
    if not quoted and data[start - 1 : start] == b'"' and re.match(rb' ?"\s*[,}\]:]', data[at : at + 9]):
        return []  # a label, "Password:", and that quote closes it
    scalar = _scalar(data, at, BACKSLASH.undo if sign == b":" else _markup)
    group = _GROUP.match(data, at)
    end = scalar[0][1] if scalar else group.end() if group else at
    if opens_line and not quoted and not _LINE_END.match(data, end):
        return _folded(data, name, meaning)
    if scalar:
        return scalar
    if group:
        if meaning.kind == "user":
            return []
        return list(_members(data, group, meaning))
    if quoted:
        return []
    if sign == b":" and _LINE_START.search(data, max(0, start - 60), start):
        line = _LINE.match(data, at, at + 4096)
        if line and not re.search(rb"[<{(]|[,;]$", line[1]):
            return _folded(data, name, meaning)
    # In prose and scripts, what follows a name is as often code as a value.
    word = _WORD.match(data, at)
    return [(*word.span(1), bytes)] if word and re.search(rb"\d", word[1]) else []


def _folded(data: bytes, name: re.Match[bytes], meaning: Meaning) -> list[Place]:
    """The rest of the line and, for a password or a token, the deeper lines on which YAML lets it go on."""
    line = _line(data, name.end())
    if not (line and name[0].endswith(b":") and meaning.kind in ("password", "token")):
        return line
    [(start, end, decode)] = line
    indent = len(data[max(0, name.start() - 200) : name.start()].rpartition(b"\n")[2])
    more = re.compile(_YAML_MORE % indent).match(data, end)
    return [(start, more.end() if more else end, decode)]


def _yaml_below(data: bytes, key: int, at: int) -> list[Place] | None:
    """A block scalar, or else a list's items or a plain value, on the lines under a key."""
    head = _YAML_BELOW.match(data, at)
    before = data[max(0, key - 200) : key].rpartition(b"\n")[2]
    if not head or not (head["block"] or re.fullmatch(rb"[ -]*", before)) or JSON_START.match(data):
        return None
    deeper = rb" {%d}(?: |- )" % len(before)
    lines = re.compile(rb"(?:(?:[ \r]*+\n)++%b[^\r\n]*+)*+" % deeper).match(data, head.end())
    assert lines
    if head["block"]:
        start = lines.end() - len(lines[0].lstrip())
        return [(start, start + len(lines[0].strip()), bytes)]
    if re.match(rb"[\[{]|[^\n]*:\s", lines[0].lstrip() + b"\n"):
        return None  # a group, or a mapping, whose own keys say what they hold
    return [(*item.span(2), bytes) for item in _YAML_ITEM.finditer(data, *lines.span())] or None


def _members(data: bytes, group: re.Match[bytes], meaning: Meaning) -> Iterator[Place]:
    is_whole, key = meaning.kind in ("field", "exempt"), b""
    for item in _ITEM.finditer(data, *group.span()):
        part = next(part for part in ("double", "single", "number") if item[part] is not None)
        if item["key"]:
            key = item[part]
        elif (
            is_whole
            or meaning.kind == "coordinate"
            or (
                part != "number"
                and (_HOLDERS.fullmatch(key) if group["records"] else not _ABOUT.fullmatch(key))
            )
        ):
            yield *item.span(part), BACKSLASH.undo


def _judge(data: bytes, places: list[Place], field: str, meaning: Meaning) -> Iterator[Finding]:
    for start, end, decode in places:
        for kind, first, last in _parts(data[start:end], field.lower(), meaning):
            value = text(decode(data[start + first : start + last]))
            if meaning.holds(value):
                is_long = kind == "mac" and not MAC.fullmatch(value)  # an EUI-64
                yield Finding(start + first, start + last, "serial" if is_long else kind, field, value)


def _parts(raw: bytes, field: str, meaning: Meaning) -> list[tuple[str, int, int]]:
    """The secret parts of a value that has a structure of its own."""
    kind = meaning.kind
    if kind == "cookie" and (cookies := list(_COOKIE.finditer(raw))):
        return [(kind, *cookie.span(1)) for cookie in cookies[: 1 if field.startswith("set") else None]]
    if kind == "coordinate":
        numbers = re.finditer(rb"-?\d+\.\d+|\A-?\d+(?:,\d+)?\Z", raw)
        return [(kind, *number.span()) for number in numbers if len(raw) < 60]
    if kind == "token" and raw[:7].lower() == b"digest ":
        return [(kind, *part.span(1)) for part in _DIGEST.finditer(raw)]
    scheme = _SCHEME.match(raw) if kind in ("token", "serial") else None
    return [(kind, scheme.end() if scheme else 0, len(raw.partition(b"::")[0] if field == "usn" else raw))]


def basic_parts(token: str) -> Iterator[tuple[str, str]]:
    """The kinds and values inside a token that is base64 of user:password."""
    for _, decoded in base64_texts(token.encode("ascii", "replace")):
        user, colon, password = decoded.decode().partition(":")
        if colon and password and not user.startswith("{"):
            yield from [("user", user), ("password", password)]
