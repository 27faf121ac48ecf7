"""Reloads a source's devices when its files change.

It compares listings. The system's change events end with their folder, which git and editors replace, and
some mounts send none.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from time import thread_time
from typing import TypeVar

import click

from .._control.catalog import Catalog, Source, read_all
from .._errors import FakelanError, FixtureError
from .._format.files import YAML_NAMES, scan, shown

_PAUSE_SECONDS = 0.1
_CPU_SHARE = 0.05  # at most, so a large folder is listed less often
_SETTLING_PAUSES = 10  # a file that never stops changing must not put a reload off for good
_EDITORS_FILE = re.compile(r"(^|/)#|~(/|$)")

File = TypeVar("File", str, int)  # a path or a descriptor
Listing = dict[str, tuple[int, ...]]  # by path, what any write to the file changes


class Watcher:
    """A thread that reloads each source after every edit. `say` gets a line for each reload and each error."""

    def __init__(self, catalog: Catalog, say: Callable[[str], None]) -> None:
        self._catalog, self._say = catalog, say
        self._closed = threading.Event()
        self._listings = {source: _listing(source) for source in catalog.named}
        self._with_device_file = set(filter(_has_device_file, catalog.named))
        # A file that is first read after a broken edit would be served broken.
        for source in catalog.named:
            for fixture in source.found.values():
                read_all(fixture)
        self._thread = threading.Thread(target=self._run, name="fakelan-watch", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        spent = 0.0
        while not self._closed.wait(max(_PAUSE_SECONDS, spent / _CPU_SHARE)):
            start = thread_time()
            changed = [source for source, listing in self._listings.items() if _listing(source) != listing]
            spent = thread_time() - start
            for source in changed:
                listing = self._settled_listing(source)
                if listing != self._listings[source] and not self._closed.is_set():
                    self._listings[source] = listing
                    self._reload(source)

    def _settled_listing(self, source: Source) -> Listing:
        """The listing once it stops changing. A save or a checkout takes several writes, but should reload once."""
        listing = _listing(source)
        for _ in range(_SETTLING_PAUSES):
            self._closed.wait(_PAUSE_SECONDS)
            earlier, listing = listing, _listing(source)
            if listing == earlier:
                break
        return listing

    def _reload(self, source: Source) -> None:
        label = shown(source.path)
        try:
            # Some editors take the file away while they save. Without it, this would load as a bare folder.
            if source in self._with_device_file and not _has_device_file(source):
                raise FixtureError(f"{label} has lost its device file")
            warnings = self._catalog.reload(source)
        except (FakelanError, OSError) as error:
            kept = f"Kept the last good version of {label}."
            source.error = f"{error}\n{kept}"
            self._say(f"{click.style(str(error), fg='red')}\n{kept}")
        else:
            source.error, source.warnings = "", warnings
            for warning in warnings:
                self._say(click.style(warning, fg="yellow"))
            self._say(click.style(f"Reloaded {label}.", fg="green"))

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)


def _root(source: Source) -> Path:
    return next(iter(source.found.values())).folder or source.path


def _has_device_file(source: Source) -> bool:
    return any(os.path.isfile(_root(source) / name) for name in YAML_NAMES)


def _listing(source: Source) -> Listing:
    """A source's files, but for editors' backups and this process's own log, which may be in the folder."""
    paths: list[str] = []
    bases = [base for fixture in source.found.values() for base in fixture.bases]
    for root in filter(None, [_root(source), *bases, source.fixtures]):
        try:
            paths += [file.path for name, file in scan(root).items() if not _EDITORS_FILE.search(name)]
        except FixtureError:  # a capture file, or a folder that has gone
            paths.append(str(root))
    outputs = _stats([1, 2]).values()
    return {
        path: (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for path, stat in _stats(paths).items()
        if not any(os.path.samestat(stat, output) for output in outputs)
    }


def _stats(files: Iterable[File]) -> dict[File, os.stat_result]:
    """The status of each file that exists."""
    found = {}
    for file in files:
        with suppress(OSError):
            found[file] = os.stat(file)
    return found
