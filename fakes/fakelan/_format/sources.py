"""Finds what a user named (a folder, a bundled device or a capture), and loads a folder or plain data."""

import marshal
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, lru_cache, partial, reduce
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .._engine.data import get, plain
from .._errors import FixtureError, UsageError
from .build import build
from .bulk import no_collection
from .definitions import BUNDLED as BUNDLED
from .definitions import Base, Contents, bases_of, definition
from .definitions import bundled as bundled
from .definitions import json_definition as json_definition
from .document import Document, Place
from .extending import Extended
from .files import YAML_NAMES, Files, composed, is_data, listing, read, scan, shown
from .fixture import Fixture
from .protocol import Protocol

Source = str | os.PathLike[str] | Mapping[str, Any]
Arrange = Callable[[Document], Document]

_SINGLE = ""  # the name of a dump that is one file
_REMEMBERED_BYTES = 256 * 1024
FOLDERS = ("test/fixtures", "tests/fixtures")


class UnusedFixtures(FixtureError):
    """None of the files to lay over a device is one that it reads."""


def locate(source: str | os.PathLike[str], folders: Sequence[str | os.PathLike[str]] = FOLDERS) -> Path:
    """A bare name is looked for in `folders`, then among the bundled devices, then as a path."""
    if isinstance(source, str) and source and not source.startswith((".", "/")):
        for folder in folders:
            if os.path.exists(path := os.path.join(folder, source)):
                return Path(path)
        # A plugin's own package often has its device's name, so only a device file puts a folder first.
        if source in bundled() and not os.path.exists(os.path.join(source, "device.yaml")):
            return BUNDLED / source
    if os.path.exists(source):
        return Path(source)
    places = " or ".join(shown(os.fspath(folder)) for folder in folders)
    raise FixtureError(
        f"no device {os.fspath(source)!r}: it is not a folder or a file, not under {places},"
        f" and not bundled ({', '.join(bundled())})"
    )


def load(
    path: Path, fixtures: str | os.PathLike[str] | None = None, arrange: Arrange | None = None
) -> dict[str, Fixture]:
    """The device in the folder at `path`, under "".

    `arrange` changes a folder's device file before the device is built from it.
    """
    if fixtures is None and path.parent == BUNDLED:
        return {"": _bundled_fixture(path)}
    if is_definition(path):
        path = path.parent
    overlay = _overlay(Path(fixtures)) if fixtures is not None else {}
    folder = _Folder(path, listing(path.absolute()), overlay)
    # A device.py may keep things in its globals, so each device gets a new one.
    return {
        "": _build_folder(folder, arrange)
        if arrange or "device.py" in folder.contents
        else _cached_folder(folder)
    }


def from_capture(
    path: Path, folders: Mapping[str, Contents], fixtures: str | os.PathLike[str] | None
) -> dict[str, Fixture]:
    """The devices whose `folders`, by host, were made in memory from the capture at `path`."""
    overlay = _overlay(Path(fixtures)) if fixtures is not None else {}
    names = {host: path.stem if len(folders) == 1 else host for host in folders}
    return {host: from_contents(names[host], shown(path), folders[host], overlay) for host in folders}


def choose(found: Mapping[str, Fixture], pick: str | None) -> Fixture:
    """The only device, or the one whose host is `pick`, with or without its port."""
    hosts = [host for host in found if pick in (None, host)] or [
        h for h in found if h.rpartition(":")[0] == pick
    ]
    if len(hosts) == 1:
        return found[hosts[0]]
    if "" in found:
        raise UsageError("pick chooses a host in a capture, and this source is not one")
    raise UsageError(f"this capture has the hosts {', '.join(found)}: pick one")


def from_data(data: Mapping[str, Any], label: str, fixtures: str | os.PathLike[str] | None = None) -> Fixture:
    """A fixture from what a device file would hold. It can run no code."""
    document = Document(label, plain(data))
    model_files = _model_files(document)
    overlay = _named(_overlay(Path(fixtures)) if fixtures is not None else {}, model_files, Place(document))
    folder = "" if fixtures is None else shown(os.fspath(fixtures))
    return build("device", document, Files(folder, overlay, model_files=model_files))


def from_mapping(data: Mapping[str, Any], label: str, fixtures: str | os.PathLike[str] | None) -> Fixture:
    """Like `from_data`. The tests that give the same data at the same line share a fixture, as with a folder."""
    with suppress(ValueError, UsageError):  # marshal knows no subclass, such as an enum
        packed = marshal.dumps(dict(data), 2)  # in this version, equal data gives equal bytes
        if fixtures is None and len(packed) <= _REMEMBERED_BYTES:
            return _remembered_mapping(packed, label)
    return from_data(data, label, fixtures)


@lru_cache(maxsize=64)
def _remembered_mapping(packed: bytes, label: str) -> Fixture:
    return from_data(marshal.loads(packed), label)


