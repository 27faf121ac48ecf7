"""The live traffic log. Printing happens off the LAN's thread, so a slow terminal can't slow a device."""

import sys
import threading
from collections import deque
from contextlib import suppress
from functools import partial

import click

from .._engine.journal import Entry
from .._lan.lan import Lan
from .._limits import JOURNAL_BYTES
from .._system import shows_colours

_BACKLOG = 500
_EXPLAINED = 20  # in one batch: the search for the closest rule takes the devices' time
_SECONDS_BETWEEN_BATCHES = 0.05
_STDERR = 2


class TrafficLog:
    """A thread that prints entries to standard error. If they come too fast, it says how many it skipped."""

    def __init__(self, lan: Lan) -> None:
        self._lan = lan
        self._waiting: deque[Entry | str] = deque()
        self._skipped = self._told = self._bytes_in = self._bytes_out = 0
        self._arrived, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="fakelan-log", daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        # A problem amid heavy traffic is what the reader is looking for.
        room = _BACKLOG + _EXPLAINED if entry.problem else _BACKLOG
        if len(self._waiting) >= room or self._bytes_in - self._bytes_out > JOURNAL_BYTES:
            self._skipped += 1
            return
        self._bytes_in += entry.size
        self._waiting.append(entry)
        if not self._arrived.is_set():
            self._arrived.set()

    def say(self, text: str) -> None:
        if len(self._waiting) < 2 * _BACKLOG:
            self._waiting.append(text)
            self._arrived.set()

    def _run(self) -> None:
        is_last, pause = False, _SECONDS_BETWEEN_BATCHES
        while not is_last:
            self._arrived.wait()
            is_last = self._closed.wait(pause)
            self._arrived.clear()
            lines = self._take()
            pause = _SECONDS_BETWEEN_BATCHES
            if skipped := self._skipped - self._told:
                self._told += skipped
                lines.append(click.style(f"({skipped} more entries were too fast to print)", dim=True))
                pause = 1
            to_stderr("".join(f"{line}\n" for line in lines))
            if self._closed.is_set():
                self._arrived.set()

    def _take(self) -> list[str]:
        lines, explained = [], 0
        for item in [self._waiting.popleft() for _ in range(len(self._waiting))]:
            if isinstance(item, str):
                lines.append(item)
                continue
            self._bytes_out += item.size
            lines.append(_describe(item))
            if item.problem and (explained := explained + 1) <= _EXPLAINED:
                text = self._lan._loop.call(partial(str, item.problem), settle=False)
                details = text.splitlines()[1 if item.request else 0 :]
                lines += [f"{'':13}{line if line.isprintable() else ascii(line)}" for line in details]
        return lines

    def close(self) -> None:
        """Call it before the LAN closes. Traffic that is under way is still printed."""
        self._lan._loop.call(lambda: None)
        self._closed.set()
        self._arrived.set()
        self._thread.join(0.5)


def to_stderr(text: str) -> None:
    """Write past sys.stderr, whose lock a thread that is stuck on a full pipe would hold, blocking the exit."""
    if sys.stderr is None:  # closed at the start, so its number may now be a socket's
        return
    data = (text if shows_colours(_STDERR) else click.unstyle(text)).encode(errors="backslashreplace")
    # Unlike os.write, this file speaks Unicode to Windows' console.
    with suppress(OSError), open(_STDERR, "wb", buffering=0, closefd=False) as file:
        while data and (written := file.write(data)):
            data = data[written:]


# A line's form, by the colour of its summary. Styling each line anew would cost as much as answering it.
_LINES = {
    colour: " ".join(
        [
            click.style("{}", dim=True),
            click.style("{:<10}", bold=True),
            click.style("{:<9}", dim=True),
            click.style("{}", fg=colour),
        ]
    )
    for colour in ("red", "yellow", "cyan", None)
}


def _describe(entry: Entry) -> str:
    colour = (
        "red" if entry.problem else "yellow" if entry.faults else "cyan" if entry.request is None else None
    )
    return _LINES[colour].format(entry._time_of_day, entry.device, entry.protocol, entry.summary())
