"""Finds known values wherever they occur, in time that does not grow with their number."""

import base64
import ipaddress
import re
from collections.abc import Iterator
from typing import NamedTuple

from .layers import binary

_PREFIX = 6  # no spelling is shorter
_SEPARATOR = re.compile(r"[-:_ ]")
_COMMON = frozenset(
    """123456 1234567 12345678 123456789 1234567890 administrator anonymous automatic changeme connected
    disabled disconnected external internal internet localhost password required standard unavailable
    username wireless""".split()  # noqa: SIM905
)
_NUMERIC = re.compile(rb"[-\d.]+")


def distinctive(value: str) -> bool:
    """Whether meeting this value elsewhere is more likely the secret again than chance."""
    if len(value) < _PREFIX or value.lower() in _COMMON or len(set(value)) < 4:
        return False
    return len(value) >= 8 or not (value.isascii() and value.isalpha())


def same_case(found: str, stand_in: str) -> str:
    """Hex and serial numbers keep their letter case; a stand-in made of words has just one."""
    if re.fullmatch(r"[\dA-Fa-fXx\W_]+", stand_in) and found.lower() != found.upper():
        return stand_in.upper() if found.isupper() else stand_in.lower()
    return stand_in


class Spelling(NamedTuple):
    stand_in: bytes
    cased: bool  # it follows the case of what was found
    fragment: bool  # the end of a MAC address, as device names have it


class Known:
    """Distinctive values in their spellings. Escapes are not among these: `layers` undoes them."""

    def __init__(self) -> None:
        self._spellings: dict[bytes, Spelling] = {}
        self._lengths: dict[bytes, list[int]] = {}

    def add(self, kind: str, value: str, stand_in: str) -> None:
        for old, new in dict.fromkeys(_forms(kind, value, stand_in)):
            for variant in dict.fromkeys([old, old.lower(), old.upper()]):
                self._add(binary(variant), new.encode(), cased=True)
                self._add_encoded(binary(variant), same_case(variant, new).encode())
        if kind == "mac":
            self._add(bytes.fromhex(value), bytes.fromhex(stand_in))
            self._add_encoded(bytes.fromhex(value), bytes.fromhex(stand_in))
            if len(set(value[6:])) > 2:
                self._add(value[6:].encode(), stand_in[6:].encode(), cased=True, fragment=True)
        elif kind != "address":
            self._add(binary(value).hex().encode(), stand_in.encode().hex().encode(), cased=True)

    def _add_encoded(self, old: bytes, new: bytes) -> None:
        pairs = [(base64.b64encode(old), base64.b64encode(new))]
        pairs.append((pairs[0][0].rstrip(b"="), pairs[0][1].rstrip(b"=")))
        # Inside longer base64, a value's whole groups of three bytes spell the same wherever it starts.
        fitted = fit(new, len(old))
        for skip in range(3):
            end = skip + (len(old) - skip) // 3 * 3
            if end - skip >= 6:
                pairs.append((base64.b64encode(old[skip:end]), base64.b64encode(fitted[skip:end])))
        for encoded, replacement in pairs:
            self._add(encoded, replacement)
            self._add(encoded.translate(_URL_SAFE), replacement.translate(_URL_SAFE))

    def _add(self, old: bytes, new: bytes, cased: bool = False, fragment: bool = False) -> None:
        old = old.lower()
        if len(old) >= _PREFIX and old not in self._spellings:
            self._spellings[old] = Spelling(new, cased, fragment)
            lengths = self._lengths.setdefault(old[:_PREFIX], [])
            if len(old) not in lengths:
                lengths.append(len(old))
                lengths.sort(reverse=True)

    def find(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The start, end and stand-in of the longest spelling at each offset."""
        lengths, lower = self._lengths, data.lower()
        if not lengths:
            return
        for start in [i for i in range(len(data) - _PREFIX + 1) if lower[i : i + _PREFIX] in lengths]:
            for length in lengths[lower[start : start + _PREFIX]]:
                end = start + length
                spelling = self._spellings.get(lower[start:end]) if end <= len(data) else None
                if spelling and _stands_alone(lower, start, end, spelling):
                    new = spelling.stand_in
                    if spelling.cased:
                        new = same_case(data[start:end].decode("latin-1"), new.decode()).encode()
                    yield start, end, new
                    break


_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def fit(stand_in: bytes, size: int) -> bytes:
    """A stand-in of exactly this size, for where lengths can't change. It keeps its number."""
    return stand_in.rjust(size, b"x")[-size:]


def _stands_alone(data: bytes, start: int, end: int, spelling: Spelling) -> bool:
    """A number must not be part of a longer one, nor a few hex digits part of a hash."""
    before, after = data[max(0, start - 2) : start], data[end : end + 2]
    numeric = _NUMERIC.fullmatch(data, start, end)
    if spelling.fragment:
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
