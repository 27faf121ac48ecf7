"""Renders a reply that a device file describes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec import json

from .data import MISSING, as_text, decode, encode, put, same
from .reply import Pairs, Reply
from .rule import Absent, Declined
from .scope import Scope
from .template import Fixed, Render


class Bodies(Protocol):
    """A device's data files, by name."""

    in_state: dict[str, str]  # the name of the one state document that was read from each

    def find(self, name: str) -> str | None: ...
    def is_absent(self, name: str) -> bool: ...
    def is_json(self, name: str) -> bool: ...
    def link_to(self, name: str) -> object: ...
    def text(self, name: str) -> str: ...
    def body(self, name: str) -> bytes: ...
    def json(self, name: str) -> Any: ...


class HeaderLines:
    """Header lines in order, each a name and what renders its value."""

    def __init__(self, lines: Sequence[tuple[str, Render]]) -> None:
        self.lines = lines
        self.is_fixed = all(type(value) is Fixed for _, value in lines)

    def fixed(self, wanted: str) -> str:
        """The value of the header with this lower-case name, if it has no template."""
        found = (value for name, value in self.lines if name.lower() == wanted and type(value) is Fixed)
        return next((str(value.value) for value in found), "")

    def __call__(self, scope: Mapping[str, Any]) -> Pairs:
        return tuple((name, value(scope)) for name, value in self.lines)


@dataclass(slots=True, eq=False)
class ReplyTemplate:
    """One reply of a rule. `envelope` renders all but the body, given what `source` rendered.

    `source` renders the body, which is JSON data if `is_json`, or with `files` the body's name. `sets` then
    write into it by path, `swaps` replace literal text, and each of `seals` may add a field that follows
    from the finished body, such as a signature.
    """

    source: Render
    envelope: Callable[[Any, Scope], Reply]
    is_json: bool = False
    files: Bodies | None = None
    indent: int | None = None  # of JSON; 0 is one line, with spaces
    when: Render | None = None
    sets: Sequence[tuple[Render, Render]] = ()
    swaps: Mapping[bytes, Render] = field(default_factory=dict)
    seals: Sequence[Callable[[Reply, Scope], Reply]] = ()
    fixed_envelope: Reply | None = None  # what `envelope` gives, if it has no template
    is_fixed: bool = False  # every reply is the same

    @property
    def may_decline(self) -> bool:
        """Whether the file that it names may be missing."""
        if self.files is None:
            return False
        return type(self.source) is not Fixed or self.files.is_absent(self.source.value)

    def __call__(self, scope: Scope) -> Reply | None:
        if self.when and not self.when(scope):
            return None
        source = self.source(scope)
        body: bytes
        if self.files is not None:
            body = self._file(self.files, source, scope)
        elif self.is_json:
            body = self._json(source, scope)
        else:
            body = source if type(source) is bytes else source.encode()
        if self.swaps:
            body = self._swapped(body, scope)
        reply = (self.fixed_envelope or self.envelope(source, scope)).replace(body)
        for seal in self.seals:
            reply = seal(reply, scope)
        return reply

    def _swapped(self, body: bytes, scope: Scope) -> bytes:
        new = {old: render(scope).encode() for old, render in self.swaps.items()}
        pattern = b"|".join(map(re.escape, sorted(new, key=len, reverse=True)))
        return re.sub(pattern, lambda found: new[found[0]], body)

    def _json(self, value: Any, scope: Scope) -> bytes:
        for path, render in self.sets:
            value = put(value, path(scope), render(scope))
        return encode(value) if self.indent is None else json.format(encode(value), indent=self.indent)

    def _file(self, files: Bodies, wanted: str, scope: Scope) -> bytes:
        """A file's own bytes, until the state that was read from it changes."""
        if not (name := files.find(wanted)):
            if files.is_absent(wanted):
                raise Absent(f"this model has no {wanted!r:.200}")
            raise Declined(str(files.link_to(wanted) or f"it has no file {wanted!r:.200}"))
        if (now := scope["state"].get(files.in_state.get(name), MISSING)) is not MISSING:
            if not files.is_json(name):
                if now != files.text(name):
                    return self._json(decode(as_text(now)), scope) if self.sets else as_text(now).encode()
            elif not same(now, files.json(name)):
                return self._json(now, scope)
        return self._json(files.json(name), scope) if self.sets else files.body(name)
