"""Finds known values wherever they occur, in time that does not grow with their number."""

import base64
import ipaddress
import re
import sys
from collections.abc import Iterator
from itertools import compress, count
from typing import Generic, NamedTuple, TypeVar

from .forms import is_word
from .layers import binary
from .names import vocabulary

T = TypeVar("T")
_PREFIX = 4  # no spelling is shorter. An `Index` reads so many bytes as one number
_SEPARATOR = re.compile(r"[-:_ ]")
_COMMON = vocabulary(
    """123456 1234567 12345678 123456789 1234567890 admin administrator anonymous auto automatic changeme connected
    default device disabled disconnected external guest hidden internal internet localhost open operator password
    private public required root secret standard system test unavailable user username viewer wireless"""
)
_NUMERIC = re.compile(rb"[-\d.]+")


def distinctive(value: str) -> bool:
    """Whether meeting this value elsewhere is more likely the secret again than chance."""
    if len(value) < 6 or value.lower() in _COMMON or len(set(value)) < 4:
        return False
    return len(value) >= 8 or not (value.isascii() and value.isalpha())


def same_case(found: str, stand_in: str) -> str:
    """Hex and serial numbers keep their letter case; a stand-in made of words has just one."""
    if re.fullmatch(r"[\dA-Fa-fXx\W_]+", stand_in) and found.lower() != found.upper():
        return stand_in.upper() if found.isupper() else stand_in.lower()
    return stand_in


class Spelling(NamedTuple):
    """One way to write a secret.

    `extent` says what it must be to count: "any" text, a whole "word" or "value", or a MAC's "end".
    """

    stand_in: bytes
    kind: str
    cased: bool  # it follows the case of what was found
    extent: str


class Index(Generic[T]):
    """A set of strings that are searched for all at once, in any letter case."""

    def __init__(self) -> None:
        self._entries: dict[bytes, T] = {}
        self._lengths: dict[int, list[int]] = {}  # of the strings with each prefix

    def add(self, string: bytes, entry: T) -> None:
        string = string.lower()
        if len(string) >= _PREFIX and string not in self._entries:
            self._entries[string] = entry
            lengths = self._lengths.setdefault(_prefix(string, 0), [])
            if len(string) not in lengths:
                lengths.append(len(string))
                lengths.sort(reverse=True)

    def find(self, data: bytes) -> Iterator[tuple[int, int, T]]:
        """The start, end and entry of each occurrence. Of those that start together, the longer comes first."""
        lengths, lower = self._lengths, data.lower()
        if not lengths:
            return
        starts, view = list[int](), memoryview(lower)
        for first in range(min(_PREFIX, len(data))):  # so that the loop over all the bytes runs in C
            prefixes = view[first : len(data) - (len(data) - first) % _PREFIX].cast("I")
            starts += compress(count(first, _PREFIX), map(lengths.__contains__, prefixes))
        for start in sorted(starts):
            for end in (start + length for length in lengths[_prefix(lower, start)]):
                if end <= len(data) and (entry := self._entries.get(lower[start:end])) is not None:
                    yield start, end, entry


def _prefix(data: bytes, start: int) -> int:
    return int.from_bytes(data[start : start + _PREFIX], sys.byteorder)


