"""Finds the secrets in a document: judges each of its values, and reads the others as documents in turn."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .forms import EUI64, MAC, UUID, by_form, is_random
from .layers import PERCENT, VERBATIM, View, readable, text
from .names import HARMLESS, Fields, is_version, vocabulary, words_of
from .syntax import Value, is_prose, syntax_of, values

_DEPTH = 8  # documents inside documents
_REMEMBERED = 50_000  # short values that were found harmless
_PLAIN = re.compile(rb"[\w.-]{0,6}|[A-Za-z_]*")  # too little to hold a name and a value, or a form
_DRAWING = re.compile(rb"[Mm] ?-?[\d.][\d\s.,MLHVCSQTAZmlhvcsqtaze-]{12,}")
_COMMANDS = vocabulary("cmd cmnd command run exec args")
_PREFERENCES = vocabulary("lang language locale theme tz timezone")
_COOKIE = re.compile(rb'(?:^|[;\n]|, (?=[\w.-]++=))\s*+([^=;,\s]++)="?((?:[^;"\r\n,]|,(?! ))++)')
_COOKIE_ATTRIBUTES = vocabulary("path domain expires max-age samesite priority version comment")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|apikey|negotiate) +")
# As in "uuid:Socket-1_0-", "RINCON_" and "shellyplus1-": words, each perhaps with a version.
_TYPE = re.compile(
    rb"(?:(?![0-9a-fA-F]++[-_:])[A-Za-z]{3}[A-Za-z]*+(?:\d{1,2}[A-Za-z]*+)?[-_:](?:\d_\d-)?)*+"
)
# As in "_MR" and ":sensor:switch".
_ROLE = re.compile(r"(?:[-_:](?![a-fA-F]++\b)[A-Za-z]{2,12}){1,3}$")


class Finding(NamedTuple):
    """A secret, or a value that the user exempted. `value` is without escapes."""

    start: int
    end: int
    kind: str
    field: str
    value: str


class Finder:
    """The search for secrets. `names` gathers the words that documents use as names or in code, in lower case."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.names: set[str] = set()
        self._harmless: set[tuple[object, ...]] = set()  # a device repeats most of its values in each reply

    def find(self, data: bytes, name: str = "") -> list[Finding]:
        """The findings in order, and without overlaps. With a `name`, the data is the value of that field."""
        if data.startswith(BOM_UTF8):
            data = b"\n" * 3 + data[3:]
        found: Iterable[Finding]
        if name:
            found = self._value(data, Value(name, 0, len(data), VERBATIM), _DEPTH)
        elif readable(data):
            found = self._document(data, Value("", 0, 0), _DEPTH)
        else:
            runs = (Value("", *run.span(), VERBATIM) for run in re.finditer(rb"[\t\n\r -~]{24,}", data))
            found = (each for run in runs for each in self._value(data, run, _DEPTH))
        return sorted(each for each in _first_come(found, len(data)) if each.kind != "version")

    def _document(self, data: bytes, holder: Value, depth: int) -> Iterator[Finding]:
        if _DRAWING.fullmatch(data):
            yield Finding(0, len(data), "version", "", "")
            return
        syntax = syntax_of(data)
        is_phrase = depth < _DEPTH and b"\n" not in data and holder.name.lower() not in _COMMANDS
        if syntax == "code" or b"<script" in data:
            self.names.update(
                text(word).lower() for word in re.findall(rb"(?<![\w\"'])\w++(?= ?[(=.])", data)
            )
        if (
            syntax == "text"
            and depth == _DEPTH
            and self.fields.kind("", whole := text(data.strip())) == "key"
        ):
            yield Finding(data.index(data.strip()), len(data.rstrip()), "key", "", whole)
        for value in values(data, syntax, self.fields, is_phrase) if depth else ():
            yield from self._value(data, value._replace(in_code=True) if holder.in_code else value, depth)
        if syntax in ("text", "code", "loose json") or not depth:
            for kind, start, end in by_form(data, syntax == "code" or holder.in_code):
                yield Finding(start, end, kind, "", text(PERCENT.undo(data[start:end])))

    def _value(self, data: bytes, value: Value, depth: int) -> list[Finding]:
        raw = data[value.start : value.end]
        if (key := (raw, value.name, value.group, value.escaping, value.in_code, depth)) in self._harmless:
            return []
        if not (found := self._judge(raw, value, depth)):
            if len(raw) < 100 and len(self._harmless) < _REMEMBERED:
                self._harmless.add(key)
            return []
        source = View(raw, value.escaping or VERBATIM).source
        return [
            e._replace(start=value.start + source(e.start), end=value.start + source(e.end)) for e in found
        ]

    def _judge(self, raw: bytes, value: Value, depth: int) -> list[Finding]:
        """The secrets in one value, at their places once its escapes are undone."""
        self.names.update((value.name.lower(), value.group.lower()))
        plain = value.escaping.undo(raw) if value.escaping else raw
        kind = self._kind(value, text(plain))
        found: list[Finding] = []
        is_secret = kind and kind not in HARMLESS
        is_document = is_secret and kind != "field" and syntax_of(plain) in ("json", "markup")
        if (
            value.escaping
            and kind != "exempt"
            and (is_document or not is_secret)
            and not _PLAIN.fullmatch(plain)
        ):
            found = list(self._document(plain, value, depth - 1))
        if value.name in ("href", "src"):
            found = [each for each in found if each.field != "user"]  # a link to someone's public page
        if kind == "version":
            found = [each for each in found if each.kind != "address"]
            numbers = re.finditer(rb"(?<![\d.])\d++(?:\.\d++){3}", plain)
            found += [Finding(*each.span(), kind, "", "") for each in numbers]
        elif kind and kind != "public" and not found:
            parts = _parts(plain, kind, value.name.lower(), self.fields)
            found = [Finding(a, b, part, value.name, text(plain[a:b])) for part, a, b in parts]
        return found

    def _kind(self, value: Value, said: str) -> str:
        kind = self.fields.kind(value.name, said, value.group)
        if not kind:
            return "version" if is_version(value.name, said) else ""
        if kind in HARMLESS or kind == "field":
            return kind
        if said == "1" and len(words_of(value.name)) > 1:
            return ""  # a flag, such as change_password
        if kind == "serial" and said.isdigit() and len(said) < 9 and len(words_of(value.name)) > 3:
            return ""  # a counter with a long name
        if value.in_code and (kind == "key" or _is_program_text(value.name, kind, said)):
            return ""
        if kind == "mac" and said.isdigit() and not value.escaping:
            return "serial"  # a number stays a number
        return kind


