"""A client's message as a flat set of values, any of which may turn out to be what it writes."""

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from typing import Any

from ..._engine.data import MISSING, Path, as_text, get
from ..._engine.parts import parse_fields, xml_leaves
from ..redaction.names import words_of
from .formats import read_body
from .session import Call
from .trees import INNER, is_json, is_record
from .words import NUMBER, VERB_KEYS, is_id, normal

_TOKEN = re.compile(r"""((?<=")[^"]*(?="(?:\s|\Z))|[A-Za-z_]+|-?\d+(?:\.\d+)?)""")
_ARGUMENTS = ("json", "params", "args", "arguments", "command")
_SOAP_ACTION = re.compile(r"<(?:[\w.-]+:)?Body[^>]*>\s*<(?:[\w.-]+:)?([\w.-]+)")


class Request:
    """A client's message as values.

    `values` are by path, from a name in a `when`. `loose` ones vary from run to run, and select nothing. Text that is
    split into tokens, as a path is, has the text between them in `phrases`.
    """

    def __init__(self, call: Call) -> None:
        self.section, self.is_greeting = call.section, call.when is None
        self.values: dict[Path, Any] = {}
        self.loose: dict[Path, Any] = {}
        self.ignored: set[Path] = set()  # the loose ones that a client may leave out
        self.phrases: dict[Path, tuple[str, ...]] = {}
        self.tree: dict[str, Any] = {}
        self.verb, self.verb_path = "", Path()
        when = call.when or {}
        for name, value in call.fields.items():
            if name == "path":
                segments = value.split("/")[1:]
                self._add_phrase(("path",), ("/",) * len(segments) + ("",), segments)
            elif value != {}:
                self._add((name,), value, when.get(name, MISSING))
        self._add_body(call.body, when)
        if not self.verb:
            self._find_verb()
        self.segments: tuple[str, ...] = tuple(v for p, v in self.values.items() if p[0] == "path")
        self._by_value: dict[str, list[Path]] | None = None

    def _add_body(self, data: bytes, when: dict[str, Any]) -> None:
        if "json" in when:
            self._add(("json",), read_body(data).tree, when["json"])
        elif "form" in when:
            self._add(("form",), parse_fields(data.decode(errors="replace")), when["form"])
        elif "bytes" in when:
            self.values["bytes",] = when["bytes"]
        elif data and "text" in when:
            self._add_text(data, when["text"])
        elif "text" in when:
            self.values["text",] = ""

    def _add_text(self, data: bytes, literal: Any) -> None:
        text, body = data.decode(errors="replace"), read_body(data)
        layout = body.layout if body.layout and body.layout.is_markup else None
        elements = xml_leaves(data) if layout else {}
        if layout and elements.keys() >= set(layout.names):
            if action := _SOAP_ACTION.search(text):
                self.verb, self.verb_path = action[1], ("xml", action[1])
                self.values[self.verb_path] = ""
            for name, spelling in zip(layout.names, body.texts, strict=True):
                is_kept = type(literal) is str or re.escape(spelling) in literal["$regex"]
                (self.values if is_kept else self.loose)["xml", name] = elements[name]
        elif type(literal) is not str:
            self.values["text",] = literal
        elif layout:
            self._add_phrase(("text",), layout.parts, body.texts)
            self.verb, self.verb_path = (
                (body.texts[0], ("text", 0)) if "methodName" in body.tree else ("", ())
            )
        else:
            self._split(("text",), text)

    def _split(self, path: Path, text: str) -> None:
        pieces = _TOKEN.split(text)
        self._add_phrase(path, tuple(pieces[::2]), pieces[1::2])
        if len(pieces) > 1 and not NUMBER.fullmatch(pieces[1]):
            self.verb, self.verb_path = pieces[1] + ("?" if "?" in text else ""), (*path, 0)

    def _add_phrase(self, path: Path, parts: tuple[str, ...], tokens: Sequence[str]) -> None:
        self.phrases[path] = parts
        self.values.update(((*path, number), token) for number, token in enumerate(tokens))

    def _add(self, path: Path, value: Any, literal: Any) -> None:
        """Add a value, or each of its parts.

        `literal` is what the literal rule asks of this value, or MISSING if it must be equal.
        """
        if len(path) == 1:
            self.tree[path[0]] = value
        if type(literal) is dict and literal.keys() == {"$present"}:
            self.loose[path] = value
            return
        if type(literal) is dict and literal.keys() == {"$exact"}:
            literal = MISSING
        is_field = len(path) == 2 and path[0] in ("query", "form") and type(value) is str and value[:1] == "{"
        if (
            is_field
            and not (inner := read_body(value.encode(errors="replace"))).layout
            and type(inner.tree) is dict
        ):
            value, literal = {INNER: inner.tree}, MISSING
            self.tree[path[0]] = self.tree[path[0]] | {path[1]: value}
        steps: Any = ()
        if type(value) is dict:
            steps = value
        elif type(value) is list and (path[-1] in _ARGUMENTS or is_id(path[-1]) or is_record(value)):
            steps = range(len(value)) if is_json(path) else ()
        for step in steps:
            inner = MISSING if literal is MISSING else get(literal, (step,))
            is_ignored = inner is MISSING and literal is not MISSING
            self.ignored.update([(*path, step)] * is_ignored)
            self._add((*path, step), value[step], {"$present": True} if is_ignored else inner)
        if steps:
            return
        if not is_json(path) and path[-1] in VERB_KEYS and type(value) is str and " " in value:
            self._split(path, value)
        else:
            self.values[path] = value

    def _find_verb(self) -> None:
        for key in VERB_KEYS[:6]:
            for path in (("json", key), ("json", key, 0), ("query", key), ("form", key)):
                if type(verb := self.values.get(path)) is str:
                    self.verb, self.verb_path = verb, path
                    return
        if type(verb := self.values.get(("json", "type"))) is str and not self.phrases:
            self.verb, self.verb_path = verb, ("json", "type")

    def is_argument(self, path: Path) -> bool:
        """Whether a value is neither what the message is called nor where it is sent."""
        if path[0] == "path":
            return bool(NUMBER.fullmatch(self.values[path]))
        return len(path) > 1 and path != self.verb_path and path[0] != "headers" and path[-1] != "jsonrpc"

    def arguments(self) -> Iterator[tuple[Path, Any]]:
        return ((path, value) for path, value in self.values.items() if self.is_argument(path))

    def holding(self, value: Any) -> list[Path]:
        """The arguments that are this value, however it is spelled."""
        if self._by_value is None:
            self._by_value = {}
            for path, each in self.arguments():
                self._by_value.setdefault(normal(each), []).append(path)
        return self._by_value.get(normal(value), [])

    def route(self, without: Path = ()) -> Hashable:
        """What it is called and where it is sent, whatever the value at `without`."""
        segments = self.segments
        if without[:1] == ("path",):
            segments = tuple(v for p, v in self.values.items() if p[0] == "path" and p != without)
        return self.section, self.values.get(("method",)), self.verb, segments, without

    def key(self, *without: Path, dropped: Container[Path] = ()) -> Hashable:
        """A key that is equal for requests that differ only in these values, in loose ones, and in `dropped` ones."""
        values = frozenset(
            (p, None if p in without else frozen(v)) for p, v in self.values.items() if p not in dropped
        )
        return self.section, self.is_greeting, values, tuple(self.phrases.values())

    def name_of(self, path: Path) -> str:
        """What a value is called. One with no name of its own goes by the words before it."""
        if type(path[-1]) is str and path[-1].lower() not in ("value", "val", "v"):
            return path[-1]
        others = (v for p, v in self.values.items() if p != path and type(v) is str and p[:-1] == path[:-1])
        return " ".join([*(step for step in path[1:-1] if type(step) is str), *others, self.title()])

    def title(self) -> str:
        return self.verb or next((each for each in reversed(self.segments) if words_of(each)), "")

    def says(self) -> set[str]:
        """The words of its name or, if it has none, of all that it holds."""
        if self.verb:
            return set(words_of(self.verb))
        texts = [as_text(step) for path in self.values for step in path[1:] if path[0] != "headers"]
        texts += [v for p, v in self.values.items() if type(v) is str and (p[0] == "query" or len(p) == 1)]
        return {word for text in [self.title(), *texts] for word in words_of(text)}

    def words_of_arguments(self) -> set[str]:
        return {
            word
            for path, value in self.values.items()
            if path[0] != "headers" and len(path) > 1 and type(value) is str
            for word in words_of(value[:40])
        }

    def __str__(self) -> str:
        """Its name in reports, which holds none of its values."""
        place = "/".join(["", *self.segments]) if self.segments else ""
        line = " ".join(filter(None, [self.values.get(("method",)), place]))
        keys = dict.fromkeys(str(p[1]) for p, _ in self.arguments() if type(p[1]) is str and p[0] != "json")
        return (
            "the greeting"
            if self.is_greeting
            else self.verb or f"{line}?{'&'.join(keys)}".strip("?") or "a message"
        )


def frozen(value: Any) -> Hashable:
    """The value in a form that can be hashed, and in which true is not 1."""
    return value if type(value) in (str, int) else (as_text(value),)
