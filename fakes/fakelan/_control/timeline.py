"""The routes behind the dashboard's list of traffic: one search over all journals, and all that is wrong.

The page asks again and again for what is new, so it holds no connection open: a browser allows only six.
What has been cleared is remembered here, so every tab and every reload agree, and a restart forgets it.
"""

import asyncio
import secrets
import traceback
from itertools import takewhile
from operator import attrgetter
from typing import Annotated, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Meta

from .._engine.data import encode
from .._engine.journal import Entry, Log
from .._errors import FakelanError
from .._lan.device_server import DeviceServer
from . import shapes, views
from .catalog import Catalog
from .routing import route

_END = 2**63 - 1


class TimelineSearch(shapes.Reading):
    text: Annotated[str, Meta(description="Only entries that hold all these words, in any case.")] = ""
    device: Annotated[str, Meta(description="Only this device's entries.")] = ""
    problems: Annotated[bool, Meta(description="Only problems.")] = False
    cleared: Annotated[bool, Meta(description="Also the entries that were cleared.")] = False
    after: Annotated[int, Meta(ge=0, description="Only entries after this id or cursor.")] = 0
    until: Annotated[int, Meta(ge=0, description="Only entries up to this id or cursor.")] = _END


class Notice(shapes.Shape):
    """Something wrong that no message caused, such as a broken edit under --watch."""

    text: str
    is_error: bool


class Timeline(shapes.Shape):
    """The newest `entries` of the `total` that match, oldest first. `dropped` entries are no longer kept.

    Give `cursor` as `after` to get what is new. When `version` changes, earlier answers no longer hold.
    `problems` counts by device those that are not cleared, and `cleared_problems` all the others.
    """

    entries: list[shapes.Entry]
    total: int
    dropped: int
    cursor: str
    version: str
    problems: dict[str, int]
    cleared_problems: int
    notices: list[Notice]


class _Mark(NamedTuple):
    """How far a journal had come when it was cleared."""

    order: int = 0
    problems_dropped: int = 0


class TimelineRoutes:
    """The control API's routes under /api/timeline."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._lan = catalog, catalog.lan
        self._marks: WeakKeyDictionary[Log, _Mark] = WeakKeyDictionary()
        self._version = secrets.token_hex(8)

    @route("GET /api/timeline")
    async def read_timeline(self, query: TimelineSearch) -> Timeline:
        """Search every journal, and the problems that are kept apart from them."""
        entries, timeline = self._lan._loop.call(lambda: self._read(query))
        words, found = query.text.casefold().split(), []
        for number, entry in enumerate(entries, 1):
            if not words or all(map(_text_of(entry).__contains__, words)):
                found.append(entry)
            if words and number % 100 == 0:
                await asyncio.sleep(0)  # other callers get their turn
        timeline.total, timeline.entries = len(found), await views.newest(self._lan, found, query)
        return timeline

    @route("DELETE /api/timeline")
    def clear_timeline(self) -> None:
        """Leave all entries so far out of the timeline. The journals keep them, and problems still count."""
        self.clear(self._lan._servers())

    def clear(self, servers: list[DeviceServer]) -> None:
        def mark() -> None:
            for log in (server.engine.log for server in servers):
                self._marks[log] = _Mark(_last(log), log.problems_dropped)

        self._lan._loop.call(mark)
        self._version = secrets.token_hex(8)

    def _read(self, query: TimelineSearch) -> tuple[list[Entry], Timeline]:
        """The entries to search, and the counts. On the LAN's thread, so that none falls between two cursors."""
        entries: set[Entry] = set()
        problems: dict[str, int] = {}
        cursor = cleared = dropped = 0
        for server in self._lan._servers():
            log, kept = server.engine.log, views.problems_of(server)
            mark = self._marks.get(log, _Mark())
            new = sum(entry.order > mark.order for entry in kept)
            new += log.problems_dropped - mark.problems_dropped
            if new:
                problems[server.name] = problems.get(server.name, 0) + new
            cleared += len(kept) + log.problems_dropped - new
            cursor = max(cursor, _last(log))
            if query.device in ("", server.name):
                dropped += log.dropped
                after = max(query.after, 0 if query.cleared else mark.order)
                entries.update(_entries(server, kept, after, query.problems))
        found = sorted((entry for entry in entries if entry.order <= query.until), key=attrgetter("order"))
        return found, Timeline(
            entries=[],
            total=0,
            dropped=dropped,
            cursor=str(cursor),
            version=self._version,
            problems=problems,
            cleared_problems=cleared,
            notices=self._notices(),
        )

    def _notices(self) -> list[Notice]:
        sources = self._catalog.named
        errors = [source.error for source in sources if source.error] + [
            str(error)
            if isinstance(error, str | FakelanError)
            else "".join(traceback.format_exception(error))
            for error in self._lan._errors
        ]
        return [
            *(Notice(text=text, is_error=True) for text in errors),
            *(Notice(text=text, is_error=False) for source in sources for text in source.warnings),
        ]


def _last(log: Log) -> int:
    return max((each[-1].order for each in (log.entries, log.problems) if each), default=0)


def _entries(server: DeviceServer, problems: list[Entry], after: int, only_problems: bool) -> list[Entry]:
    """A device's entries after this `order`. Its `problems` may be among them twice."""
    log = server.engine.log
    found = [entry for entry in problems if entry.order > after]
    recent = takewhile(lambda entry: entry.order > after, reversed(log.entries))
    if not only_problems:
        found += recent
    elif log.problems_dropped:  # the journal may still have those that were not kept apart
        found += (entry for entry in recent if entry.problem and not server.lan.is_expected(entry))
    return found


def _text_of(entry: Entry) -> str:
    parts = [entry.device, entry.protocol, entry.summary(), str(entry.rule or "")]
    for message in filter(None, [entry.request, *entry.replies, entry.answer]):
        parts += [encode(views.own_fields(message)).decode(), message.path, message.text]
    return "\n".join(parts).casefold()
