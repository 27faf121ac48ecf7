"""The files of a device folder. What is not listed here can't be read, so it can't be served."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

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


class Link(NamedTuple):
    """A symbolic link that is not followed, because it leads to anything but a data file of its folder."""

    path: str

    def __str__(self) -> str:
        return (
            f"{shown(self.path)} is a link to {shown(os.path.realpath(self.path))}, and links are followed"
            " only to data files in the same device folder: put a copy there"
        )


Content: TypeAlias = "os.DirEntry[str] | bytes | Link"


def composed(name: str) -> str:
    """The usual spelling of a name. macOS saves "ü" as "u" and a mark, and Git keeps it so."""
    return unicodedata.normalize("NFC", name)


def scan(folder: Path) -> dict[str, "os.DirEntry[str]"]:
    """Each file under `folder`, less dotfiles and links that are not followed."""
    return {name: entry for name, entry in listing(folder).items() if not isinstance(entry, Link)}


def listing(folder: Path) -> dict[str, "os.DirEntry[str] | Link"]:
    """Each file and link under `folder`, less dotfiles."""
    found: dict[str, os.DirEntry[str] | Link] = {}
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
        is_followed = (target in found and is_data(target)) or (name in _DEFINITIONS and entry.is_file())
        found[name] = entry if is_followed else Link(entry.path)
    return found


def read(source: Content) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, Link):
        raise FixtureError(str(source))
    try:
        if source.stat().st_size > FILE_BYTES:
            raise FixtureError(f"{source.path}: over the limit of {FILE_BYTES} bytes")
        return Path(source).read_bytes()
    except OSError as error:
        raise FixtureError(f"{source.path}: {error.strerror}") from None


class Files:
    """A device's data files by name, each read once, when first needed."""

    def __init__(self, folder: str, *layers: Mapping[str, Content], model_files: Sequence[str] = ()) -> None:
        """A file of a later layer replaces one of an earlier layer. All `model_files` are from one layer."""
        self._folder, self._model_files = folder, model_files
        last = max((n for n, layer in enumerate(layers) if any(map(self._is_of_model, layer))), default=0)
        hidden = {name for layer in layers[:last] for name in layer if self._is_of_model(name)}
        layers = (
            *({k: v for k, v in each.items() if k not in hidden} for each in layers[:last]),
            *layers[last:],
        )
        found = {
            name if composed(name) in layer else composed(name): source
            for layer in layers
            for name, source in layer.items()
        }
        self._sources = {name: source for name, source in found.items() if not isinstance(source, Link)}
        self.links = {name: source for name, source in found.items() if isinstance(source, Link)}
        self.in_state: dict[str, str] = {}  # the name of the one state document that was read from each
        named = {name for name in model_files if not re.search(r"[*?\[]", name)}
        self.absent = sorted(name for name in hidden | named if not self.find(name))  # as far as is known
        self.as_json: set[str] = set()  # those that the state reads as JSON, whatever their names
        self._bodies: dict[str, bytes] = {}
        self._documents: dict[str, Any] = {}
        self.named: set[str] = set()  # those that a reply sends or may choose, which nothing else serves

    def find(self, name: str) -> str | None:
        """The name as it is listed, however its letters are composed."""
        return next((each for each in (name, composed(name)) if each in self._sources), None)

    def _is_of_model(self, name: str) -> bool:
        return any(fnmatchcase(composed(name), composed(each)) for each in self._model_files)

    def is_absent(self, name: str) -> bool:
        """Whether this is a file that some models have, and this one does not."""
        name = name.removeprefix("./")
        return self._is_of_model(name) and not (self.find(name) or self.link_to(name))

    def is_json(self, name: str) -> bool:
        return self.media_type(name) == JSON

    def media_type(self, name: str) -> str:
        return JSON if name in self.as_json else media_type(name)

    def link_to(self, name: str) -> Link | None:
        """The link that is not followed on the way to `name`, if there is one."""
        path = f"{composed(name)}/"
        return next((link for each, link in self.links.items() if path.startswith(f"{each}/")), None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def label(self, name: str) -> str:
        source = self.links.get(name) or self._sources[name]
        return f"{self._folder}/{name}" if isinstance(source, bytes) else shown(source.path)

    def require(self, name: str, also_tried: Sequence[str] = ()) -> str:
        """The name as it is listed. The error names the places that the caller has `also_tried`."""
        name = name.removeprefix("./")
        if listed := self.find(name):
            return listed
        if link := self.link_to(name):
            raise UsageError(str(link))
        import difflib

        hint = "".join(
            f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, list(self)[:5000], 1)
        )
        if not (places := " or ".join(filter(None, [self._folder, *also_tried]))):
            raise UsageError(f"no file {name!r}: this device has no folder. Give it one with fixtures=")
        if not also_tried and (name.startswith((".", "/")) or "/." in name or not is_data(name)):
            hint = "; dotfiles, device files, code and files outside the folder are never read"
        raise UsageError(f"no file {name!r} in {places}{hint}")

    def body(self, name: str) -> bytes:
        """The bytes to send. JSON loses its BOM, which editors add and clients choke on."""
        if name not in self._bodies:
            raw = read(self._sources[name])
            self._bodies[name] = as_utf8(raw, self.label(name)).encode() if self.is_json(name) else raw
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
