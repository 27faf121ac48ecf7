"""Finds secrets in one layer of text, by the field that holds them or by their own form.

It works on the text and parses nothing, so that everything else keeps its bytes, and so that one finder
serves JSON, XML, HTML, scripts, forms, URLs and header lines, whole or broken.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .layers import BACKSLASH, ENTITY, PERCENT, base64_texts, text
from .names import Fields, Meaning


class Finding(NamedTuple):
    start: int
    end: int
    kind: str
    field: str
    value: str


Decode = Callable[[bytes], bytes]

_NAME = re.compile(
    rb"""(?<![\w.-])([A-Za-z_][\w.-]{0,80}+)(?:\]?["']?[ \t]*(?::|=(?![=>]))|>|[ ](?=[\w:-]+=["']))"""
)
_STRING = rb'"(?P<double>(?:[^"\\\n]|\\.)*+)"|\'(?P<single>(?:[^\'\\\n]|\\.)*+)\''
_NUMBER = rb"(?P<number>-?\d+(?:\.\d+)?)(?![\w.:-])"
_SCALAR = re.compile(rb"\s*(?:%s|%s)" % (_STRING, _NUMBER))
_ITEM = re.compile(rb"(?:%s|%s)(?P<key>\s*:)?" % (_STRING, _NUMBER))
_GROUP = re.compile(rb'\s*[\[{](?:"(?:[^"\\\n]|\\.)*+"|[^"\[\]{}])*+[\]}]')
_PARAMETER = re.compile(rb"""(?:[^\s&;"'<>\\#,]|[,'](?=[\w%])|\\/|\\u(?!0026|003[cCeE]|0022))+""")
_LINE = re.compile(rb"[ \t]*([^\r\n]*[^\s])")
_LINE_END = re.compile(rb"""["']?(?:[,;]?[ \t]*(?:[\r\n]|\Z)|[,;] |;(?:var|let|const|\w+ ?=))""")
_WORD = re.compile(rb"""[ \t]*([^\s"'<>\\,;&{}\[\]()]{1,2000})""")
_ELEMENT = re.compile(
    rb"(?:[^<>]{0,300}>)??\s*+(?:<!\[CDATA\[(.{0,4096}?)\]\]>|((?:\s*+[^<>\s]++)++))\s*+</", re.S
)
_OPENS = re.compile(rb"<(?:[\w-]+:)?$")
_VALUE_ATTRIBUTE = re.compile(rb"[^<>]{0,300}?\bval(?:ue)?=")
# A name that is itself a value: <input name="pass" value="x">, {"key": "pass", "value": "x"}, multipart.
_LABEL = re.compile(
    rb"""\s*["']([\w. -]{1,80})["'](?:[^<>{}]{0,200}?\b(?:[Vv]alue|val|content)["']?\s*[:=]|(\r?\n\r?\n))"""
)
_LABELS = frozenset({"name", "Name", "id", "key", "type"})
_COOKIE = re.compile(rb'(?:^|;)\s*[^=;\s]+="?([^;"]+)')
_DIGEST = re.compile(rb'\b(?:response|cnonce)="?([^",\s]+)')
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|apikey|negotiate) +|uuid:")

