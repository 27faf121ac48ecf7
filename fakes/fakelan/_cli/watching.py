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


class Watcher:
    """Every edit after its start is seen. `say` gets a line for each reload and each error."""

    def __init__(self, catalog: Catalog, say: Callable[[str], None]) -> None:
        self._catalog, self._say = catalog, say
        self._ready, self._closed = threading.Event(), threading.Event()
        self._failure: Exception | None = None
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
        import watchfiles

        roots = {source: _roots(source) for source in self._catalog.named}
        # Editors save by renaming a new file over the old one, which only its folder shows.
        folders = {root if root.is_dir() else root.parent for each in roots.values() for root in each}
        try:
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                recursive=any(root.is_dir() for each in roots.values() for root in each),
                stop_event=self._closed,
                rust_timeout=50,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                self._ready.set()
                for source, own in roots.items():
                    if any(_counts(Path(path), root) for _, path in changes for root in own):
                        self._reload(source)
        except (OSError, RuntimeError) as error:
            self._failure = error
            if self._ready.is_set():
                self._say(click.style(f"No longer watching for changes: {error}", fg="red"))
        finally:
            self._ready.set()

    def _reload(self, source: Source) -> None:
        label = shown(source.path)
        try:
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
    path = source.path.parent if source.path.name in ("device.yaml", "device.yml") else source.path
    return [Path(os.path.realpath(each)) for each in (path, source.fixtures) if each]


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
