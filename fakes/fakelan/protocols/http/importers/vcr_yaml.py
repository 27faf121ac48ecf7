"""The YAML that vcrpy writes, read as plain data. No Python object that it names is ever made."""

import base64
from typing import Any

import yaml

from ...._limits import NESTING, YAML_ALIAS_NODES

_TAGS = "tag:yaml.org,2002:"
_TYPES = yaml.SafeLoader("")


class Unquoted(str):
    """A scalar that may stand for a number or a boolean."""

    __slots__ = ()

    def typed(self) -> Any:
        tag = _TYPES.resolve(yaml.ScalarNode, self, (True, False))
        if tag.removeprefix(_TAGS) not in ("int", "float", "bool"):
            return str(self)
        return _TYPES.yaml_constructors[tag](_TYPES, yaml.ScalarNode(tag, self))


class PythonObject(dict[str, Any]):
    """The attributes of an object that is no plain data, such as aiohttp's FormData."""


def _untagged(tag: str, value: Any) -> Any:
    """The data in an object that PyYAML wrote."""
    if "python/object" not in tag:
        return value
    fields = value if isinstance(value, dict) else {"args": value}
    try:
        match tag.rpartition(".")[2], fields:
            case "istr" | "URL" | "iter" | "list" | "frozenset", {"args": [content]}:
                return content
            case "BytesIO" | "StringIO", {"state": [content, *_]}:
                return content
            case "bytearray", {"args": [content, *_]}:
                return content.encode("latin-1") if isinstance(content, str) else content
            case "OrderedDict", {"args": [pairs]}:
                return {str(key): item for key, item in pairs}
            case "OrderedDict" | "defaultdict", {"dictitems": content}:
                return content
            case "MultiDict" | "CIMultiDict", {"args": [pairs]}:
                return pairs
    except (TypeError, ValueError):
        pass
    return PythonObject(fields)


def parse_yaml(source: str) -> Any:
    """Mappings, lists, strings, bytes and None. Bad input is a ValueError, or too deep a RecursionError."""
    stack: list[list[Any]] = [[]]
    starts: list[tuple[str | None, int, str | None]] = []
    anchors: dict[str | None, tuple[Any, int]] = {}
    size = aliased = 0  # in units of about one value, so that aliases can't multiply a large body
    try:
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            value: Any
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                starts.append((event.anchor, size, event.tag))
                if len(starts) > NESTING:
                    raise RecursionError
                continue
            if isinstance(event, yaml.ScalarEvent):
                value, (anchor, start) = event.value, (event.anchor, size)
                size += 1 + len(value) // 1024
                if event.tag == f"{_TAGS}binary":
                    value = base64.b64decode(value)
                elif not event.style and not event.tag:
                    value = None if value in ("null", "~", "") else Unquoted(value)
            elif isinstance(event, yaml.CollectionEndEvent):
                value, (anchor, start, tag) = stack.pop(), starts.pop()
                if isinstance(event, yaml.MappingEndEvent):
                    value = dict(zip(map(str, value[::2]), value[1::2], strict=True))
                if tag:
                    value = _untagged(tag, value)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors and all(event.anchor != each[0] for each in starts):
                    raise ValueError(f"the alias at line {event.start_mark.line + 1} has no anchor")  # type: ignore[union-attr]
                (value, weight), anchor, start = anchors.get(event.anchor, (None, 0)), None, size
                size, aliased = size + weight, aliased + weight
                if aliased > YAML_ALIAS_NODES + size - aliased:
                    raise ValueError(f"its aliases add more than {YAML_ALIAS_NODES} values")
            else:
                continue
            anchors[anchor] = value, size - start
            stack[-1].append(value)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"not valid YAML or JSON{f' at line {mark.line + 1}' if mark else ''}") from None
    if len(stack[0]) > 1 and any(stack[0][1:]):
        raise ValueError("it holds several YAML documents; give each a file")
    return stack[0][0] if stack[0] else None
