"""A folder in the making: episodes become rules, and their bodies become files."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ..._engine.data import decode
from ..._engine.template import is_template
from ..address import TEMPLATES
from ..exchange import Headers
from ..folder import BODIES, Folder
from ..redaction import Fields
from ..redaction.layers import binary
from ..report import Report

_LARGE = 300  # exchanges or frames, from which YAML and a file for each small body load too slowly
_INLINE_BYTES = 4096
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
# The fake's connection sets these itself.
_NOT_KEPT = frozenset(
    "age alt-svc connection content-length keep-alive trailer transfer-encoding upgrade".split()  # noqa: SIM905
)
_NOW = "{{ now | date('header') }}"
_SUFFIXES = {"html": "html", "xml": "xml", "css": "css", "javascript": "js", "png": "png", "jp": "jpg"}
encode = msgspec.json.encode
Spec = dict[str, Any]
# What moves a rule's rank. Each outweighs all those below it; the last, the size of a loose pattern.
PATH_CAPTURE = -(10**9)
DECIDING_HEADER = 10**8
SELECTING_HEADER = 10**7
EXACT_BODY = 10**6


@dataclass(eq=False)
class Episode:
    """A client's message, or its connecting, with all that it caused. A reply's "body" is still bytes."""

    time: float
    when: Any
    name: str
    is_bare: bool = False  # it only names what it asks for, as a poll does
    document: Any = None
    ids: dict[tuple[str, ...], Any] = field(default_factory=dict)
    replies: list[Spec] = field(default_factory=list)
    pushes: list[Spec] = field(default_factory=list)
    subscribe: Spec | None = None
    keeps: tuple[str, str] | None = None  # a name in the connection's state, and what goes there
    rank: int = 0  # a rule of higher rank is more specific, and goes first


def parsed(data: bytes) -> Any:
    """A JSON mapping or list, or None."""
    try:
        return decode(data) if data.lstrip()[:1] in (b"{", b"[") else None
    except ValueError:
        return None


def utf8(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _exact(value: str) -> Any:
    return {"$exact": value} if is_template(value) else value


def literal(value: str) -> Any:
    """For where a string is a template: recorded text never is one, and only the markers are filled in."""
    value = binary(value).decode(errors="replace")
    if ".invalid" not in value:
        return _exact(value)
    value = value.replace("{", '{{ "{" }}')
    for marker, template in TEMPLATES.items():
        value = value.replace(marker, template)
    return value


def kept_headers(headers: Headers, also_drop: tuple[str, ...] = (), fixed_date: bool = False) -> Spec:
    """A reply's "headers", without those whose names start with one of `also_drop`. Date is the clock's."""
    pairs = [
        (name, _NOW if lower == "date" and not fixed_date else literal(line))
        for name, value in headers
        if (lower := name.lower()) not in _NOT_KEPT
        and HEADER_NAME.fullmatch(name)
        and not lower.startswith(also_drop)
        # Browsers join the lines of a repeated header with line breaks.
        for line in re.split(r"[\r\n\0]+", value)
    ]
    if not pairs:
        return {}
    return {"headers": dict(pairs) if len(dict(pairs)) == len(pairs) else [dict([pair]) for pair in pairs]}


class Draft:
    """`credentials` are the values in the exchanges for which replay takes any other.

    `size` is the number of exchanges, or of frames if that is more.
    """

    def __init__(
        self, fields: Fields, credentials: set[str], files: Folder, report: Report, size: int, redacted: bool
    ) -> None:
        self.fields, self.credentials, self.files, self.report = fields, credentials, files, report
        self.redacted = redacted
        self._size = size
        self._names: dict[tuple[bytes, str], str] = {}
        self._counts: dict[str, int] = {}

    @property
    def is_large(self) -> bool:
        return self._size > _LARGE

    def rules(self, episodes: Iterable[Episode], retried: bool = False) -> list[Spec]:
        """With `retried`, silence is taken for a lost datagram if the same message was also answered."""
        groups: dict[Hashable, list[Episode]] = {}
        for episode in sorted(episodes, key=lambda each: each.time):
            groups.setdefault(encode(episode.when, order="sorted"), []).append(episode)
        rules = []
        for group in sorted(groups.values(), key=lambda each: -each[0].rank):
            if retried:
                group = [each for each in group if each.replies or each.pushes or each.subscribe] or group
            steps = [self.step(episode) for episode in group]
            while len(steps) > 1 and steps[-1] == steps[-2]:
                steps.pop()
            rule = {"when": group[0].when}
            rules.append(rule | (steps[0] if len(steps) == 1 else {"sequence": steps}))
        return rules

    def step(self, episode: Episode) -> Spec:
        step: Spec = {"subscribe": episode.subscribe} if episode.subscribe else {}
        if episode.keeps:
            step["set"] = {f"connection.{episode.keeps[0]}": f"{{{{ {episode.keeps[1]} }}}}"}
        for key, specs in (("reply", episode.replies), ("push", episode.pushes)):
            if stored := [self.stored(spec, episode.name) for spec in specs]:
                step[key] = stored[0] if len(stored) == 1 else stored
        return step

    def stored(self, spec: Spec, name: str) -> Spec:
        """The reply with its "body" in a file. "type" is a hint for that file's suffix."""
        spec = dict(spec)
        body, media_type, name = spec.pop("body", None), spec.pop("type", ""), spec.pop("name", name)
        if body is None:
            return spec
        as_text = utf8(body)
        if self.is_large and as_text is not None and len(body) <= _INLINE_BYTES and "set" not in spec:
            spec["text"] = _exact(as_text)
        else:
            suffix = next((end for word, end in _SUFFIXES.items() if word in media_type), "")
            if "set" in spec or (not spec.get("raw") and parsed(body) is not None):
                suffix = "json"
            spec["file"] = self._file(name, suffix or ("bin" if as_text is None else "txt"), body)
        if b".invalid" in body and (swaps := {m: t for m, t in TEMPLATES.items() if m.encode() in body}):
            spec["replace"] = swaps
        return spec

    def _file(self, name: str, suffix: str, body: bytes) -> str:
        if (body, suffix) not in self._names:
            stem = re.sub(r"[^a-z0-9]+", "-", name.lower().removesuffix(f".{suffix}")).strip("-")[:80]
            while True:
                count = self._counts[stem] = self._counts.get(stem, 0) + 1
                file = f"{BODIES}/{stem}{f'-{count}' if count > 1 else ''}.{suffix}"
                if self.files.setdefault(file, body) == body:
                    break
            self._names[body, suffix] = file
        return self._names[body, suffix]
