"""A test's view of a device's journal."""

import json
import re
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Unpack, overload

from .._engine.journal import Entry, Log
from .._engine.message import Reading
from .._errors import UsageError
from .._format.files import shown
from .._format.protocols import Protocols
from .._format.when import python_matcher
from .arguments import JournalWhen
from .device_server import DeviceServer

_SEARCHES_KEPT = 100


def caller(depth: int = 2) -> str:
    """Where the public method was called from."""
    frame = sys._getframe(depth)
    return f"{shown(frame.f_code.co_filename)}:{frame.f_lineno}"


def selector(
    label: str, request: str | None, fields: Mapping[str, Any], known: Protocols
) -> Callable[[Entry], bool]:
    """Picks entries by their message, with the words of `when`, and `kind` for a connection's events."""
    kind = fields.get("kind", "message")
    if kind not in ("message", "connect", "close", "ping", "refused"):
        raise UsageError(f"kind is message, connect, close, ping or refused, not {kind!r}")
    when = {name: value for name, value in fields.items() if name != "kind"}
    matcher, protocol = python_matcher(label, request, when, known)
    is_outgoing = protocol is not None and protocol.carrier is None
    if matcher.live:
        raise UsageError("a journal is searched by what the messages hold, not by state, connection or if")

    def picks(entry: Entry) -> bool:
        message = entry.answer if is_outgoing else entry.request
        return message is not None and message.kind == kind and matcher.fits(Reading(message))

    return picks


class Search:
    """The entries that a selector picks. It looks at each entry once, and is used on the LAN's loop."""

    def __init__(self, log: Log, picks: Callable[[Entry], bool]) -> None:
        self._log, self._picks = log, picks
        self._found: deque[int] = deque()  # their positions among all that the log was ever given
        self._end = 0

    def __len__(self) -> int:
        return len(self._found)

    def nth(self, number: int, is_first_look: bool) -> Entry | None:
        """Counted from 1. An entry that leaves the log after a wait's first look still counts for that wait."""
        entries, added, found = self._log.entries, self._log.added, self._found
        start = added - len(entries)
        while is_first_look and found and found[0] < start:
            found.popleft()
        new = list(islice(reversed(entries), added - self._end))[::-1]
        found.extend(at for at, entry in enumerate(new, added - len(new)) if self._picks(entry))
        self._end = added
        return entries[found[number - 1] - start] if number <= len(found) else None


class Searches:
    """A device's latest searches, so that waiting for one message after another reads the journal only once."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._kept: dict[str, Search] = {}

    def get(self, label: str, request: str | None, fields: Mapping[str, Any], known: Protocols) -> Search:
        picks = selector(label, request, fields, known)
        key = json.dumps([request, fields], default=_spelled_out)
        search = self._kept.pop(key, None)
        self._kept[key] = search = Search(self._log, picks) if search is None else search
        if len(self._kept) > _SEARCHES_KEPT:
            del self._kept[next(iter(self._kept))]
        return search


def _spelled_out(value: object) -> object:
    """A pattern's own `repr` is cut short."""
    return (
        {"re": [repr(value.pattern), value.flags]} if isinstance(value, re.Pattern) else {"py": repr(value)}
    )


class Journal(Sequence[Entry]):
    """What arrived and what was sent, oldest first. Each read first lets traffic that is under way arrive.

    It is bounded. Once it has dropped entries, `find` raises and reading it whole warns, until `clear`.
    """

    def __init__(self, server: DeviceServer) -> None:
        self._log = server.engine.log
        self._call = server.lan.call_here
        self._name, self._known = server.name, server.known

    @property
    def dropped(self) -> int:
        return self._call(lambda: self._log.dropped)

    @property
    def unmatched(self) -> list[Entry]:
        """The messages that no rule matched, whether expected or not."""
        return [entry for entry in self._whole(True) if entry.unmatched]

    def find(self, request: str | None = None, /, **when: Unpack[JournalWhen]) -> list[Entry]:
        """The entries whose message matches, with the arguments of `Device.on`."""
        picks = selector(caller(), request, when, self._known)
        return [entry for entry in self._whole(True) if picks(entry)]

    def recent(self, count: int = 20) -> list[Entry]:
        """The newest entries, oldest first."""
        return self._call(lambda: list(islice(reversed(self._log.entries), count))[::-1])

    def clear(self) -> None:
        """Forget the entries so far. An unmatched message among them still fails the test."""
        self._call(self._log.clear)

    def _whole(self, strict: bool = False) -> list[Entry]:
        entries, dropped = self._call(lambda: (list(self._log.entries), self._log.dropped))
        if dropped:
            text = (
                f"{self._name}'s journal has dropped its {dropped} oldest entries, so a count would be short;"
                " use recent(), clear() it as you go, or raise the limit:"
                " journal_limit= on the Lan or the fakelan marker, or the setting fakelan_journal_limit"
            )
            if strict:
                raise UsageError(text)
            warnings.warn(text, stacklevel=3)
        return entries

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        return self.recent(-index)[index] if isinstance(index, int) and index < 0 else self._whole()[index]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def __eq__(self, other: object) -> bool:
        return self._whole() == other if isinstance(other, list) else self is other

    def __repr__(self) -> str:
        dropped = f", {self.dropped} dropped" if self.dropped else ""
        return "\n  ".join([f"<journal of {self._name}{dropped}>", *map(str, self.recent())])
