"""A message that a device is to send, as a test or a handler writes it."""

import builtins
import re
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from .._clock.units import Duration, seconds
from .._errors import UsageError
from .._table import ReplyKeys
from .data import MISSING, as_text, encode, plain
from .message import Message, is_field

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


def header(name: str, text: str) -> tuple[str, str]:
    """A header that can't break out of its line."""
    if not _TOKEN.fullmatch(name):
        raise UsageError(f"{name!r:.80} is not a header name")
    return name, one_line(f"header {name}", text)


def _header_lines(headers: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> Pairs:
    return tuple(
        header(name, each.decode("latin-1") if isinstance(each, builtins.bytes) else as_text(each))
        for name, value in (headers.items() if isinstance(headers, Mapping) else headers)
        for each in (value if isinstance(value, list | tuple) else [value])
    )


class Reply(Message):
    """A message for a device to send. Give at most one of `json`, `text` and `bytes`; none is a template.

    With `raw`, the body is the wire bytes. `delay` is in seconds on the clock, and `close` ends the
    connection afterwards. The other arguments are the protocol's own keys, such as `status`. They are
    checked when the reply is given to a device, which knows its protocols.
    """

    status: int = 200
    has_body = False

    def __init__(
        self,
        *,
        json: Any = MISSING,
        text: str | None = None,
        bytes: builtins.bytes | None = None,
        headers: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        binary: bool | None = None,
        raw: bool = False,
        delay: Duration = 0,
        close: int = False,
        **fields: Unpack[ReplyKeys],
    ) -> None:
        given: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
        for name in given:
            if not is_field(name):
                raise UsageError(f"a reply takes no {name}=; give its body as json, text or bytes")
        body, media_type = _body(json, text, bytes)
        if media_type:
            given.update(media_type=media_type, has_body=True)
        is_binary = bytes is not None if binary is None else binary
        sending = {
            "binary": is_binary,
            "raw": raw,
            "delay": delay and seconds(delay, "delay"),
            "close": close,
        }
        given.update({name: value for name, value in sending.items() if value})
        super().__init__(body, headers=headers and _header_lines(headers), **given)
        self.__dict__["memo"] = {}

    def __repr__(self) -> str:
        return f"<reply {self}>"


def _body(json: Any, text: str | None, data: bytes | None) -> tuple[bytes, str | None]:
    if (json is not MISSING) + (text is not None) + (data is not None) > 1:
        raise UsageError("a reply has one body: json, text or bytes")
    if json is not MISSING:
        return encode(plain(json)), JSON
    if isinstance(text, str):
        return text.encode(), TEXT
    if isinstance(data, bytes | bytearray):
        return bytes(data), BYTES
    if text is not None or data is not None:
        raise UsageError("text takes a str, and bytes takes bytes")
    return b"", None
