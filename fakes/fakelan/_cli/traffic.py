"""The live traffic log. Printing happens off the LAN's thread, so a slow terminal can't slow a device."""

import threading
from collections import deque

import click

from .._engine.journal import Entry

_BACKLOG = 500
_SECONDS_BETWEEN_BATCHES = 0.05


class TrafficLog:
    """Prints to standard error. When entries come faster than it can print, it says how many it skipped."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._skipped = self._told = 0
        self._arrived, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="fakelan-log", daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        waiting = len(self._entries)
        if waiting >= _BACKLOG:
            self._skipped += 1
            return
        self._entries.append(entry)
        if not self._arrived.is_set():
            self._arrived.set()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._arrived.wait()
            is_last = self._closed.wait(_SECONDS_BETWEEN_BATCHES if len(self._entries) < _BACKLOG else 1)
            self._arrived.clear()
            lines = [describe(self._entries.popleft()) for _ in range(len(self._entries))]
            if skipped := self._skipped - self._told:
                self._told += skipped
                lines.append(click.style(f"({skipped} more entries were too fast to print)", dim=True))
            if lines:
                click.echo("\n".join(lines), err=True)
            if self._closed.is_set():
                self._arrived.set()

    def close(self) -> None:
        self._closed.set()
        self._arrived.set()
        self._thread.join(2)


def describe(entry: Entry) -> str:
    when, _, _ = str(entry).partition(" ")
    colour = (
        "red" if entry.problem else "yellow" if entry.faults else "cyan" if entry.request is None else None
    )
    line = " ".join(
        [
            click.style(when, dim=True),
            click.style(f"{entry.device:<10}", bold=True),
            click.style(f"{entry.protocol:<9}", dim=True),
            click.style(entry.summary(), fg=colour),
        ]
    )
    details = str(entry.problem or "").splitlines()[1 if entry.request else 0 :]
    return "\n".join([line, *(f"{'':13}{click.unstyle(detail)}" for detail in details)])
