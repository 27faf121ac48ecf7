"""Values after a colon or an equals sign: YAML, INI, header lines, queries, forms and cookies."""

import re
from collections.abc import Iterator

from ..forms import BYTE_LIST, is_random
from ..layers import BACKSLASH, FORM, PERCENT, text
from ..names import Fields
from .value import Value, trimmed
from .words import QUOTED, is_prose, quoted

_SIGN = re.compile(rb"[:=]")
_LINE = re.compile(rb"(?P<indent>[ \t]*+(?:- ++)?)(?P<content>[^\r\n]*+)")
_SETTING = re.compile(
    rb"""["']?(?P<name>[\w$][\w.\[\]/-]*+(?: \w[\w-]*+){0,3}?)["']?[ \t]*+(?P<sign>:(?!//)|=)"""
)
_WHOLE_QUOTED = re.compile(rb"(?:%b)[,;]?\s*+(?:#.*)?$" % QUOTED)
_BLOCK = re.compile(rb"(?:[&!]\S++ *+)?(?P<text>[|>][-+\d]{0,2})?\s*+(?:#.*)?$")
_MORE_PAIRS = re.compile(rb"&|[;, ] ?[\w.-]++=[^=]")
_PAIR = re.compile(
    rb"""(?<![\w.%%\[\]-])(?P<name>[\w.%%\[\]-]++)
    (?: (?:[ ]?=[ ]?|:[ ]?)(?:%b)
      | =(?![=>])(?P<bare>(?:[^\s&;,"'<>\\]|\\(?!["nr])|[;,'](?=[^\s"'<>)])(?![\w.-]{1,40}+=))++)
      | :[ ](?P<after_colon>(?=[^\s,;]{0,40}\d)[^\s"'<>,;&{}\[\]()=]++)(?!=)
    )"""
    % QUOTED,
    re.X,
)
_PATH = re.compile(rb"""(?:(?<![^\s"'(=])|(?<=:/))/[\w./:%~,@-]{16,}+(?![+=])""")  # base64 has slashes too


def settings(data: bytes, fields: Fields, is_phrase: bool) -> Iterator[Value]:
    """One setting to a line. Deeper lines and list items belong to the name above them."""
    if not _SIGN.search(data):
        return
    lines = [line for line in _LINE.finditer(data) if line["content"].strip()]
    above: list[tuple[int, str]] = []  # the indent and name of each open group
    number = 0
    while number < len(lines):
        line, number = lines[number], number + 1
        indent, (start, end) = len(line["indent"]), trimmed(data, *line.span("content"))
        while above and above[-1][0] >= indent:
            above.pop()
        group = above[-1][1] if above else ""
        setting = _SETTING.match(data, start, end)
        is_tight = setting and setting["sign"] == b":" and data[setting.end() : end][:1].strip()
        if not setting or (is_tight and (group or is_phrase)):
            if group and data[start] not in b"#[]{}<":
                yield _scalar(data, Value(group, start, end))
            continue
        name, start = text(setting["name"]), trimmed(data, setting.end(), end)[0]
        if " " in name and is_prose(name):
            continue
        value, block = Value(name, start, end, group=group), _BLOCK.match(data, start, end)
        if setting["sign"] == b"=":
            is_list = _MORE_PAIRS.search(data, start, end) and not data[
                setting.start("sign") - 1 :
            ].startswith(b" ")
            if not is_list or _WHOLE_QUOTED.match(data, start, end):
                yield _scalar(data, value)
        elif block and not block["text"]:
            above.append((indent, group if fields.chosen(group) else name))
        elif fields.announces(name) in ("password", "token", "field") and not is_phrase:
            first = number
            while number < len(lines) and len(lines[number]["indent"]) > indent:
                if not block and _SETTING.match(lines[number]["content"]):
                    break
                number += 1
            if number > first:
                start = lines[first].start("content") if block else start
                yield _scalar(data, Value(name, *trimmed(data, start, lines[number - 1].end())), bool(block))
            elif not block:
                yield from _members(data, value)
        elif not block and not (is_phrase and " " in (said := value.read(data)) and is_prose(said)):
            yield from _members(data, value)


def _members(data: bytes, value: Value) -> Iterator[Value]:
    """The value, or each item of one such as `[a, b]`. Braces and tags are left to their own readers."""
    raw = data[value.start : value.end]
    if raw[:1] + raw[-1:] == b"[]" and BYTE_LIST.fullmatch(text(raw[1:-1])):
        yield value._replace(start=value.start + 1, end=value.end - 1)
    elif raw[:1] + raw[-1:] == b"[]" and b"{" not in raw:
        for item in re.compile(rb"%b|[^\s,\[\]][^,\[\]]*+" % QUOTED).finditer(data, value.start, value.end):
            yield _scalar(data, value._replace(start=item.start(), end=item.end()))
    elif raw[:1] + raw[-1:] == b"{}" and not raw.startswith(b"{{"):
        for item in re.compile(rb"(\w++): ++([^\s,{}\"'\[][^,{}]*+)").finditer(data, value.start, value.end):
            yield Value(text(item[1]), *trimmed(data, *item.span(2)), group=value.name)
    elif raw not in (b"{", b"["):
        yield _scalar(data, value)


def _scalar(data: bytes, value: Value, is_block: bool = False) -> Value:
    """The value without its quotes, or the comment after it."""
    if is_block:
        return value
    if match := _WHOLE_QUOTED.match(data, value.start, value.end):
        start, end = quoted(match)
        return value._replace(start=start, end=end, escaping=BACKSLASH)
    comment = data.find(b" #", value.start, value.end)
    start, end = trimmed(data, value.start, value.end if comment < 0 else comment)
    is_form = data[start - 1 : start] == b"=" and b" " not in data[start:end]
    return value._replace(start=start, end=end, escaping=FORM if is_form else None)


def pairs(data: bytes) -> Iterator[Value]:
    """Names with values anywhere in a line."""
    for pair in _PAIR.finditer(data) if _SIGN.search(data) else ():
        name = text(PERCENT.undo(pair["name"]))
        if pair["bare"]:
            yield Value(name, *pair.span("bare"), FORM)
        elif pair["after_colon"]:
            yield Value(name, *pair.span("after_colon"))
        else:
            yield Value(name, *quoted(pair), BACKSLASH)


def path_segments(data: bytes) -> Iterator[Value]:
    """Each long segment of a path, named by the segment before it. Hue and Nanoleaf put a key after /api/."""
    for path in _PATH.finditer(data) if b"/" in data else ():
        name, start = "", path.start()
        for segment in text(path[0]).split("/"):
            if re.fullmatch(r"[\w-]{16,}", segment) and is_random(segment):
                yield Value("api key" if name in ("api", "webhook") else name, start, start + len(segment))
            name, start = name if re.fullmatch(r"v\d", segment) else segment, start + len(segment) + 1
