"""One reader's stream of journal entries, with a bounded backlog."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from heapq import nlargest
from itertools import islice
from math import ceil
from operator import attrgetter

from .._engine.data import encode
from .._engine.journal import Entry
from .._lan.device import Device
from .._lan.lan import Lan
from .._limits import JOURNAL_ENTRIES, UNSENT_BYTES
from . import shapes, views

_BATCHES_A_SECOND = 10  # with a rate
_ROOM_FOR_PROBLEMS = 3  # in a batch, so that other traffic can't crowd them out
_HEARTBEAT_SECONDS = 15


class Feed:
    """Server-sent events for the entries of `device`, or of all. Make it on the reader's loop."""

    def __init__(self, lan: Lan, device: Device | None, query: shapes.Following) -> None:
        self._lan, self._device, self._query = lan, device, query
        self._name = device.name if device else None
        self._room = JOURNAL_ENTRIES  # for entries in one batch
        self._pause = 0.01  # seconds between batches
        if query.rate:
            self._room = min(ceil(query.rate / _BATCHES_A_SECOND), JOURNAL_ENTRIES)
            self._pause = 1 / min(query.rate, _BATCHES_A_SECOND)
        self._waiting: deque[Entry] = deque()
        self._loop, self._arrived = asyncio.get_running_loop(), asyncio.Event()
        self._is_awake = False
        # Each count has one writer: the first two the LAN's thread, the others the reader's.
        self._skipped = self._bytes_in = 0
        self._told = self._bytes_out = 0

    def _add(self, entry: Entry) -> None:
        """Runs on the LAN's thread, for every entry."""
        if self._name is not None and entry.device != self._name:
            return
        room = self._room + _ROOM_FOR_PROBLEMS if entry.problem else self._room
        if len(self._waiting) >= room or self._bytes_in - self._bytes_out > UNSENT_BYTES:
            self._skipped += 1
        else:
            self._bytes_in += entry.size
            self._waiting.append(entry)
        if not self._is_awake:
            self._is_awake = True
            self._loop.call_soon_threadsafe(self._arrived.set)

    def _begin(self) -> tuple[list[Entry], Callable[[], None]]:
        """The earlier entries, and the call that stops new ones. On the LAN's thread, so that none falls between."""
        count = self._query.recent
        devices = [self._device] if self._device else self._lan.devices.values()
        logs = [device._server.engine.log for device in devices]
        newest = (entry for log in logs for entry in islice(reversed(log.entries), count))
        return nlargest(count, newest, key=attrgetter("order"))[::-1], self._lan.watch(self._add)

    def _event(self, entry: Entry) -> bytes:
        return b"event: entry\ndata: %b\n\n" % encode(views.entry_info(self._lan, entry, self._query.body))

    async def run(
        self, start: Callable[[], Awaitable[object]], write: Callable[[bytes], Awaitable[None]]
    ) -> None:
        """Write events until cancelled, or until `write` fails. Each entry after `start` is sent or counted."""
        earlier, stop = self._lan._loop.call(self._begin)
        try:
            await start()
            await write(b": following\n\n")
            while earlier:
                await write(self._event(earlier.pop(0)))
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        await self._arrived.wait()
                await self._send(write)
                await asyncio.sleep(self._pause)
        finally:
            stop()

    async def _send(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._arrived.clear()
        self._is_awake = False
        skipped, is_idle = self._skipped - self._told, not self._waiting
        self._told += skipped
        for number in range(1, len(self._waiting) + 1):
            entry = self._waiting.popleft()
            self._bytes_out += entry.size
            await write(self._event(entry))
            if number % 100 == 0:
                await asyncio.sleep(0)  # other callers get their turn
        if skipped:
            await write(b'event: skipped\ndata: {"count":%d}\n\n' % skipped)
        elif is_idle:
            await write(b":\n\n")