_MAC = re.compile(rb"(?i)(?<![0-9a-f])(?<!\b[0-9a-f]{2}[:-])[0-9a-f]{2}([:-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}")
_IPV4 = re.compile(rb"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(rb"(?i)(?<![\w:])(?:[23][0-9a-f]{3}|fe80):[0-9a-f:]{2,34}[0-9a-f](?![\w:])")
_VERSION = re.compile(rb"(?i)(?:(?:ver(?:sion)?|firmware|fw|sw|hw|build|rev|release)\w*\W{1,6}|\bv|[a-z]/)$")
_RESOLVERS = frozenset({"1.0.0.1", "1.1.1.1", "8.8.4.4", "8.8.8.8", "9.9.9.9"})
# A cheap test, then the form. Group 1 is the secret.
_FORMS = [
    (re.compile(hint), re.compile(form), kind)
    for hint, form, kind in [
        (rb"eyJ", rb"(?<![\w-])(eyJ[\w-]{6,}+\.[\w-]{4,}+\.[\w-]*)", "token"),
        (rb"PRIVATE KEY", rb"PRIVATE KEY-----(?:\s|\\[rn])*([^-]{16,}?)(?:\s|\\[rn]){0,4}-----END", "token"),
        (rb"earer ", rb"[Bb]earer +((?=[\w.~+/-]{0,99}\d)[\w.~+/-]{8,}=*)", "token"),
        (rb"@", rb"://[^\s/:@\"']*:([^\s/@\"']+)@", "password"),
        (rb"@", rb"://([^\s/:@\"']+)(?::[^\s/@\"']*)?@", "user"),
        # A key as a path segment, as in Hue's first API and Nanoleaf's.
        (
            rb"/api/",
            rb"/api/(?:v\d/)?((?=[\w-]{0,99}[A-Z0-9])[A-Za-z0-9][A-Za-z0-9-]{31,})(?![\w.-])",
            "token",
        ),
        # A name that ends in a MAC address, unless that is the tail of a UUID.
        (rb"[-_][0-9a-fA-F]{12}", rb"(?i)(?<!-[0-9a-f]{4})[-_]((?=\d*[a-f])[0-9a-f]{12})(?![\w-])", "mac"),
        (rb"\.[0-9a-f]{4}\.", rb"(?<![\w.])((?=[\d.]*[a-f])(?:[0-9a-f]{4}\.){2}[0-9a-f]{4})(?![\w.])", "mac"),
    ]
]
_MAC_HINT = re.compile(rb"[:-][0-9a-fA-F]{2}[:-][0-9a-fA-F]{2}[:-][0-9a-fA-F]{2}[:-]")
_IPV4_HINT = re.compile(rb"\.\d{1,3}\.\d{1,3}\.\d")
_IPV6_HINT = re.compile(rb"::|:[0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}:")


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
            if meaning := fields.meaning(field):
                places = _line(data, label.end()) if label[2] else _scalar(data, label.end(), _markup)
                yield from _judge(data, places, field, meaning)
        if meaning := fields.meaning(name):
            found = list(_judge(data, _places(data, match, meaning), name, meaning))
            taken = found[0].end if found and found[0].start <= match.end() + 1 else taken
            yield from found
    yield from _by_form(data)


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
    start, at, sign = name.start(), name.end(), name[0][-1:]
    if sign in b"> ":
        if not _OPENS.search(data, max(0, start - 40), start):
            return []
        if sign == b" " and (attribute := _VALUE_ATTRIBUTE.match(data, at)):
            return _scalar(data, attribute.end(), ENTITY.undo)
        if element := _ELEMENT.match(data, at):
            return [(*element.span(1), bytes) if element[1] else (*element.span(2), ENTITY.undo)]
        return []
    quoted, opens_line = name[0].rstrip(b":= \t")[-1:] in b"\"'", start == 0 or data[start - 1] == 10
    if sign == b"=" and data[at : at + 1] not in b"\"' \t":
        if meaning.kind == "user" and data.find(b"<", max(0, start - 2000), start) >= 0:
            return []  # a page's link to someone's profile, or a variable in its script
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
        return _line(data, at)
    if scalar:
        return scalar
    if group:
        if meaning.kind == "user":
            return []
        numbers = meaning.kind in ("coordinate", "field", "exempt")
        return [
            (*item.span(part), BACKSLASH.undo)
            for item in _ITEM.finditer(data, at, group.end())
            for part in ("double", "single", "number")
            if item[part] is not None and not item["key"] and (numbers or part != "number")
        ]
    if quoted:
        return []
    # In prose and scripts, what follows a name is as often code as a value.
    word = _WORD.match(data, at)
    return [(*word.span(1), bytes)] if word and re.search(rb"\d", word[1]) else []


def _judge(data: bytes, places: list[Place], field: str, meaning: Meaning) -> Iterator[Finding]:
    for start, end, decode in places:
        for kind, first, last in _parts(data[start:end], field.lower(), meaning):
            value = text(decode(data[start + first : start + last]))
            if meaning.holds(value):
                yield Finding(start + first, start + last, kind, field, value)


def _parts(raw: bytes, field: str, meaning: Meaning) -> list[tuple[str, int, int]]:
    """The secret parts of a value that has a structure of its own."""
    kind = meaning.kind
    if kind == "cookie" and (cookies := list(_COOKIE.finditer(raw))):
        return [(kind, *cookie.span(1)) for cookie in cookies[: 1 if field.startswith("set") else None]]
    if kind == "coordinate":
        return [(kind, *number.span()) for number in re.finditer(rb"-?\d+\.\d+", raw) if len(raw) < 60]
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


def _by_form(data: bytes) -> Iterator[Finding]:
    for hint, form, kind in _FORMS:
        if hint.search(data):
            for match in form.finditer(data):
                yield Finding(*match.span(1), kind, "", text(PERCENT.undo(match[1])))
    if _MAC_HINT.search(data):
        for match in _MAC.finditer(data):
            # More pairs make it a fingerprint or a longer address.
            if not re.match(
                rb"[0-9a-fA-F]|%s[0-9a-fA-F]{2}\b" % match[1], data[match.end() : match.end() + 4]
            ):
                yield Finding(*match.span(), "mac", "", match[0].decode())
    for hint, form in ((_IPV4_HINT, _IPV4), (_IPV6_HINT, _IPV6)):
        for match in form.finditer(data) if hint.search(data) else ():
            value, start = match[0].decode(), match.start()
            if _personal(value) and not (form is _IPV4 and _VERSION.search(data, max(0, start - 40), start)):
                yield Finding(*match.span(), "address", "", value)


def _personal(value: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    if address.version == 6 and address.packed[11:13] == b"\xff\xfe":
        return True  # made from a MAC address (RFC 4291, appendix A)
    return address.is_global and not address.is_multicast and value not in _RESOLVERS
