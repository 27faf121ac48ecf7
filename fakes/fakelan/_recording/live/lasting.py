"""Keeps a long recording on disk while it grows, and through the death of its process."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..exchange import Exchange
from .autosave import Autosaver
from .standby import Standby
from .writer import Part, Writer


class LastingSaver:
    """An autosaver with a standby process, which saves `part` as its exchanges change.

    `on_save` and `on_error` are called from the thread that saves.
    """

    def __init__(
        self, path: Path, part: Part, on_save: Callable[[Writer], None], on_error: Callable[[str], None]
    ) -> None:
        self.writer, self._part, self._on_save = Writer(path), part, on_save
        self._standby = Standby(partial(_save_alone, path, replace(part, exchanges=[])))
        for exchange in part.exchanges:
            self.update(exchange, 0)
        self._autosaver = Autosaver(part.exchanges, self._save, on_error)
        if part.exchanges:
            self.save_soon()

    def update(self, exchange: Exchange, first: int) -> None:
        self._standby.update(exchange, first)

    def save_soon(self) -> Future[None]:
        return self._autosaver.changed()

    def _save(self, exchanges: list[Exchange]) -> None:
        self.writer.parts = [replace(self._part, exchanges=exchanges)]
        try:
            self.writer.save()
        finally:
            self._on_save(self.writer)

    def finish(self) -> None:
        """Save for the last time."""
        self._autosaver.close()
        self.writer.parts = [self._part]
        try:
            self.writer.save_last()
        finally:
            self.close()
            self._on_save(self.writer)

    def close(self) -> None:
        self._autosaver.close()
        self._standby.cancel()


def _save_alone(path: Path, part: Part, exchanges: list[Exchange]) -> None:
    Writer(path, [replace(part, exchanges=exchanges)]).save_last()
