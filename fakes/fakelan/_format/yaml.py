"""YAML as its author meant it: `on`, `no`, `08:00` and `007` stay text, and every value knows its line."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from .._engine.data import MISSING, Path
from .._limits import NESTING, YAML_ALIAS_NODES

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS |= {spelling: value for word, value in _WORDS.items() for spelling in (word.title(), word.upper())}
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})|0x[0-9a-fA-F]{1,99}")
# No exponent without a point: 123456e78901 is a MAC address.
_FLOAT = re.compile(
    r"[-+]?((0|[1-9][0-9]{0,99})\.[0-9]+|\.[0-9]+)([eE][-+]?[0-9]{1,2})?|[1-9][eE][-+]?[0-9]{1,2}"
)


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
    """A list or mapping that is being read. `size` and `depth` count what aliases brought in, too."""

    value: Any
    path: Path
    anchor: str | None = None
    key: Any = MISSING
    size: int = 1
    depth: int = 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if text in _WORDS:
        return _WORDS[text]
    return int(text, 0) if _INT.fullmatch(text) else float(text) if _FLOAT.fullmatch(text) else text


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
        self.aliased = 0
        self.line = 1

    def read(self, text: str) -> tuple[Any, dict[Path, int]]:
        self.source = [*text.splitlines(), ""]
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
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
            parent.key = event.value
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
            self._finish(_Open(value, path, event.anchor, depth=0))
        elif isinstance(event, yaml.AliasEvent):
            self._alias(str(event.anchor), path)
        elif len(self.stack) >= NESTING:
            raise YamlError(self.line, f"nested more than {NESTING} levels deep")
        else:
            self.stack.append(
                _Open({} if isinstance(event, yaml.MappingStartEvent) else [], path, event.anchor)
            )

    def _alias(self, name: str, path: Path) -> None:
        if name not in self.anchors:
            raise YamlError(self.line, f"no anchor &{name} is complete before this line")
        target = self.anchors[name]
        self.aliased += target.size
        if self.aliased > YAML_ALIAS_NODES:
            raise YamlError(self.line, f"aliases add more than {YAML_ALIAS_NODES} values")
        if len(self.stack) + target.depth > NESTING:
            raise YamlError(self.line, f"nested more than {NESTING} levels deep")
        self._finish(_Open(target.value, path, size=target.size, depth=target.depth))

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
        parent.depth = max(parent.depth, node.depth + 1)
        if type(parent.value) is list:
            parent.value.append(node.value)
        else:
            parent.value[parent.key], parent.key = node.value, MISSING
