"""YAML as its author meant it: `on`, `no`, `08:00` and `007` stay text, and every value knows its line."""

import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from .._engine.data import MISSING, Path
from .._limits import NESTING, YAML_ALIAS_NODES, YAML_ALIAS_TEXT

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS |= {spelling: value for word, value in _WORDS.items() for spelling in (word.title(), word.upper())}
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})|0x[0-9a-fA-F]{1,99}")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_HEX_WORD = re.compile(r"[0-9eE]{6,}")  # 123e45 is a colour, and 123456789e01 a MAC address
# What YAML takes for one word, where its author left out the space after a key's colon.
_TIGHT_PAIR = re.compile(r"""[A-Za-z_][\w.-]*:(?!//)\S""")
_TIGHT_VALUE = re.compile(r"""[A-Za-z_][\w.-]*:(true|false|null|["'\[{].*)""")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_NO_BREAK = " (there is a no-break space, as in text copied from a page: use a plain one)"
# Whichever of these keys comes first in a path says whether a number there is text or data.
_TEXT_KEYS = {
    "txt",
    "headers",
    "query",
    "form",
    "xml",
    "text",
    "replace",
    "user",
    "password",
    "tokens",
    "secret",
}
_DATA_KEYS = {"state", "fleet", "json", "set", "merge", "let", "each", "connection"}


class YamlError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass
class _Open:
    """A list or mapping that is being read. `size`, `text` and `depth` count what aliases brought in, too."""

    value: Any
    path: Path
    anchor: str | None = None
    key: Any = MISSING
    size: int = 1
    depth: int = 1
    text: int = 0  # characters
    is_flow: bool = False


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INT.fullmatch(text):
        return int(text, 0)
    is_float = _FLOAT.fullmatch(text) and not _HEX_WORD.fullmatch(text) and math.isfinite(float(text))
    return float(text) if is_float else text


def _no_space(pair: str) -> str:
    return f"{pair!r:.60} needs a space after its colon or, if it is one word, quotes"


def _is_text(path: Path) -> bool:
    """Under these keys everything is sent as text, so 1.10 must not become 1.1."""
    if "$json" in path or "$size" in path:  # the operators of a text field that take numbers
        return False
    return next((step in _TEXT_KEYS for step in path if step in _TEXT_KEYS or step in _DATA_KEYS), False)


