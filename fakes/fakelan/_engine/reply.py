"""What a device sends, before a codec gives it a protocol's shape."""

import builtins
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from .._clock.units import Duration, seconds
from .._errors import UsageError
from .data import MISSING, as_text, encode, plain
from .message import Headers, Payload, lazy

Pairs = tuple[tuple[str, str], ...]

JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
BYTES = "application/octet-stream"
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LINE_BREAK = re.compile(r"[\r\n\0]")


def one_line(what: str, text: str) -> str:
    if _LINE_BREAK.search(text):
        raise UsageError(f"{what} can't hold a line break or NUL: {text!r:.80}")
    return text


@lru_cache(maxsize=4096)
def header(name: str, text: str) -> tuple[str, str]:
    """A header that can't break out of its line."""
    if not _TOKEN.fullmatch(name):
        raise UsageError(f"{name!r:.80} is not a header name")
    one_line(f"header {name}", text)
    if name.lower() == "content-encoding" and text.lower() not in ("gzip", "identity"):
        raise UsageError(f"can't pack a body as {text}: drop the header, use gzip, or give raw wire bytes")
    return name, text


def check_close(close: int, reason: str | None) -> None:
    # RFC 6455 sections 5.5 and 7.4, and the codes registered since.
    if type(close) is int and not (1000 <= close <= 1003 or 1007 <= close <= 1014 or 3000 <= close <= 4999):
        raise UsageError(f"{close} is not a close code that a WebSocket may send")
    if type(close) is int and reason and len(reason.encode()) > 123:
        raise UsageError("a close reason has at most 123 bytes")


class Reply(Payload):
    """Something for a device to send. Give at most one of `json`, `text` and `bytes`; none is a template.

    `status`, `reason`, `headers`, `framing` and `etag` are for HTTP, and `event` and `id` for event streams.
    With `raw`, the body is the wire bytes. `delay` is in seconds on the clock. `close` ends the connection
    afterwards; on a WebSocket it may be a close code, with `reason`.
    """

    status = 200
    reason: str | None = None
    framing: str | None = None
    event: str | None = None
    id: str | None = None
    etag = raw = has_body = False
    delay: float = 0
    close: int = False
    _pairs: Pairs = ()
    media_type: str | None = None
    method: str | None = None  # of a webhook
    _opens: Any = None  # the endpoint that this handshake opens
    _records: Any = None  # of an mDNS answer
    _wire: dict[object, Any] | None = None
    _was_sent = False
    _tagged: Any = None

    def __init__(
        self,
        *,
        json: Any = MISSING,
        text: str | None = None,
        bytes: builtins.bytes | None = None,
        status: int = 200,
        reason: str | None = None,
        headers: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        framing: str | None = None,
        etag: bool = False,
        binary: bool | None = None,
        event: str | None = None,
        id: str | int | None = None,
        raw: bool = False,
        delay: Duration = 0,
        close: int = False,
    ) -> None:
        if (json is not MISSING) + (text is not None) + (bytes is not None) > 1:
            raise UsageError("a reply has one body: json, text or bytes")
        if json is not MISSING:
            self._fill(encode(plain(json)), JSON)
        elif isinstance(text, str):
            self._fill(text.encode(), TEXT)
        elif isinstance(bytes, builtins.bytes | bytearray):
            self._fill(builtins.bytes(bytes), BYTES)
        elif text is not None or bytes is not None:
            raise UsageError("text takes a str, and bytes takes bytes")
        if not isinstance(status, int) or not 100 <= status <= 999:
            raise UsageError(f"a status is a number from 100 to 999, not {status!r}")
        if framing not in (None, "length", "chunks", "close"):
            raise UsageError(f"framing is length, chunks or close, not {framing!r}")
        if close:
            check_close(close, reason)
        pairs = headers.items() if isinstance(headers, Mapping) else headers
        given = {
            "status": int(status),
            "reason": reason and one_line("a reason", reason),
            "_pairs": tuple(
                header(name, each.decode("latin-1") if isinstance(each, builtins.bytes) else as_text(each))
                for name, value in pairs
                for each in (value if isinstance(value, list | tuple) else [value])
            ),
            "framing": framing,
            "etag": etag,
            "binary": bytes is not None if binary is None else binary,
            "event": event and one_line("an event name", event),
            "id": None if id is None else one_line("an event id", str(id)),
            "raw": raw,
            "delay": seconds(delay, "delay"),
            "close": close,
        }
        # Only what differs from the class is kept, since each rendered reply is a copy that the journal holds.
        vars(self).update({name: value for name, value in given.items() if value != getattr(Reply, name)})
        self._heads: dict[object, Any] = {}  # what codecs keep for any body in this envelope

    def _fill(self, body: builtins.bytes, media_type: str) -> None:
        self.body, self.media_type, self.has_body = body, media_type, True

    def _carrying(self, body: builtins.bytes) -> "Reply":
        """The same envelope around another body of the same type. Only for a reply that nobody has read."""
        copy = object.__new__(Reply)
        copy.__dict__ = self.__dict__.copy()
        copy.body = body
        return copy

    def _kept(self) -> dict[object, Any] | None:
        """Where codecs keep this reply's encodings. None the first time: most are never sent again."""
        if self._wire is None and self._was_sent:
            self._wire = {}
        self._was_sent = True
        return self._wire

    @lazy
    def headers(self) -> Headers:
        return Headers(self._pairs)

    def __repr__(self) -> str:
        return f"<reply {self.status} {self.preview()}>"
