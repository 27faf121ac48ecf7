"""A device file's data, checked against the schema, with errors that name the file, line and field."""

import re
from contextlib import suppress
from types import TracebackType
from typing import Any, TypeVar

import msgspec

from .._engine.data import Path, decode, get
from .._engine.message import lazy
from .._errors import FakelanError, FixtureError, in_plain_words, suggestion
from .sections import FORMAT

T = TypeVar("T")


def as_utf8(raw: bytes, label: str) -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise FixtureError(f"{label}:{line}: not UTF-8 ({error.reason}); save the file as UTF-8") from None


def parse_json(raw: bytes, label: str) -> Any:
    try:
        return decode(raw.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        data = as_utf8(raw, label).encode()
        cause, _, offset = str(error).removesuffix(")").partition(" (byte ")
        position = int(offset or len(data))
        if not data.strip():
            cause = "the file is empty"
        elif offset:
            rest_of_line = data[position:].partition(b"\n")[0].decode(errors="ignore")
            cause += f", at {rest_of_line!r:.40}"
        line = data.count(b"\n", 0, position) + 1
        raise FixtureError(f"{label}:{line}: {cause}") from None


class Document:
    """The data of a device file, with its lines. `label` is the file's name, or the line of Python that gave it."""

    def __init__(self, label: str, data: Any, text: bytes | None = None) -> None:
        self.label = label
        self.data = data
        self._text = text

    @classmethod
    def from_yaml(cls, label: str, raw: bytes) -> "Document":
        from . import yaml

        try:
            data, lines = yaml.parse(as_utf8(raw, label))
        except yaml.YamlError as error:
            raise FixtureError(f"{label}:{error.line}: {error}") from None
        document = cls(label, {} if data is None else data)
        document.lines = lines
        return document

    @lazy
    def lines(self) -> dict[Path, int]:
        """JSON is read without its lines, for speed. It is also YAML, so they can be had when needed."""
        if self._text is not None:
            from . import yaml

            with suppress(yaml.YamlError):
                return yaml.parse(self._text.decode("utf-8-sig").replace("\t", " "))[1]
        return {}

    def locate(self, path: Path) -> tuple["Document", Path]:
        """The file in which a part was written, and its path there."""
        return self, path

    def convert(self, kind: type[T]) -> T:
        version = get(self.data, ("format",))
        if type(version) is int and version != FORMAT:
            advice = "upgrade fakelan" if version > FORMAT else "there is no such format"
            raise Place(self, ("format",)).error(f"{version}, but this fakelan reads {FORMAT}; {advice}")
        try:
            return msgspec.convert(self.data, kind)
        except msgspec.ValidationError as error:
            raise self._explain(str(error), kind) from None

    def _explain(self, text: str, kind: Any) -> FixtureError:
        cause, _, where = text.partition(" - at `")
        steps = re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0])
        path: Path = tuple(name or int(number) for name, number in steps)
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
            hint = suggestion(unknown[1], _keys_at(kind, path))
            return Place(self, (*path, unknown[1])).error(f"unknown key; {hint}")
        return Place(self, path).error(in_plain_words(cause))


def _keys_at(kind: Any, path: Path) -> list[str]:
    """The keys that the format allows at `path` inside a `kind`."""
    from msgspec import inspect

    def members(node: Any) -> list[Any]:
        if isinstance(node, inspect.Metadata):
            return members(node.type)
        return [each for part in node.types for each in members(part)] if hasattr(node, "types") else [node]

    nodes = members(inspect.type_info(kind))
    for step in path:
        inner = [node.item_type for node in nodes if type(step) is int and hasattr(node, "item_type")]
        inner += [f.type for node in nodes for f in getattr(node, "fields", ()) if f.encode_name == step]
        nodes = [each for node in inner for each in members(node)]
    return sorted(field.encode_name for node in nodes for field in getattr(node, "fields", ()))


class Place:
    """Somewhere in a document. `with place:` turns an error inside into one that names it."""

    __slots__ = ("document", "path")

    def __init__(self, document: Document, path: Path = ()) -> None:
        self.document = document
        self.path = path

    def __truediv__(self, step: str | int) -> "Place":
        return Place(self.document, (*self.path, step))

    def each(self, value: Any) -> list[tuple[Any, "Place"]]:
        """For a key that takes one item or a list: the items, with their places."""
        if type(value) is list:
            return [(item, self / number) for number, item in enumerate(value)]
        return [] if value is None else [(value, self)]

    @property
    def field(self) -> str:
        _, path = self.document.locate(self.path)
        steps = (f"[{step}]" if type(step) is int else f".{step}" for step in path)
        return "".join(steps).removeprefix(".")

    @property
    def _file_and_line(self) -> str:
        document, own = self.document.locate(self.path)
        lines, prefixes = document.lines, (own[:n] for n in range(len(own), -1, -1))
        return document.label + next((f":{lines[path]}" for path in prefixes if path in lines), "")

    def __str__(self) -> str:
        has_line = self.document.locate(self.path)[0].lines or not self.path
        return self._file_and_line if has_line else f"{self.document.label} ({self.field})"

    def error(self, cause: object) -> FixtureError:
        return FixtureError(": ".join(filter(None, [self._file_and_line, self.field, str(cause)])))

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, FakelanError) and not isinstance(error, FixtureError):
            raise self.error(error) from None