@no_collection()
def from_contents(
    name: str,
    label: str,
    contents: Contents,
    overlay: Contents,
    code: Any = None,
    arrange: Arrange | None = None,
    bases: Sequence[Base] = (),
) -> Fixture:
    """A fixture from a folder's files, on disk or in memory. `bases` are the folders that it extends."""
    document, data = definition(label, contents)
    if not (document or data or overlay):
        raise FixtureError(f"{label}: no device.yaml, and no file to serve")
    document, layers = document or Document(label, {}), [data]
    document = arrange(document) if arrange else document
    if bases:
        documents, layers = (
            [*(base.document for base in bases), document],
            [*(base.data for base in bases), data],
        )
        document = reduce(Extended, documents)
    model_files = _model_files(document)
    overlay = _named(overlay, model_files, Place(document))
    files = Files(label, *layers, overlay, model_files=model_files)
    own = {composed(file) for layer in layers for file in layer}
    is_dump = any(fnmatchcase(file, each) for file in overlay for each in model_files)
    if overlay and model_files and not is_dump:
        raise UnusedFixtures(f"fixtures has none of {name}'s model_files: {', '.join(model_files):.300}")
    fixture = build(name, document, files, code or {})
    if overlay and not (fixture.file_rules or is_dump) and own.isdisjoint(map(composed, overlay)):
        raise UnusedFixtures(
            f"{name} reads none of the files in fixtures; it reads {', '.join(sorted(own)):.300}"
        )
    return fixture


def _model_files(document: Document) -> list[str]:
    """The schema reports any that are not a list of text."""
    found = get(document.data, ("model_files",))
    return [each for each in found if type(each) is str] if type(found) is list else []


def _named(overlay: Contents, model_files: list[str], at: Place) -> Contents:
    """A dump that is a single file takes the place of the device's one model file."""
    if _SINGLE not in overlay:
        return overlay
    if len(model_files) != 1 or re.search(r"[*?\[]", model_files[0]):
        raise at.error("fixtures is a file, so model_files must name the one file that it stands for")
    return {model_files[0]: overlay[_SINGLE]}


def is_definition(path: Path) -> bool:
    if path.name == "device.json" and path.is_file():
        return json_definition(shown(path.parent), scan(path.parent)) is not None
    return path.name in YAML_NAMES


def _overlay(folder: Path) -> Contents:
    if folder.is_file():
        with os.scandir((real := folder.resolve()).parent) as entries:
            return {_SINGLE: next(entry for entry in entries if entry.name == real.name)}
    contents = {name: entry for name, entry in listing(folder.absolute()).items() if is_data(name)}
    if json_definition(shown(folder), contents):
        del contents["device.json"]
    if not contents:
        raise FixtureError(f"{folder}: no data files to lay over the device")
    return contents


class _Folder:
    """Equal to another while no file in it has changed."""

    def __init__(self, path: Path, contents: Contents, overlay: Contents) -> None:
        self.path, self.contents, self.overlay = path, contents, overlay
        entries = [
            entry for entry in (*contents.values(), *overlay.values()) if isinstance(entry, os.DirEntry)
        ]
        stamps = [(entry.path, (stat := entry.stat()).st_size, stat.st_ctime_ns) for entry in entries]
        self.newest = max((stamp[2] for stamp in stamps), default=0)
        self.key = (os.path.abspath(path), *contents, *overlay, *stamps)

    def __hash__(self) -> int:
        return hash(self.key[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Folder) and self.key == other.key


def _build_folder(folder: _Folder, arrange: Arrange | None = None) -> Fixture:
    path = folder.path.absolute() if folder.path.name in ("", "..") else folder.path
    label = shown(path)
    bases = bases_of(path, folder.contents)
    entries = [*(base.code for base in bases), folder.contents.get("device.py")]
    # Read once, so `again` sees no later edit.
    runs = [partial(_run_code, entry, read(entry)) for entry in entries if isinstance(entry, os.DirEntry)]

    def code() -> dict[str, Any]:
        return {name: value for run in runs for name, value in run().items()}

    fixture = from_contents(
        path.resolve().name, label, folder.contents, folder.overlay, code(), arrange, bases
    )
    fixture.folder, fixture.bases = path, [base.path for base in bases]
    if runs:
        fixture.again = lambda: replace(
            build(fixture.name, fixture.document, fixture.files, code()), folder=path
        )
    return fixture


def _cached_folder(folder: _Folder) -> Fixture:
    # File times are coarse: a file written a moment ago could change again and keep its stamp.
    is_settled = time.time_ns() - folder.newest > 2_000_000_000
    if is_settled and not (fixture := _remembered(folder)).bases:  # a base may have changed
        return fixture
    return _build_folder(folder)


_remembered = lru_cache(maxsize=64)(_build_folder)


@cache
def _bundled_fixture(path: Path) -> Fixture:
    return _build_folder(_Folder(path, scan(path), {}))


@lru_cache(maxsize=32)
def shared_fixture(protocol: Protocol) -> Fixture:
    """That of the protocol's `shared_device`."""
    assert protocol.shared_device
    name, _, data = protocol.shared_device
    return replace(from_data(data, f"the LAN's {name}"), name=name)


@lru_cache(maxsize=64)
def _compiled(source: bytes, path: str) -> CodeType:
    """Each device runs the code anew, so that none shares a variable, but compiling takes far longer."""
    return compile(source, path, "exec")


def _run_code(entry: "os.DirEntry[str]", source: bytes) -> dict[str, Any]:
    module = ModuleType(f"fakelan_device_{id(entry)}")
    module.__file__ = path = os.path.abspath(entry)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(_compiled(source, path), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise FixtureError(
            f"{shown(path)}:{line}: {type(error).__name__}: {getattr(error, 'msg', error)}"
        ) from None
    finally:
        del sys.modules[module.__name__]
    return vars(module)
