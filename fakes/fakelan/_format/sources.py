"""Finds what a user named (a folder, a bundled device, a capture or plain data) and loads it."""

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from .._engine.data import plain
from .._errors import FixtureError, UsageError
from .build import build
from .bulk import no_collection
from .document import Document, parse_json
from .files import YAML_NAMES, Content, Files, composed, is_data, listing, read, scan, shown
from .fixture import Fixture
from .repeated import repeated_key

Source = str | os.PathLike[str] | Mapping[str, Any]
Contents = Mapping[str, Content]
Arrange = Callable[[Document], Document]

BUNDLED = Path(__file__).parent.parent / "devices"
FOLDERS = ("test/fixtures", "tests/fixtures")


class UnusedFixtures(FixtureError):
    """None of the files to lay over a device is one that it reads."""


@cache
def bundled() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/device.yaml"))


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
    """The devices at `path`: one for a folder, under "", and one for each host of a capture.

    `arrange` changes a folder's device file before the device is built from it.
    """
    if fixtures is None and path.parent == BUNDLED:
        return {"": _bundled_fixture(path)}
    if is_definition(path):
        path = path.parent
    overlay = _overlay(Path(fixtures)) if fixtures is not None else {}
    if path.is_file() or _is_wiremock(path):
        from .._recording import read_devices

        folders = read_devices(path)
        names = {host: path.stem if len(folders) == 1 else host for host in folders}
        return {host: from_contents(names[host], shown(path), folders[host], overlay) for host in folders}
    folder = _Folder(path, listing(path.absolute()), overlay)
    # A device.py may keep things in its globals, so each device gets a new one.
    return {
        "": _build_folder(folder, arrange)
        if arrange or "device.py" in folder.contents
        else _cached_folder(folder)
    }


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
    files = Files(label, _overlay(Path(fixtures)) if fixtures is not None else {})
    return build("device", Document(label, plain(data)), files)


@no_collection()
def from_contents(
    name: str,
    label: str,
    contents: Contents,
    overlay: Contents,
    code: Any = None,
    arrange: Arrange | None = None,
) -> Fixture:
    """A fixture from a folder's files, on disk or in memory."""
    data = {file: source for file, source in contents.items() if is_data(file)}
    documents = [
        Document.from_yaml(f"{label}/{file}", read(contents[file])) for file in YAML_NAMES if file in contents
    ]
    if as_json := json_definition(label, data):
        documents.append(as_json)
        del data["device.json"]
    if len(documents) > 1:
        raise FixtureError(
            f"{documents[0].label} and {documents[1].label} both define this device: remove one"
        )
    if not documents:
        if near := [file for file in contents if re.fullmatch(r"(?i)device\.ya?ml(\.txt)?", file)]:
            raise FixtureError(f"{label}/{near[0]}: a device file must be named device.yaml")
        if not data and not overlay:
            raise FixtureError(f"{label}: no device.yaml, and no file to serve")
    document = documents[0] if documents else Document(label, {})
    fixture = build(name, arrange(document) if arrange else document, Files(label, data, overlay), code or {})
    if overlay and not fixture.file_rules and set(map(composed, overlay)).isdisjoint(map(composed, data)):
        raise UnusedFixtures(
            f"{name} reads none of the files in fixtures; it reads {', '.join(sorted(data)):.300}"
        )
    return fixture


def json_definition(label: str, contents: Contents) -> Document | None:
    """Without a format version, device.json is a body like any other."""
    if "device.json" not in contents or b'"format"' not in (raw := read(contents["device.json"])):
        return None
    data = parse_json(raw, f"{label}/device.json")
    if type(data) is dict and str(data.get("format")).isdigit():
        if twice := repeated_key(raw, data):
            raise FixtureError(f"{label}/device.json:{twice[1]}: the key {twice[0]!r} is given twice")
        return Document(f"{label}/device.json", data, raw)
    return None


def is_definition(path: Path) -> bool:
    if path.name == "device.json" and path.is_file():
        return json_definition(shown(path.parent), scan(path.parent)) is not None
    return path.name in YAML_NAMES


def _overlay(folder: Path) -> Contents:
    contents = {name: entry for name, entry in listing(folder.absolute()).items() if is_data(name)}
    if json_definition(shown(folder), contents):
        del contents["device.json"]
    if not contents:
        raise FixtureError(f"{folder}: no data files to lay over the device")
    return contents


def _is_wiremock(path: Path) -> bool:
    if not (path / "mappings").is_dir() or (path / "device.yaml").exists():
        return False
    return any(b'"request"' in file.read_bytes() for file in (path / "mappings").rglob("*.json"))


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
    entry = folder.contents.get("device.py")
    run = (
        partial(_run_code, entry, read(entry)) if isinstance(entry, os.DirEntry) else None
    )  # read once, so `again` sees no later edit
    fixture = from_contents(
        path.resolve().name, label, folder.contents, folder.overlay, run and run(), arrange
    )
    fixture.folder = path
    if run:
        fixture.again = lambda: replace(
            build(fixture.name, fixture.document, fixture.files, run()), folder=path
        )
    return fixture


def _cached_folder(folder: _Folder) -> Fixture:
    # File times are coarse: a file written a moment ago could change again and keep its stamp.
    is_settled = time.time_ns() - folder.newest > 2_000_000_000
    return _remembered(folder) if is_settled else _build_folder(folder)


_remembered = lru_cache(maxsize=64)(_build_folder)


@cache
def _bundled_fixture(path: Path) -> Fixture:
    return _build_folder(_Folder(path, scan(path), {}))


def _run_code(entry: "os.DirEntry[str]", source: bytes) -> dict[str, Any]:
    module = ModuleType(f"fakelan_device_{id(entry)}")
    module.__file__ = path = os.path.abspath(entry)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, path, "exec"), vars(module))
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
