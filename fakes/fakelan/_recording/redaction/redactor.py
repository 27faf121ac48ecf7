"""Learns a capture's secrets, then rewrites its data. Every edit is a splice: the rest stays as it was."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, overload

from . import mappings
from .finder import Finder, Finding
from .forms import MAC, is_word
from .layers import View, base64_like, base64_text, base64_texts, binary, escapings, readable, text
from .names import CREDENTIALS, Fields
from .spellings import Known, distinctive, fit, same_case
from .standins import MAC_PREFIX, digits, in_format, stand_in

_DEPTH = 3  # encodings inside encodings
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")


class Edit(NamedTuple):
    start: int
    end: int
    new: bytes


class Secret(NamedTuple):
    kind: str
    value: str


class Redactor:
    """The secrets of one capture, and their replacing, in bytes and in mappings of named fields alike.

    Give all of a capture to `learn`, in order, and only then to `rewrite`. A mapping is JSON-like, and may
    hold bytes too. Bytes with a `name` are the value of that field, such as a header.

    `found` counts the distinct values by kind and field. `credentials` maps each credential that is long
    enough to be recognised to its stand-in. `originals` maps each stand-in that was written, as it was
    spelled, to what it replaced. No stand-in is given that occurs in `earlier`, the files of a recording that
    is being added to: there it stands for a secret that may be another.
    """

    def __init__(self, fields: Fields, earlier: Iterable[bytes] = ()) -> None:
        self.fields = fields
        self.found: Counter[tuple[str, str]] = Counter()
        self.credentials: dict[str, str] = {}
        self.originals: dict[str, Secret] = {}
        self._earlier = _bare(b"\n".join(earlier))
        self._finder = Finder(fields)
        self._stand_ins: dict[str, str] = {}
        self._secrets: list[Secret] = []
        self._numbers: Counter[str] = Counter()
        self._exempt: set[str] = set()
        self._findings: dict[tuple[bytes, str], list[Finding]] = {}
        self._rewritten: dict[tuple[bytes, str], bytes] = {}
        self._known: Known | None = None

    def learn(self, data: bytes | Mapping[str, Any], name: str = "") -> None:
        self._known = None
        for each in [data] if isinstance(data, bytes) else mappings.documents(data):
            self._learn(each, name, _DEPTH)

    @overload
    def rewrite(self, data: bytes, name: str = "") -> bytes: ...
    @overload
    def rewrite(self, data: Mapping[str, Any]) -> dict[str, Any]: ...
    def rewrite(self, data: bytes | Mapping[str, Any], name: str = "") -> bytes | dict[str, Any]:
        """A copy with stand-ins. Fields keep their types, and bytes that are not text keep their size."""
        if not isinstance(data, bytes):
            return mappings.rewritten(data, self.rewrite)
        if (data, name) not in self._rewritten:
            self._rewritten[data, name] = self._rewrite(data, name, _DEPTH)
        return self._rewritten[data, name]

    def rewrite_known(self, data: bytes) -> bytes:
        """Replaces only what was learned elsewhere, for data that holds stand-ins already."""
        return _splice(data, self._occurrences(data, _DEPTH))

    def _learn(self, data: bytes, name: str, depth: int) -> None:
        if (data, name) in self._findings:
            return
        for finding in self._find(data, name):
            if finding.kind == "exempt":
                self._exempt.add(_identity(finding.value))
            else:
                self._stand_in(finding.kind, finding.value, finding.field)
        for layer in [data, *(each.undo(data) for each in escapings(data))] if depth else ():
            for _, decoded in base64_texts(layer):
                self._learn(decoded, "", depth - 1)

    def _find(self, data: bytes, name: str) -> list[Finding]:
        if (data, name) not in self._findings:
            self._findings[data, name] = self._finder.find(data, name)
        return self._findings[data, name]

    def _rewrite(self, data: bytes, name: str, depth: int) -> bytes:
        occurrences = list(self._occurrences(data, depth))  # first, since it settles the ids' stand-ins
        edits = []
        for start, end, kind, field, value in self._find(data, name):
            if kind != "exempt" and _identity(value) not in self._exempt:
                new = self._stand_in(kind, value, field)
                self.originals[new] = Secret(kind, value)
                edits.append(Edit(start, end, new.encode()))
        return _splice(data, edits + occurrences)

    def _occurrences(self, data: bytes, depth: int) -> Iterator[Edit]:
        if depth:
            for run, decoded in base64_texts(data):
                if (new := self._rewrite(decoded, "", depth - 1)) != decoded:
                    encoded = base64_like(run[0], new)
                    self.originals[text(encoded)] = Secret("token", text(run[0]))
                    yield Edit(*run.span(), encoded)
            for view in (View(data, each) for each in escapings(data)):
                for edit in self._occurrences(view.data, depth - 1):
                    yield edit._replace(start=view.source(edit.start), end=view.source(edit.end))
        for start, end, new, kind in self._spellings().find(data):
            self.originals.setdefault(text(new), Secret(kind, text(data[start:end])))
            yield Edit(start, end, new)

    def _stand_in(self, kind: str, value: str, field: str) -> str:
        key = _identity(value)
        if MAC.fullmatch(value) and len(value) > 12:
            kind = "mac"
        if kind == "mac" and key in ("0" * 12, "f" * 12):
            return value
        decoded = text(base64_text(value.encode())) if _BASE64.fullmatch(value) else ""
        if decoded.isprintable() and len(decoded) > 3 and kind in ("network", "user", "password"):
            return base64.b64encode(self._stand_in(kind, decoded, field).encode()).decode()
        # A MAC address may first be met as a serial number, say. It has the stricter format.
        if key not in self._stand_ins or (kind == "mac" and not self._stand_ins[key].startswith(MAC_PREFIX)):
            self.found[kind, field] += key not in self._stand_ins
            self._stand_ins[key] = self._next(kind, value)
            self._secrets.append(Secret(kind, key if kind == "mac" else value))
            user, colon, password = decoded.partition(":")
            if kind == "token" and colon and password and not user.startswith("{"):  # Basic authentication
                self._stand_in("user", user, field)
                self._stand_in("password", password, field)
        new = self._stand_ins[key]
        if value.isdigit() and kind != "mac" and new.startswith(MAC_PREFIX):
            return str(int(new, 16))
        new = same_case(value, in_format(value, new) if MAC.fullmatch(value) and len(new) == 12 else new)
        if kind in CREDENTIALS and distinctive(value):
            self.credentials[value] = new
        return new

    def _next(self, kind: str, value: str) -> str:
        # Kinds whose stand-ins can look alike share their numbers.
        series = kind if kind in ("mac", "address", "coordinate") else ""
        while True:
            self._numbers[series] += 1
            new = stand_in(kind, value, self._numbers[series])
            if _bare(new.encode()) not in self._earlier:
                return new

    def _spellings(self) -> Known:
        if self._known is None:
            known = self._known = Known()
            for kind, value in sorted(self._secrets, key=lambda each: (each.kind != "mac", len(each.value))):
                key = _identity(value)
                # A network called "Location" must not rename every field of that name.
                if key in self._exempt or (is_word(value) and key in self._finder.names):
                    continue
                if kind == "serial":
                    # A strip's socket has the strip's id and a number, and clients rely on that.
                    for start, end, new, _ in known.find(raw := binary(value)):
                        if end - start >= 12 and 0 < len(raw) - (end - start) <= 5:
                            self._stand_ins[key] = text(raw[:start] + new + raw[end:])
                known.add(kind, value, self._stand_ins[key])
        return self._known


def _bare(data: bytes) -> bytes:
    return data.lower().translate(None, b":-_ .")


def _identity(value: str) -> str:
    return digits(value) if MAC.fullmatch(value) else value.lower()


def _splice(data: bytes, edits: Iterable[Edit]) -> bytes:
    """The data with the edits made.

    Of edits that start together the longest wins, then the first. What sticks out of it is cut too.
    """
    ordered = sorted(edits, key=lambda edit: (edit.start, -edit.end))
    if not ordered:
        return data
    sized, parts, done = not readable(data), [], 0
    for start, end, new in ordered:
        if end > done:
            parts += [data[done:start], fit(new, end - max(start, done)) if sized else new]
            done = end
    return b"".join(parts) + data[done:]
