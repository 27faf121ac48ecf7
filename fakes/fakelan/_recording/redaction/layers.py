"""Looks under encodings (URL, JSON and XML escapes, base64), and maps what it finds back to the bytes."""

import base64
import binascii
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{12,}={0,2}")


def text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def binary(value: str) -> bytes:
    return value.encode("utf-8", "surrogateescape")


def readable(data: bytes) -> bool:
    """Whether this is text, in which fields can be found. Older devices send Latin-1, which counts."""
    if _CONTROL.search(data):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return len(data.decode("ascii", "ignore")) > 0.8 * len(data)
    return True


class Escaping:
    """One way to escape characters: the `pattern` of an escape, and how to `decode` one."""

    def __init__(self, pattern: bytes, decode: Callable[[bytes], bytes]) -> None:
        self.pattern = re.compile(pattern)
        self.decode = lru_cache(maxsize=4096)(decode)

    def undo(self, data: bytes) -> bytes:
        return self.pattern.sub(lambda match: self.decode(match[0]), data)


PERCENT = Escaping(rb"%[0-9A-Fa-f]{2}", lambda escape: bytes.fromhex(escape[1:].decode()))
FORM = Escaping(rb"\+|%[0-9A-Fa-f]{2}", lambda escape: b" " if escape == b"+" else PERCENT.decode(escape))
VERBATIM = Escaping(rb"\A(?!)", bytes)
DOUBLED_QUOTE = Escaping(rb'""', lambda _: b'"')
BACKSLASH = Escaping(
    rb'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])',
    lambda escape: json.loads(b'"%s"' % escape).encode("utf-8", "replace"),
)
ENTITY = Escaping(
    rb"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});",
    lambda escape: html.unescape(escape.decode()).encode(),
)


class View:
    """Bytes with one escaping undone."""

    def __init__(self, source: bytes, escaping: Escaping) -> None:
        self._here, self._there = [0], [0]
        parts = []
        for match in escaping.pattern.finditer(source):
            before, decoded = source[self._there[-1] : match.start()], escaping.decode(match[0])
            parts += [before, decoded]
            self._here.append(self._here[-1] + len(before) + len(decoded))
            self._there.append(match.end())
        self.data = b"".join(parts) + source[self._there[-1] :]

    def source(self, offset: int) -> int:
        """Where an offset into `data` lies in the escaped bytes."""
        index = bisect_right(self._here, offset) - 1
        return self._there[index] + offset - self._here[index]


def escapings(data: bytes) -> list[Escaping]:
    """The escapings that occur in text of unknown syntax."""
    return [each for each in (BACKSLASH, PERCENT, ENTITY) if each.pattern.search(data)]


def base64_text(run: bytes) -> bytes:
    """The text that this base64 holds, or nothing."""
    try:
        decoded = base64.urlsafe_b64decode(run + b"==")
        decoded.decode()
    except (binascii.Error, UnicodeDecodeError):
        return b""
    return b"" if _CONTROL.search(decoded) else decoded


def base64_texts(data: bytes) -> Iterator[tuple[re.Match[bytes], bytes]]:
    """Each run of base64 that holds text, with that text."""
    return ((run, decoded) for run in _BASE64.finditer(data) if (decoded := base64_text(run[0])))


def base64_like(run: bytes, data: bytes) -> bytes:
    """`data` in the alphabet and padding of `run`."""
    encoded = base64.b64encode(data, b"-_" if b"-" in run or b"_" in run else None)
    return encoded.rstrip(b"=") if len(run) % 4 else encoded