class Known:
    """Secrets in their spellings. Escapes are not among these: `layers` undoes them."""

    def __init__(self) -> None:
        self._index: Index[Spelling] = Index()

    def add(self, kind: str, value: str, stand_in: str) -> None:
        def add(old: bytes, new: bytes, cased: bool = False, extent: str = "any") -> None:
            self._index.add(old, Spelling(new, kind, cased, extent))

        if kind == "personal" and (is_word(value) or len(value) < 8):
            return  # a city also names a time zone, and a postcode is just a number
        if kind not in ("mac", "address") and not distinctive(value):
            least = {"password": 4, "token": 4, "network": 6, "user": 6}.get(kind)
            if least and len(value) >= least and value.lower() not in _COMMON and not value.isdigit():
                add(binary(value), stand_in.encode(), extent="value")
            return
        for old, new in dict.fromkeys(_forms(kind, value, stand_in)):
            for variant in dict.fromkeys([old, old.lower(), old.upper()]):
                add(binary(variant), new.encode(), True, "word" if is_word(old) else "any")
                for encoded in _in_base64(binary(variant), same_case(variant, new).encode()):
                    add(*encoded)
        if kind == "mac":
            packed = bytes.fromhex(value), bytes.fromhex(stand_in)
            for each in (packed, *_in_base64(*packed)):
                add(*each)
            if len(set(value[6:])) > 2:
                add(value[6:].encode(), stand_in[6:].encode(), True, "end")
        elif kind != "address":
            add(binary(value).hex().encode(), stand_in.encode().hex().encode(), True)

    def find(self, data: bytes) -> Iterator[tuple[int, int, bytes, str]]:
        """The start, end, stand-in and kind of the longest spelling at each offset."""
        last = -1
        for start, end, spelling in self._index.find(data):
            if start != last and _stands_alone(data, start, end, spelling.extent):
                new, last = spelling.stand_in, start
                if spelling.cased:
                    new = same_case(data[start:end].decode("latin-1"), new.decode()).encode()
                yield start, end, new, spelling.kind


def _in_base64(old: bytes, new: bytes) -> Iterator[tuple[bytes, bytes]]:
    pairs = [(base64.b64encode(old), base64.b64encode(new))]
    pairs.append((pairs[0][0].rstrip(b"="), pairs[0][1].rstrip(b"=")))
    # Inside longer base64, a value's whole groups of three bytes spell the same wherever it starts.
    fitted = fit(new, len(old))
    for skip in range(3):
        end = skip + (len(old) - skip) // 3 * 3
        if end - skip >= 6:
            pairs.append((base64.b64encode(old[skip:end]), base64.b64encode(fitted[skip:end])))
    for encoded, replacement in pairs:
        yield encoded, replacement
        yield encoded.translate(_URL_SAFE), replacement.translate(_URL_SAFE)


_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def fit(stand_in: bytes, size: int) -> bytes:
    """A stand-in of exactly this size, for where lengths can't change. It keeps its number."""
    return stand_in.rjust(size, b"x")[-size:]


def _stands_alone(data: bytes, start: int, end: int, extent: str) -> bool:
    """A number must not be part of a longer one, nor a few hex digits part of a hash."""
    before, after = data[max(0, start - 2) : start].lower(), data[end : end + 2].lower()
    numeric = _NUMERIC.fullmatch(data, start, end)
    if extent == "value":
        return bool(re.search(rb"""(?:^|["'>=]|: )$""", before) and re.match(rb"""$|["'<&;\r\n]""", after))
    if extent == "word":
        return not (before[-1:].isalpha() or after[:1].isalpha())
    if extent == "end":
        opens = rb"(?:[a-z][-_]|[g-z]|\[)$" if numeric else rb"(?:^|[^0-9a-f#])$"
        return bool(re.search(opens, before)) and not re.match(rb"[0-9a-f]", after)
    return not (numeric and (re.search(rb"\d\.?$", before) or re.match(rb"\.?\d", after)))


def _forms(kind: str, value: str, stand_in: str) -> Iterator[tuple[str, str]]:
    """The value with other separators, each with the stand-in to match."""
    yield value, stand_in
    if kind == "mac":
        for separator, step in ((":", 2), ("-", 2), ("_", 2), (" ", 2), (".", 4)):
            old, new = (
                separator.join(v[i : i + step] for i in range(0, 12, step)) for v in (value, stand_in)
            )
            yield old, new
    elif kind == "address":
        yield value.replace(".", "-"), stand_in.replace(".", "-")
        yield ipaddress.ip_address(value).exploded, stand_in
    elif kind == "coordinate":
        yield value.lstrip("+-"), stand_in
    else:
        yield value.replace(" ", "+"), stand_in
        if len(_SEPARATOR.sub("", value)) >= 8:
            for separator in ("", "-", "_", ":", " "):
                keeps = bool(separator) or kind in ("password", "network", "user")
                yield _SEPARATOR.sub(separator, value), stand_in if keeps else _SEPARATOR.sub("", stand_in)
