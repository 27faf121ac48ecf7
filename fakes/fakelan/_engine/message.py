"""What arrives at a device, whatever the protocol. Fields are parsed when first read."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import parse_qsl, unquote

from .data import MISSING, decode

if TYPE_CHECKING:
    pass

T = TypeVar("T")


class lazy(Generic[T]):
    """`functools.cached_property`, without the lock that makes it slow before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self.compute(instance)
        setattr(instance, self.compute.__name__, value)
        return value


class Headers(dict[str, str]):
    """Headers by name in any letter case; repeats are joined with commas. `pairs` has them as sent."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.pairs = list(pairs)
        for name, value in self.pairs:
            name = name.lower()
            self[name] = f"{self[name]}, {value}" if name in self else value

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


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


class Payload:
    """A body, and the ways to read it."""

    body = b""
    binary = False

    @lazy
    def text(self) -> str:
        """The body as UTF-8. Other bytes show as escapes; `body` has them exactly."""
        return self.body.decode("utf-8", "backslashreplace")

    @lazy
    def json(self) -> Any:
        """The body as JSON, or None if it is not JSON."""
        return None if (value := self._decode()) is MISSING else value

    @lazy
    def document(self) -> Any:
        """The engine's own reading, which the state may come to share, or MISSING."""
        return self._decode()

    def _decode(self) -> Any:
        try:
            return decode(self.body.removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            return MISSING

    def preview(self, width: int = 120) -> str:
        """The start of the body on one line, safe to print."""
        start = self.body[: 4 * width]
        text = " ".join(start.decode("utf-8", "replace").split())
        if self.binary or not text.isprintable() or "\ufffd" in text[:-1]:
            text = start.hex(" ")
        return text if len(text) <= width and len(start) == len(self.body) else f"{text[:width]}..."


class Message(Payload):
    """One request, frame or datagram.

    `kind` is "message", or "connect", "close" or "ping" for those events of a connection. `target` is the
    path and query as sent; a WebSocket message has its handshake's. `params` holds what the rule captured.
    """

    kind = "message"
    method: str | None = None
    params: dict[str, str] = {}
    status: int | None = None  # of a webhook's answer, or a close frame
    _raw_headers: Iterable[tuple[bytes, bytes]] = ()
    _endpoint: object = None
    # HTTP: how the reply must be framed for this client.
    _variant = 0

    def __init__(self, protocol: str, body: bytes = b"", target: str = "") -> None:
        self.protocol = protocol
        self.body = body
        self.target = target
        self._size = len(body)  # what it costs the journal
        self.path = (
            target if "?" not in target and "%" not in target else decode_path(target.partition("?")[0])
        )

    @lazy
    def query(self) -> dict[str, Any]:
        return parse_fields(self.target.partition("?")[2])

    @lazy
    def headers(self) -> Headers:
        return Headers(
            (name.decode("latin-1"), value.decode("utf-8", "backslashreplace").strip())
            for name, value in self._raw_headers
        )

    @lazy
    def form(self) -> dict[str, Any]:
        return parse_fields(self.text)

    @lazy
    def xml(self) -> dict[str, str]:
        return xml_leaves(self.body)

    @lazy
    def segments(self) -> list[str]:
        return self.path.split("/")

    def _but(self, cls: type["Message"] | None = None, **changes: Any) -> Any:
        """A copy with these fields changed."""
        copy = object.__new__(cls or Message)
        vars(copy).update(vars(self), **changes)
        return copy

    def __str__(self) -> str:
        line = f"{self.method} {self.target}" if self.method else "" if self.kind == "message" else self.kind
        shown = " ".join(filter(None, [line, str(self.status or ""), self.preview()])) or "(empty)"
        return shown if shown.isprintable() else ascii(shown)

    def __repr__(self) -> str:
        return f"<{self.protocol} {self}>"


class Request(Message):
    """A message as a handler sees it: with its `device`, and the `connection`'s own state to change."""

    device: Any
    connection: dict[str, Any]
