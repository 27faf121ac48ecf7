"""A folder in the making: interactions become rules, and their bodies become files."""

import copy
import re
from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import Any, TypeVar

from ..._engine.data import decode, encode
from ..._engine.template import is_template
from ..address import TEMPLATES, templates_in
from ..exchange import Headers
from ..folder import BODIES, Folder
from ..redaction import Fields
from ..redaction.layers import binary
from ..report import Report
from .interaction import Dialogue, Interaction, Spec

_LARGE = 300  # exchanges or frames, from which YAML and a file for each small body load too slowly
_INLINE_BYTES = 4096
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
# The fake's connection sets these itself.
_NOT_KEPT = frozenset(
    "age alt-svc connection content-length keep-alive trailer transfer-encoding upgrade".split()  # noqa: SIM905
)
_NOW = "{{ now | date('header') }}"
_SUFFIXES = {"html": "html", "xml": "xml", "css": "css", "javascript": "js", "png": "png", "jp": "jpg"}
T = TypeVar("T")


class Rank(IntEnum):
    """What to add to an interaction's `rank`. Each outweighs those below it, and the last any loose pattern."""

    PATH_CAPTURE = -(10**9)
    DECIDING_HEADER = 10**8
    SELECTING_HEADER = 10**7
    EXACT_BODY = 10**6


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
    """Recorded text for a place where strings are templates. Only the markers in it are filled in."""
    value = binary(value).decode(errors="replace")
    if ".invalid" not in value:
        return _exact(value)
    value = value.replace("{", '{{ "{" }}')
    for marker, template in TEMPLATES.items():
        value = value.replace(marker, template)
    return value


def valid_text(value: str) -> str:
    """Recorded text with escapes for the bytes that are not UTF-8, which a device file can't hold."""
    return binary(value).decode(errors="backslashreplace")


def is_header_name(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name))


def without_last_repeats(values: list[T]) -> list[T]:
    """The values up to the first of a run at their end, since a sequence repeats its last one by itself."""
    end = len(values)
    while end > 1 and values[end - 1] == values[end - 2]:
        end -= 1
    return values[:end]


def kept_headers(headers: Headers, also_drop: tuple[str, ...] = (), fixed_date: bool = False) -> Spec:
    """A reply's "headers", without those whose names start with one of `also_drop`. Date is the clock's."""
    pairs = [
        (name, _NOW if lower == "date" and not fixed_date else literal(line))
        for name, value in headers
        if (lower := name.lower()) not in _NOT_KEPT
        and is_header_name(name)
        and not lower.startswith(also_drop)
        # Browsers join the lines of a repeated header with line breaks.
        for line in re.split(r"[\r\n\0]+", value)
    ]
    if not pairs:
        return {}
    return {"headers": dict(pairs) if len(dict(pairs)) == len(pairs) else [dict([pair]) for pair in pairs]}


class FolderBuilder:
    """One device's folder while its protocols write it: the device file's `document`, and the other `files`.

    `credentials` are the values in the exchanges for which replay takes any other, as it does for a value with one
    of the client's `callbacks` (host:port) in it. `ports` has the device's real ports, by protocol. `size` is the
    number of exchanges or of their messages.
    """

    def __init__(
        self, report: Report, fields: Fields | None = None, credentials: Iterable[str] = (), size: int = 0
    ) -> None:
        self.report, self.fields, self.credentials = report, fields or Fields(), set(credentials)
        self.files: Folder = {}
        self.redacted = False  # whether the exchanges hold stand-ins
        self.may_be_shared = False  # whether other tests' recordings can join this one in its folder
        self.is_literal = False  # whether no state is to be learned
        self.document: Spec = {}
        self.dialogues: list[Dialogue] = []
        self.ports: dict[str, list[int]] = {}
        self.callbacks: set[str] = set()
        self.learned: dict[Interaction, tuple[int, Spec]] = {}  # each one's learned rule, with its position
        self._size = size
        self._names: dict[tuple[bytes, str], str] = {}
        self._counts: dict[str, int] = {}

    @property
    def is_large(self) -> bool:
        return self._size > _LARGE

    def copy(self) -> "FolderBuilder":
        """One to try a way of writing the same dialogues."""
        own = copy.copy(self)
        own.document, own.files = copy.deepcopy(self.document), dict(self.files)
        own._names, own._counts = dict(self._names), dict(self._counts)
        return own

    def rules(self, interactions: Iterable[Interaction], retried: bool = False) -> list[Spec]:
        """The rules for these interactions, the learned ones last.

        With `retried`, silence is taken for a lost datagram if the same message was also answered.
        """
        groups: dict[Hashable, list[Interaction]] = {}
        learned: dict[int, Spec] = {}
        for interaction in sorted(interactions, key=lambda each: each.time):
            if interaction in self.learned:
                learned.setdefault(*self.learned[interaction])
                continue
            groups.setdefault(encode(interaction.when, order="sorted"), []).append(interaction)
        rules = []
        for group in sorted(groups.values(), key=lambda each: -each[0].rank):
            if retried:
                group = [each for each in group if each.outputs or each.subscribe] or group
            steps = without_last_repeats([self.step(interaction) for interaction in group])
            rule = {"when": group[0].when}
            rules.append(rule | (steps[0] if len(steps) == 1 else {"sequence": steps}))
        return rules + [learned[position] for position in sorted(learned)]

    def step(self, interaction: Interaction) -> Spec:
        if interaction in self.learned:
            return self.learned[interaction][1]
        step: Spec = {"subscribe": interaction.subscribe} if interaction.subscribe else {}
        if interaction.sets:
            step["set"] = dict(interaction.sets)
        for key, specs in (("reply", interaction.replies), ("push", interaction.pushes)):
            if stored := [self.stored(spec, interaction.name) for spec in specs]:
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
        if swaps := templates_in(body):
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
