"""The usual ways to read a message's parts: header lines, a query or form, a path and XML."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, unquote

# Names and values in wire order, as text or as the bytes that were sent.
Line = tuple[str, str] | tuple[bytes, bytes]
Lines = Iterable[Line]


class Headers(dict[str, str]):
    """Headers by name in any letter case; repeats are joined with commas. `pairs` has them as sent."""

    def __init__(self, lines: Lines = ()) -> None:
        self.pairs = [(_text(name), _text(value)) for name, value in lines]
        for name, value in self.pairs:
            name = name.lower()
            self[name] = f"{self[name]}, {value}" if name in self else value

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


def _text(part: str | bytes) -> str:
    return part if isinstance(part, str) else part.decode("utf-8", "backslashreplace").strip()


def parse_fields(text: str) -> dict[str, Any]:
    """A query or a form. A name that repeats has a list of values."""
    if "%" in text or "+" in text:
        pairs: Any = parse_qsl(text, keep_blank_values=True, errors="backslashreplace")
    else:
        pairs = [pair.partition("=")[::2] for pair in text.split("&") if pair]
    fields = dict(pairs)
    if len(fields) < len(pairs):
        values: dict[str, list[str]] = {}
        for name, value in pairs:
            values.setdefault(name, []).append(value)
        fields.update({name: repeated for name, repeated in values.items() if len(repeated) > 1})
    return fields


def decode_path(raw: str) -> str:
    """Undo percent-encoding, except of "/", which would turn one segment into two."""
    if "%" not in raw:
        return raw
    return "/".join(unquote(part, errors="backslashreplace").replace("/", "%2F") for part in raw.split("/"))


def xml_leaves(source: str | bytes) -> dict[str, str]:
    """The text of the first element of each name, without namespaces. Not XML gives no names."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(source)
    except (ElementTree.ParseError, ValueError, LookupError):
        return {}
    return {node.tag.rpartition("}")[2]: (node.text or "").strip() for node in reversed(list(root.iter()))}
