"""The routes that read journals and wait on them."""

from operator import attrgetter
from typing import Any

from .._engine.journal import Entry
from .._format.protocols import built_in
from .._lan.device import Device
from .._lan.journal import selector
from .._lan.lan import Lan
from . import shapes, views
from .feed import Feed
from .routing import BODY, NotFound, route


def find_device(lan: Lan, name: str) -> Device:
    devices = lan.devices
    if name not in devices:
        raise NotFound(f"no device {name!r:.80}; there are {', '.join(devices) or 'none':.300}")
    return devices[name]


def _when(raw: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """A body's `when`, as the arguments of the Python API."""
    when = raw.get("when") or {}
    return (when, {}) if isinstance(when, str) else (None, when)


class JournalRoutes:
    """The control API's routes for journals, problems and expected unmatched messages."""

    def __init__(self, lan: Lan) -> None:
        self._lan = lan
        self._call = lan._loop.call

    @route("GET /api/devices/{name}/journal")
    async def read_journal(self, device: Device, query: shapes.Search) -> shapes.Entries:
        """Read what arrived and what was sent."""
        return await self._search([device], query)

    @route("DELETE /api/devices/{name}/journal")
    def clear_journal(self, device: Device) -> None:
        """Forget the entries so far. An unmatched message among them still counts."""
        device.journal.clear()

    @route("POST /api/devices/{name}/journal/wait")
    async def wait_for(self, device: Device, body: shapes.Wait, raw: dict[str, Any]) -> shapes.Entry:
        """Give the `count`th entry that matches, as soon as there is one."""
        request, fields = _when(raw)
        if body.kind != "message":
            fields["kind"] = body.kind
        entry = await device.wait_for(request, count=body.count, timeout=body.timeout, **fields)
        return views.entry_info(self._lan, entry)

    @route("GET /api/journal")
    async def read_all_journals(self, query: shapes.Search) -> shapes.Entries:
        """Read the journals of all devices, in order."""
        return await self._search(list(self._lan.devices.values()), query)

    @route("GET /api/journal/stream")
    def stream_journals(self, query: shapes.Following) -> Feed:
        """Follow the journals as server-sent events.

        The data of an `entry` event is an Entry. A reader that falls behind never slows a device: it misses
        entries, and gets a `skipped` event with their count.
        """
        return Feed(self._lan, find_device(self._lan, query.device) if query.device else None, query)

    @route("GET /api/problems")
    async def list_problems(self, query: shapes.Reading) -> shapes.Entries:
        """List what would fail `fakelan run`: unmatched messages that are not expected, and rules that failed."""

        def read() -> tuple[list[Entry], int]:
            servers = self._lan._servers()
            found = [entry for server in servers for entry in views.problems_of(server)]
            return found, sum(server.engine.log.problems_dropped for server in servers)

        return await self._newest(*self._call(read), query)

    @route("POST /api/expect-unmatched")
    def expect_unmatched(self, body: shapes.Selection, raw: dict[str, Any]) -> None:
        """Declare that unmatched messages like this one are no problem."""
        request, fields = _when(raw)
        self._lan.expect_unmatched(request, **fields)

    @route("DELETE /api/expect-unmatched")
    def end_expectations(self) -> None:
        """Expect no unmatched message from now on. Those that were expected so far stay so."""

        def end() -> None:
            for server in self._lan._servers():
                server.engine.log.problems = views.problems_of(server)
            self._lan._server.expected.clear()

        self._call(end)

    async def _search(self, devices: list[Device], query: shapes.Search) -> shapes.Entries:
        fits = selector(BODY, query.request, {}, built_in()) if query.request else lambda entry: True

        def is_wanted(entry: Entry) -> bool:
            is_the_protocol = not query.protocol or entry.protocol == query.protocol
            return is_the_protocol and (entry.unmatched or not query.unmatched) and fits(entry)

        logs = [device._server.engine.log for device in devices]
        entries, dropped = self._call(
            lambda: ([entry for log in logs for entry in log.entries], sum(log.dropped for log in logs))
        )
        return await self._newest(list(filter(is_wanted, entries)), dropped, query)

    async def _newest(self, entries: list[Entry], dropped: int, query: shapes.Reading) -> shapes.Entries:
        entries.sort(key=attrgetter("order"))
        return shapes.Entries(entries=await views.newest(self._lan, entries, query), dropped=dropped)
