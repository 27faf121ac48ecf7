"""The attribute values and the text of XML and HTML, each under the name that the markup gives it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..layers import ENTITY, VERBATIM, text
from ..names import Fields, vocabulary
from .literals import literals
from .tables import is_heading, table
from .value import Value, trimmed

_TOKEN = re.compile(
    rb"""
      <!\[CDATA\[(?P<verbatim>.*?)(?:\]\]>|\Z)
    | <!--(?P<comment>.*?)(?:-->|\Z)
    | <(?P<closes>/)?(?P<tag>[A-Za-z_?!][\w:.-]*+)(?P<attributes>(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+)>
    | (?P<text>.[^<]*+)
    """,
    re.X | re.S,
)
_ATTRIBUTE = re.compile(rb"""([\w:.-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++)))?""")
_SCRIPT_END = re.compile(rb"(?i)</(?:script|style)|\Z")
_VOID = vocabulary("br hr img input link meta ?xml !doctype")
# Elements that say nothing of their content, and so pass on the name that they were given.
_WRAPPERS = vocabulary("b i em strong span font code div p dd td value string int integer real double data")
# Elements whose text names what follows, and elements whose text is for people to read.
_LABELS = vocabulary("name key dt")
_CAPTIONS = vocabulary("a button label legend option th title h1 h2 h3 h4 h5 h6")
_BUTTONS = vocabulary("submit button reset checkbox radio")


@dataclass
class _Element:
    tag: str
    name: str
    group: str = ""


@dataclass
class _Table:
    """The rows so far. A cell is its first text."""

    rows: list[list[Value]] = field(default_factory=list)
    cell_is_open: bool = False


def markup(data: bytes, fields: Fields) -> Iterator[Value]:
    stack, tables, label, at = [_Element("", "")], [_Table()], "", 0
    while token := _TOKEN.match(data, at):
        at, element, current = token.end(), stack[-1], tables[-1]
        if not token["tag"]:
            kind = token.lastgroup or ""
            start, end = trimmed(data, *token.span(kind))
            if start == end or data[start:end] == b"&nbsp;":
                continue
            value = Value(element.name, start, end, ENTITY if kind == "text" else VERBATIM, element.group)
            said = value.read(data)
            if kind == "comment":
                yield Value("", start, end, VERBATIM)
            elif current.cell_is_open:
                current.rows[-1][-1], current.cell_is_open = value, False
            else:
                is_named = label and element.tag not in _CAPTIONS and not is_heading(said, fields)
                yield value._replace(name=label) if is_named and not fields.announces(value.name) else value
                label = said if len(said) < 40 and (element.tag in _LABELS or said.endswith(":")) else ""
            continue
        name = text(token["tag"]).rpartition(":")[2]
        tag = name.lower()
        if token["closes"]:
            # HTML leaves some elements open, so look a little way up.
            depth = next((n for n in range(1, min(len(stack), 9)) if stack[-n].tag == tag), 0)
            del stack[len(stack) - depth :]
            if tag == "table" and len(tables) > 1:
                yield from table(data, tables.pop().rows, fields)
            current.cell_is_open &= tag not in ("td", "th")
            label = label if tag in _WRAPPERS | _LABELS | {"label"} and tag != "p" else ""
            continue
        attributes = {
            text(each[1]).lower(): Value(text(each[1]), *each.span(each.lastindex or 0), ENTITY, name)
            for each in _ATTRIBUTE.finditer(data, *token.span("attributes"))
            if each.lastindex != 1
        }
        own = _own_name(data, name, attributes, fields)
        if tag == "option" and b'value=""' not in token[0]:  # a choice among the networks that were found
            own = element.name if fields.announces(element.name) == "network" else own
        yield from _attributes(data, attributes, own, fields)
        if tag not in _WRAPPERS:
            label = ""
        if tag in ("script", "style") and not token[0].endswith(b"/>"):
            closing = _SCRIPT_END.search(data, at)
            assert closing
            yield from literals(data, fields, at, closing.start(), is_code=b"json" not in token[0])
            at = closing.start()
        elif tag == "table":
            tables.append(_Table())
        elif tag == "tr":
            current.rows.append([])
        elif tag in ("td", "th"):
            current.rows = current.rows or [[]]
            current.rows[-1].append(Value("", at, at))
            current.cell_is_open = True
        if tag not in _VOID and not token[0].endswith(b"/>"):
            inherits = fields.chosen(element.name) or (
                own == name and tag in _WRAPPERS and tag not in ("p", "div")
            )
            stack.append(
                _Element(tag, element.name, element.group) if inherits else _Element(tag, own, element.name)
            )
    for each in tables:
        yield from table(data, each.rows, fields)


def _own_name(data: bytes, tag: str, attributes: dict[str, Value], fields: Fields) -> str:
    """What an element's value is called: `<input name="pin">`, `<span id="ssid">`, or else its tag."""
    said = {key: attributes[key].read(data) for key in ("name", "id", "key", "type") if key in attributes}
    if tag.lower() in _CAPTIONS - {"option"} or said.get("type") in _BUTTONS or fields.announces(tag):
        return tag
    return next(filter(fields.announces, said.values()), said.get("name", tag))


def _attributes(data: bytes, attributes: dict[str, Value], own: str, fields: Fields) -> Iterator[Value]:
    for key, value in attributes.items():
        if key.startswith("on") and b"(" in data[value.start : value.end]:
            yield from literals(data, fields, value.start, value.end, is_code=True)
        elif key == "accesskey" and value.end - value.start == 1:
            continue  # HTML's keyboard shortcut
        elif key in ("value", "val", "content") and not fields.chosen(key):
            yield value._replace(name=own, group="")
        else:
            # The name of an element's setting is not the setting, unless it is a network's.
            is_label = key in ("name", "id", "key") and value.read(data) == own
            yield value._replace(group="") if is_label else value
