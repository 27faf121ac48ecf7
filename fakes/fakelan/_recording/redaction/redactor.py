"""Learns a capture's secrets, then rewrites its bytes. Every edit is a splice: the rest stays as it was."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .finder import Finding, basic_parts, find
from .layers import base64_like, base64_texts, documents, readable, views
from .names import CREDENTIALS, MAC, Fields
from .spellings import Known, distinctive, fit, same_case
from .standins import digits, in_format, stand_in

_DEPTH = 3  # encodings inside encodings
_WORD = re.compile(r"(?!.*[^aeiouyAEIOUY]{4})[A-Za-z][a-z]{1,14}")


class Edit(NamedTuple):
    start: int
    end: int
    new: bytes


def findings(data: bytes, fields: Fields, names: set[str], depth: int = _DEPTH) -> list[Finding]:
    """What fields and forms give away, also under escapes, in order and without overlaps."""
    if data.startswith(BOM_UTF8):
        data = b"\n" * 3 + data[3:]  # so that the first line starts as the others do
    if readable(data):
        found = list(find(data, fields, names))
    else:
        found = [
            finding._replace(start=run.start() + finding.start, end=run.start() + finding.end)
            for run in re.finditer(rb"[\t\n\r -~]{24,}", data)
            for finding in find(run[0], fields, names)
        ]
    for offset, document in documents(data) if depth else ():
        for view in views(document):
            found += [
                finding._replace(
                    start=offset + view.source(finding.start), end=offset + view.source(finding.end)
                )
                for finding in findings(view.data, fields, names, depth - 1)
            ]
    if len(found) < 2:
        return found
    taken, kept = bytearray(len(data)), []
    for finding in found:
        if taken.find(1, finding.start, finding.end) < 0:
            taken[finding.start : finding.end] = b"\1" * (finding.end - finding.start)
            kept.append(finding)
    return sorted(kept)


class Redactor:
    """Give all of a capture to `learn`, in order, and only then to `rewrite`.

    `found` counts the distinct values by kind and field. `credentials` maps each credential that is long
    enough to be recognised to its stand-in. No stand-in is given that occurs in `earlier`, the files of a
    recording that is being added to: there it stands for a secret that may be another.
    """

    def __init__(self, fields: Fields, earlier: Iterable[bytes] = ()) -> None:
        self._earlier = _bare(b"\n".join(earlier))
        self.fields = fields
        self.found: Counter[tuple[str, str]] = Counter()
        self.credentials: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        self._secrets: list[tuple[str, str, str]] = []
        self._numbers: Counter[str] = Counter()
        self._names: set[str] = set()
        self._exempt: set[str] = set()
        self._findings: dict[bytes, list[Finding]] = {}
        self._rewritten: dict[bytes, bytes] = {}
        self._known: Known | None = None

    def learn(self, data: bytes, depth: int = _DEPTH) -> None:
        if data in self._findings:
            return
        for finding in self._find(data):
            if finding.kind == "exempt":
                self._exempt.add(_identity(finding.value))
            else:
                self._stand_in(finding.kind, finding.value, finding.field)
        for layer in [data, *(view.data for view in views(data))] if depth else ():
            for _, decoded in base64_texts(layer):
                self.learn(decoded, depth - 1)

    def rewrite(self, data: bytes, *, known_only: bool = False) -> bytes:
        """In what is not text, each stand-in is fitted to the size of the original."""
        if known_only:
            return _splice(data, self._occurrences(data, _DEPTH))
        if data not in self._rewritten:
            self._rewritten[data] = self._rewrite(data, _DEPTH)
        return self._rewritten[data]

    def _rewrite(self, data: bytes, depth: int) -> bytes:
        edits = [
            Edit(found.start, found.end, self._stand_in(found.kind, found.value, found.field).encode())
            for found in self._find(data)
            if found.kind != "exempt" and _identity(found.value) not in self._exempt
        ]
        return _splice(data, [*edits, *self._occurrences(data, depth)])

    def _occurrences(self, data: bytes, depth: int) -> Iterator[Edit]:
        if depth:
            for run, decoded in base64_texts(data):
                if (new := self._rewrite(decoded, depth - 1)) != decoded:
                    yield Edit(*run.span(), base64_like(run[0], new))
            for view in views(data):
                for edit in self._occurrences(view.data, depth - 1):
                    yield edit._replace(start=view.source(edit.start), end=view.source(edit.end))
        yield from map(Edit._make, self._spellings().find(data))

    def _find(self, data: bytes) -> list[Finding]:
        if data not in self._findings:
            self._findings[data] = findings(data, self.fields, self._names)
        return self._findings[data]

    def _stand_in(self, kind: str, value: str, field: str) -> str:
        key = _identity(value)
        is_mac = kind == "mac" or bool(MAC.fullmatch(value) and len(value) > 12)
        if is_mac and key in ("0" * 12, "f" * 12):
            return value
        if key not in self._stand_ins:
            kind = "mac" if is_mac else kind
            new = self._stand_ins[key] = self._next(kind, value)
            self._secrets.append((kind, key if is_mac else value, new))
            self.found[kind, field] += 1
            if kind in CREDENTIALS and distinctive(value):
                self.credentials[value] = same_case(value, new)
            for part in basic_parts(value) if kind == "token" else ():
                self._stand_in(*part, field)
        elif kind == "mac" and not self._stand_ins[key].startswith("02face"):
            # It was first met as a serial number, say. A MAC address has the stricter format.
            self._stand_ins[key] = self._next(kind, value)
            self._secrets.insert(0, (kind, key, self._stand_ins[key]))
        new = self._stand_ins[key]
        return same_case(value, in_format(value, new) if MAC.fullmatch(value) and len(new) == 12 else new)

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
            self._known = Known()
            # A network called "Location" must not rename every field of that name.
            words = {name.lower() for name in self._names if _WORD.fullmatch(name)}
            for kind, value, new in self._secrets:
                wanted = kind in ("mac", "address") or (distinctive(value) and value.lower() not in words)
                if wanted and _identity(value) not in self._exempt:
                    self._known.add(kind, value, new)
        return self._known


def _bare(data: bytes) -> bytes:
    return data.lower().translate(None, b":-_ .")


def _identity(value: str) -> str:
    return digits(value) if MAC.fullmatch(value) else value.lower()


def _splice(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Of edits that start together the longest wins, then the first. What sticks out of it is cut too."""
    ordered = sorted(edits, key=lambda edit: (edit.start, -edit.end))
    if not ordered:
        return data
    sized, parts, done = not readable(data), [], 0
    for start, end, new in ordered:
        if end > done:
            parts += [data[done:start], fit(new, end - max(start, done)) if sized else new]
            done = end
    return b"".join(parts) + data[done:]
