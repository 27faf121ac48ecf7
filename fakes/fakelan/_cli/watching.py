"""Reloads a source's devices when its files change."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from .._control.catalog import Catalog, Source, read_all
from .._errors import FakelanError, FixtureError
from .._fixtures.files import shown

_TICK_MS = 50
_DEVICE_FILES = ("device.yaml", "device.yml")


class Watcher:
    """Every edit after its start is seen. `say` gets a line for each reload and each error."""

    def __init__(self, catalog: Catalog, say: Callable[[str], None]) -> None:
        self._catalog, self._say = catalog, say
        self._ready, self._closed = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._roots = {source: _roots(source) for source in catalog.named}
        # Editors save by renaming a new file over the old one, which only its folder shows.
        self._folders = {
            root: root if root.is_dir() else root.parent for roots in self._roots.values() for root in roots
        }
        self._described = {source for source, roots in self._roots.items() if _has_device_file(roots[0])}
        # A file that is first read after a broken edit would be served broken.
        for source in catalog.named:
            for fixture in source.found.values():
                read_all(fixture)
        self._thread = threading.Thread(target=self._run, name="fakelan-watch", daemon=True)
        self._thread.start()
        self._ready.wait()
        if self._failure:
            raise FixtureError(f"can't watch for changes: {self._failure}")

    def _run(self) -> None:
        try:
            replaced: set[Path] = set()
            while not self._closed.is_set():
                replaced = self._watch(replaced)
        except (OSError, RuntimeError) as error:
            self._failure = error
            if self._ready.is_set():
                self._say(click.style(f"No longer watching for changes: {error}", fg="red"))
        finally:
            self._ready.set()

    def _watch(self, missed: set[Path]) -> set[Path]:
        """A watch is lost with its folder. So this ends when folders go or come back, and gives those."""
        import watchfiles

        folders = set(self._folders.values())
        there = set(filter(Path.is_dir, folders))
        if not there:
            self._closed.wait(_TICK_MS / 1000)
            return folders
        with suppress(FileNotFoundError):  # gone again already
            for changes in watchfiles.watch(
                *there,
                watch_filter=None,
                recursive=not folders.isdisjoint(self._folders),
                stop_event=self._closed,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                self._ready.set()
                paths = {Path(path) for _, path in changes}
                gone = {Path(path) for change, path in changes if change == watchfiles.Change.deleted} & there
                now_there = set(filter(Path.is_dir, folders))
                # A folder that came back before this watch, or went just now, may have brought no event.
                unseen = (missed & there) | (there - now_there)
                paths |= {root for root, folder in self._folders.items() if folder in unseen}
                for source, roots in self._roots.items():
                    if any(_counts(path, root) for path in paths for root in roots):
                        self._reload(source)
                missed = gone | (there ^ now_there)
                if missed:
                    break
        return missed

    def _reload(self, source: Source) -> None:
        label = shown(source.path)
        try:
            # Some editors take the file away while they save. Without it, this would load as a bare folder.
            if source in self._described and not _has_device_file(self._roots[source][0]):
                raise FixtureError(f"{label} has lost its device file")
            warnings = self._catalog.reload(source)
        except (FakelanError, OSError) as error:
            self._say(f"{click.style(str(error), fg='red')}\nKept the last good version of {label}.")
        else:
            for warning in warnings:
                self._say(click.style(warning, fg="yellow"))
            self._say(click.style(f"Reloaded {label}.", fg="green"))

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)


def _roots(source: Source) -> list[Path]:
    path = source.path.parent if source.path.name in _DEVICE_FILES else source.path
    return [Path(os.path.realpath(each)) for each in (path, source.fixtures) if each]


def _has_device_file(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _DEVICE_FILES)


def _counts(path: Path, root: Path) -> bool:
    """Editors' swap files and backups don't, nor does our own log."""
    if not path.is_relative_to(root):
        return False
    with suppress(OSError):
        if any(os.path.samestat(path.stat(), os.fstat(output)) for output in (1, 2)):
            return False
    parts = path.relative_to(root).parts
    return not any(
        part.startswith((".", "#")) or part.endswith("~") or part == "__pycache__" for part in parts
    )
