"""The files of a device folder. What is not listed here can't be read, so it can't be served."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._engine.reply import BYTES, JSON, TEXT
from .._errors import FixtureError, UsageError
from .._limits import FILE_BYTES, FOLDER_FILES
from .document import as_utf8, parse_json

# Spelled out, because the system's table differs from one machine to the next.
_MEDIA_TYPES = {
    "json": JSON,
    "txt": TEXT,
    "xml": "text/xml; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "htm": "text/html; charset=utf-8",
    "css": "text/css",
    "csv": "text/csv",
    "js": "text/javascript",
    "svg": "image/svg+xml",
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "ico": "image/x-icon",
}
YAML_NAMES = ("device.yaml", "device.yml")
_DEFINITIONS = (*YAML_NAMES, "device.py")
_NOT_DATA = re.compile(r"^#?device\b.*\.(ya?ml|py)|^#?device\.json.|\.pyc?$", re.IGNORECASE)


def media_type(name: str) -> str:
    return _MEDIA_TYPES.get(name.rpartition(".")[2].lower(), BYTES)


def is_data(name: str) -> bool:
    """Code is not data, and nor is a copy of a definition, such as device.yaml~ or "device copy.yaml"."""
    return not _NOT_DATA.search(name.rpartition("/")[2])


def scan(folder: Path) -> dict[str, "os.DirEntry[str]"]:
    """Each file under `folder`, less dotfiles and links that lead to anything that is not listed."""
    found: dict[str, os.DirEntry[str]] = {}
    pending, links = [("", str(folder))], []
    for prefix, path in pending:
        try:
            entries = list(os.scandir(path))
        except OSError as error:
            raise FixtureError(f"{path}: {error.strerror}") from None
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__pycache__":
                continue
            if entry.is_file(follow_symlinks=False):
                found[prefix + entry.name] = entry
            elif entry.is_symlink():
                links.append((prefix + entry.name, entry))
            elif entry.is_dir():
                pending.append((f"{prefix}{entry.name}/", entry.path))
        if len(found) + len(pending) > FOLDER_FILES:
            raise FixtureError(f"{folder}: more than {FOLDER_FILES} files; is this a device folder?")
    for name, entry in links:
        target = os.path.relpath(os.path.realpath(entry), os.path.realpath(folder)).replace(os.sep, "/")
        if (target in found and is_data(target)) or (name in _DEFINITIONS and entry.is_file()):
            found[name] = entry
    return found


def read(source: "os.DirEntry[str] | bytes") -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        if source.stat().st_size > FILE_BYTES:
            raise FixtureError(f"{source.path}: over the limit of {FILE_BYTES} bytes")
        return Path(source).read_bytes()
    except OSError as error:
        raise FixtureError(f"{source.path}: {error.strerror}") from None


class Files:
    """A device's data files by name, each read once, when first needed."""

    def __init__(self, folder: str, sources: Mapping[str, "os.DirEntry[str] | bytes"]) -> None:
        self._folder = folder
        self._sources = sources
        self._bodies: dict[str, bytes] = {}
        self._documents: dict[str, Any] = {}
        self.named: set[str] = set()  # those that a reply sends or may choose, which nothing else serves

    def __contains__(self, name: str) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def label(self, name: str) -> str:
        source = self._sources[name]
        return f"{self._folder}/{name}" if isinstance(source, bytes) else shown(source.path)

    def require(self, name: str) -> str:
        """The name as it is listed, for one that a device file gives."""
        name = name.removeprefix("./")
        if name not in self._sources:
            import difflib

            hint = "".join(
                f"; did you mean {close!r}?"
                for close in difflib.get_close_matches(name, list(self)[:5000], 1)
            )
            if name.startswith((".", "/")) or "/." in name or not is_data(name):
                hint = "; dotfiles, device files, code and files outside the folder are never read"
            raise UsageError(f"no file {name!r} in {self._folder}{hint}")
        return name

    def body(self, name: str) -> bytes:
        """The bytes to send. JSON loses its BOM, which editors add and clients choke on."""
        if name not in self._bodies:
            raw = read(self._sources[name])
            self._bodies[name] = as_utf8(raw, self.label(name)).encode() if media_type(name) == JSON else raw
        return self._bodies[name]

    def text(self, name: str) -> str:
        return as_utf8(self.body(name), self.label(name))

    def json(self, name: str) -> Any:
        if name not in self._documents:
            self._documents[name] = parse_json(self.body(name), self.label(name))
        return self._documents[name]


def shown(path: str | Path) -> str:
    """A path as short as it can be while an editor can still open it."""
    return str(path).removeprefix(os.getcwd() + os.sep)