def parse(text: str) -> tuple[Any, dict[Path, int]]:
    """The document, and the line of each path in it."""
    try:
        return _Reader().read(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        shown = "".join(text.splitlines()[line - 1 : line])
        hint = ' (put a template in quotes: "{{ ... }}")' if re.search(r"[:\[,-] *\{\{", shown) else ""
        near = (each.lstrip(" -") for each in text.splitlines()[max(line - 2, 0) : line])
        if tight := next((each for each in near if _TIGHT_PAIR.match(each) and ": " not in each), None):
            hint = f" ({_no_space(tight)})" if not tight.rstrip().endswith(":") else hint
        hint = " (indent with spaces, not tabs)" if "\t" in shown else hint
        hint = _NO_BREAK if "\xa0" in "".join(text.splitlines()[max(line - 2, 0) : line]) else hint
        raise YamlError(
            line, f"not valid YAML: {error.problem}{hint or f', in {shown.strip()!r:.60}'}"
        ) from None
    except yaml.YAMLError as error:
        raise YamlError(1, f"not valid YAML: {str(error).splitlines()[0]}") from None


class _Reader:
    """Builds values from the parser's events, so that limits hold before anything large is made."""

    def __init__(self) -> None:
        self.lines: dict[Path, int] = {}
        self.anchors: dict[str, _Open] = {}
        self.stack: list[_Open] = []
        self.documents: list[Any] = []
        self.aliased = self.aliased_text = 0
        self.line = 1
        self.key_is_plain = False  # the last key had no quotes

    def read(self, text: str) -> tuple[Any, dict[Path, int]]:
        self.source = [*text.splitlines(), ""]
        for event in yaml.parse(text, Loader=_LOADER):
            self.line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.NodeEvent):
                self._node(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._finish(self.stack.pop())
        return (self.documents or [None])[0], self.lines

    def _node(self, event: yaml.NodeEvent) -> None:
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise YamlError(self.line, f"YAML tags are not supported: {event.tag}")  # type: ignore[attr-defined]
        parent = self.stack[-1] if self.stack else None
        if self.documents and not parent and getattr(event, "value", None) != "":  # a last --- is harmless
            raise YamlError(self.line, "a device file holds one document")
        if parent and type(parent.value) is dict and parent.key is MISSING:
            if not isinstance(event, yaml.ScalarEvent):
                raise YamlError(self.line, 'a key must be text (put a template in quotes: "{{ ... }}")')
            if event.value != event.value.strip("\xa0") and not event.style:
                raise YamlError(self.line, f"odd key {event.value!r}{_NO_BREAK}")
            if event.value in parent.value:
                raise YamlError(self.line, f"the key {event.value!r} is given twice")
            parent.key, parent.text = event.value, parent.text + len(event.value)
            self.key_is_plain = not event.style
            self.lines[*parent.path, event.value] = self.line
            return
        path = (*parent.path, len(parent.value) if parent.key is MISSING else parent.key) if parent else ()
        self.lines.setdefault(path, self.line)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            if type(value) in (int, float) and _is_text(path):
                value = event.value
            if not (event.value or event.style) and re.search(r":\s+#\S", self.source[self.lines[path] - 1]):
                raise YamlError(
                    self.lines[path], "# starts a comment, so this value is empty: put it in quotes"
                )
            if not event.style:
                self._refuse_tight_pair(event, parent, path)
            self._finish(_Open(value, path, event.anchor, depth=0, text=len(event.value)))
        elif isinstance(event, yaml.AliasEvent):
            self._alias(str(event.anchor), path)
        elif len(self.stack) >= NESTING:
            raise YamlError(self.line, f"nested more than {NESTING} levels deep")
        else:
            empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.stack.append(_Open(empty, path, event.anchor, is_flow=bool(getattr(event, "flow_style", 0))))

    def _refuse_tight_pair(self, event: yaml.ScalarEvent, parent: _Open | None, path: Path) -> None:
        """`{on:true}` is a key with no value, and `on:true` on a line of its own is text.

        One such word may be an item of a list: recordings hold search filters such as `- reachable:true`.
        """
        text = event.value
        if not text:
            if parent and parent.is_flow and self.key_is_plain and ":" in str(parent.key):
                raise YamlError(self.lines[path], _no_space(parent.key))
        elif ":" in text and event.start_mark and event.end_mark and not _is_text(path):
            lines = [line.strip() for line in self.source[event.start_mark.line : event.end_mark.line + 1]]
            first = lines[0].removeprefix("-").lstrip()
            is_several = len(lines) > 1 and all(
                _TIGHT_PAIR.match(line) for line in [first, *lines[1:]] if line
            )
            is_one = _TIGHT_VALUE.fullmatch(text) and not (parent and type(parent.value) is list)
            if text.startswith(first[: len(text)]) and (is_several or is_one):
                raise YamlError(self.line, _no_space(first))

    def _alias(self, name: str, path: Path) -> None:
        if name not in self.anchors:
            raise YamlError(self.line, f"no anchor &{name} is complete before this line")
        target = self.anchors[name]
        self.aliased += target.size
        if self.aliased > YAML_ALIAS_NODES:
            raise YamlError(self.line, f"aliases add more than {YAML_ALIAS_NODES} values")
        self.aliased_text += target.text
        if self.aliased_text > YAML_ALIAS_TEXT:
            raise YamlError(self.line, f"aliases add more than {YAML_ALIAS_TEXT} characters")
        if len(self.stack) + target.depth > NESTING:
            raise YamlError(self.line, f"nested more than {NESTING} levels deep")
        self._finish(_Open(target.value, path, size=target.size, depth=target.depth, text=target.text))

    def _finish(self, node: _Open) -> None:
        if type(node.value) is dict and "<<" in node.value:
            bases = node.value.pop("<<")
            for base in bases if type(bases) is list else [bases]:
                if type(base) is not dict:
                    raise YamlError(self.lines[*node.path, "<<"], "<< takes mappings")
                node.value = base | node.value
        if node.anchor:
            self.anchors[node.anchor] = node
        if not self.stack:
            self.documents.append(node.value)
            return
        parent = self.stack[-1]
        parent.size += node.size
        parent.text += node.text
        parent.depth = max(parent.depth, node.depth + 1)
        if type(parent.value) is list:
            parent.value.append(node.value)
        else:
            parent.value[parent.key], parent.key = node.value, MISSING