def _is_program_text(name: str, kind: str, said: str) -> bool:
    """Whether a script's literal is a constant, a caption, a selector or a template, and not a setting."""
    if re.fullmatch(r"\d{1,3}|[#.][\w-]+|.*[,;]|.*(?:\$\{|%s).*", said):
        return True
    is_wording = not re.search(r"\d", said) and not is_random(said)
    if kind in ("token", "serial") and (is_wording or (kind == "token" and said.isdigit())):
        return True
    is_sentence = " " in said and kind != "network" and (kind != "password" or is_prose(said))
    repeats_name = any(word[:4] in said.lower() for word in words_of(name) if len(word) > 2)
    return is_wording and (is_sentence or repeats_name)


def _parts(raw: bytes, kind: str, name: str, fields: Fields) -> list[tuple[str, int, int]]:
    """The kind, start and end of each secret part of a value that has a structure of its own."""
    if kind == "cookie" and b"=" in raw:
        plain = _PREFERENCES | (_COOKIE_ATTRIBUTES if name.startswith("set") else set())
        return [
            ("exempt" if fields.chosen(text(each[1])) == "exempt" else kind, *each.span(2))
            for each in _COOKIE.finditer(raw)
            if text(each[1]).lower() not in plain and fields.kind("cookie", text(each[2]))
        ]
    if kind == "coordinate" and "°".encode() in raw:
        return [(kind, *each.span()) for each in re.finditer(rb"[\d.]+", raw)]
    if kind == "coordinate":
        numbers = re.finditer(rb"-?\d+\.\d+(?:[eE][-+]?\d+)?|\A-?\d+(?:,\d+)?\Z", raw)
        return [(kind, *each.span()) for each in numbers if each[0].strip(b"-0.,")]
    if kind == "token" and raw[:7].lower() == b"digest ":
        parts = re.finditer(rb'\b(?:(username)|response|cnonce)="?([^",]+)', raw)
        return [("user" if each[1] else kind, *each.span(2)) for each in parts]
    if kind == "token" and (scheme := _SCHEME.match(raw)):
        return [(kind, scheme.end(), len(raw))]
    if kind == "id":
        return _unique_part(raw.partition(b"::")[0])
    if raw.startswith((b"-----BEGIN", b"MT:", b"X-HM:")) and (forms := list(by_form(raw))):
        return forms
    if kind == "mac" and not MAC.fullmatch(text(raw)):
        kind = "serial"  # an EUI-64
    return [(kind, 0, len(raw))]


def _unique_part(raw: bytes) -> list[tuple[str, int, int]]:
    """An id without the words and numbers that name its type, by which clients choose a class."""
    start = prefix.end() if (prefix := _TYPE.match(raw)) else 0
    rest = raw[start:].decode("latin-1")
    if whole := UUID.match(rest) or (":" in rest and (EUI64.match(rest) or MAC.match(rest))):
        size = whole.end() if len(rest) - whole.end() <= 12 else len(rest)
    else:
        size = suffix.start() if (suffix := _ROLE.search(rest)) else len(rest)
    return [("serial", start, start + size)] if size >= 4 else []


def _first_come(found: Iterable[Finding], size: int) -> Iterator[Finding]:
    """Drops each finding that overlaps an earlier one."""
    taken = bytearray(size)
    for each in found:
        if each.start < each.end and taken.find(1, each.start, each.end) < 0:
            taken[each.start : each.end] = b"\1" * (each.end - each.start)
            yield each
