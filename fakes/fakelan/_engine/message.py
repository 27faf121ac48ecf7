"""The one message that every protocol sends and receives, and the copy of it that rules read."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, NoReturn, Self, TypeVar

from .data import MISSING, as_text, decode
from .frozen import FrozenDict, frozen, thawed
from .parts import Headers, Lines, decode_path, parse_fields, xml_leaves

T = TypeVar("T")
_new, _set = object.__new__, object.__setattr__
_CONTAINERS = (list, dict)


class lazy(Generic[T]):
    """A value that is computed when first read: `functools.cached_property`, without its slow lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


class Message:
    """One request, reply, frame or datagram: named fields and a body. It can't be changed.

    A protocol chooses its own fields, which read as attributes. One whose name starts with an underscore is
    the codec's own, and is not shown. `method`, `target` (a path with its query), `headers` and `status` are
    fields too, and are empty where a protocol has none. `json`, `query` and the like are parsed on each
    read, so what they give is the reader's to change.

    `kind` is "message", or "connect", "close" or "ping" for those events of a connection. `params` holds
    what the rule captured. The rules for `stands_for` apply to this message too, after its own.
    """

    protocol = ""
    kind = "message"
    body = b""
    binary = False
    method: str | None = None
    target = ""
    path = ""
    status: int | None = None
    params: dict[str, str] = FrozenDict()
    stands_for: "Message | None" = None
    # How it is to be sent; see `Reply`.
    has_body = True
    media_type: str | None = None
    raw = False
    delay: float = 0
    close: int = False
    opens: Any = None
    # Where a codec may keep what it works out from all but the body. Copies with another body share it.
    memo: dict[Any, Any] | None = None

    header_lines: Lines = ()  # as they were given
    _endpoint: object = None
    _overhead = 0  # the bytes that it costs the journal, beside its body
    _is_nested = False  # whether a field is a list or a dict

    def __init__(
        self, body: bytes = b"", *, target: str = "", headers: Lines | Mapping[str, str] = (), **fields: Any
    ) -> None:
        for value in fields.values():
            if isinstance(value, _CONTAINERS):
                fields = {name: frozen(each) for name, each in fields.items()}
                fields["_is_nested"] = True
                break
        fields["body"] = body
        if target:
            fields["target"] = target
            is_plain = "?" not in target and "%" not in target
            fields["path"] = target if is_plain else decode_path(target.partition("?")[0])
        if headers:
            fields["header_lines"] = tuple(headers.items() if isinstance(headers, dict) else headers)
        _set(self, "__dict__", fields)

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """The message with exactly these attributes, which it takes over. Lists and dicts must be frozen ones.

        It is three times as fast as the constructor, for a codec that makes very many.
        """
        message = _new(cls)
        _set(message, "__dict__", values)
        return message

    def __setattr__(self, name: str, value: object) -> None:
        self._refuse(name)

    def __delattr__(self, name: str) -> None:
        self._refuse(name)

    def _refuse(self, name: str) -> NoReturn:
        raise AttributeError(f"a message can't be changed; replace({name}=...) gives another")

    def replace(self, body: bytes | None = None, **fields: Any) -> Self:
        """A copy with another body, or with these fields changed."""
        copy, values = _new(type(self)), self.__dict__.copy()
        if fields:
            if "memo" in values:
                values["memo"] = {}
            if "headers" in fields:
                values.pop("header_lines", None)
            if "target" in fields:
                values["target"] = values["path"] = ""
            values.update(Message(self.body, **fields).__dict__)
        if body is not None:
            values["body"] = body
        _set(copy, "__dict__", values)
        return copy

    @property
    def fields(self) -> dict[str, Any]:
        """The fields that it was given, as plain data. `headers` is a list of pairs."""
        found = {name: thawed(value) for name, value in self.__dict__.items() if is_field(name)}
        return {**found, "headers": self.headers.pairs} if self.header_lines else found

    def get(self, name: str, default: Any = None) -> Any:
        """A field that it may not have."""
        return self.__dict__.get(name, default)

    @property
    def text(self) -> str:
        """The body as UTF-8. Other bytes show as escapes; `body` has them exactly."""
        return self.body.decode("utf-8", "backslashreplace")

    @property
    def json(self) -> Any:
        """The body as JSON, or None if it is not JSON."""
        return None if (value := self.document) is MISSING else value

    @property
    def document(self) -> Any:
        """The body as JSON, or MISSING if it is not JSON."""
        try:
            return decode(self.body.removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            return MISSING

    @property
    def query(self) -> dict[str, Any]:
        return parse_fields(self.target.partition("?")[2])

    @property
    def headers(self) -> Headers:
        return Headers(self.header_lines)

    @property
    def form(self) -> dict[str, Any]:
        return parse_fields(self.text)

    @property
    def xml(self) -> dict[str, str]:
        return xml_leaves(self.body)

    @property
    def segments(self) -> list[str]:
        return self.path.split("/")

    def preview(self, width: int = 120) -> str:
        """The protocol's own fields and the start of the body, on one line."""
        own = [pair for pair in self.__dict__.items() if pair[0] not in _TAKEN and pair[0][0] != "_"]
        parts = [f"{name}={_short(value, width)}" for name, value in own]
        return " ".join(filter(None, [*parts, self.preview_body(width)]))

    def preview_body(self, width: int = 120) -> str:
        start = self.body[: 4 * width]
        text = " ".join(start.decode("utf-8", "replace").split())
        if self.binary or not text.isprintable() or "\ufffd" in text[:-1]:
            text = start.hex(" ")
        return text if len(text) <= width and len(start) == len(self.body) else f"{text[:width]}..."

    def __str__(self) -> str:
        line = f"{self.method} {self.target}" if self.method else "" if self.kind == "message" else self.kind
        shown = " ".join(filter(None, [line, str(self.get("status") or ""), self.preview()])) or "(empty)"
        return shown if shown.isprintable() else ascii(shown)

    def __repr__(self) -> str:
        return f"<{self.protocol or 'message'} {self}>"


_TAKEN = frozenset(dir(Message))
_USUAL = ("method", "target", "status")


def is_field(name: str) -> bool:
    """Whether a protocol may give a field this name."""
    return name in _USUAL or not (name.startswith("_") or name in _TAKEN)


def _short(value: Any, width: int) -> str:
    text = value.hex() if isinstance(value, bytes) else as_text(thawed(value))
    return text if len(text) <= width else f"{text[:width]}..."


def _once(part: Any) -> Any:
    return lazy(part.fget)


class Reading(Message):
    """A working copy of a message, for conditions and templates. Each of its parts is parsed once.

    It lasts only while the message is handled, so what was parsed never stays in a journal.
    """

    __setattr__, __delattr__ = object.__setattr__, object.__delattr__  # type: ignore[assignment]
    _message: Message

    text, json, document = _once(Message.text), _once(Message.json), _once(Message.document)
    query, headers, segments = _once(Message.query), _once(Message.headers), _once(Message.segments)
    form, xml = _once(Message.form), _once(Message.xml)

    def __init__(self, message: Message) -> None:
        self.__dict__ = thawed(message.__dict__) if message._is_nested else message.__dict__.copy()
        self._message = message

    def replace(self, body: bytes | None = None, **fields: Any) -> Self:
        return type(self)(self._message.replace(body, **fields))

    def _capturing(self, params: dict[str, str]) -> "Reading":
        """A copy with what a rule captured, which keeps what is parsed already."""
        copy = _new(Reading)
        copy.__dict__ = {**self.__dict__, "params": params, "_message": self._message.replace(params=params)}
        return copy

    @property
    def fields(self) -> dict[str, Any]:
        return self._message.fields

    def preview(self, width: int = 120) -> str:
        return self._message.preview(width)
