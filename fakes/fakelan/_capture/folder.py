"""A device folder in memory, and saving it so that no crash or full disk can damage the one on disk."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from .._errors import FixtureError, UsageError
from .._fixtures.document import Document, parse_json
from .._fixtures.files import read, scan

Folder = dict[str, bytes]
BODIES = "bodies"
_DEVICE_FILES = ("device.yaml", "device.yml", "device.json")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _string(dumper: _Dumper, value: str) -> yaml.Node:
    # This writer knows YAML 1.1 and the reader 1.2, where 1e3, 0o7 and 08 are numbers too.
    needs_quotes = value[:1] in "0123456789+-." or not value.isprintable()
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, '"' if needs_quotes else None)


_Dumper.add_representer(str, _string)


def device_file(document: dict[str, Any], is_large: bool) -> Folder:
    """YAML to be read, or JSON with a line for each rule, which loads far faster."""
    if is_large:
        return {"device.json": _json(document, 0) + b"\n"}
    return {
        "device.yaml": yaml.dump(
            document, None, _Dumper, sort_keys=False, allow_unicode=True, width=200
        ).encode()
    }


def _json(value: Any, depth: int) -> bytes:
    encode = msgspec.json.encode
    if isinstance(value, list) and value:
        return b"[\n%b\n]" % b",\n".join(_json(item, depth + 1) for item in value)
    if isinstance(value, dict) and (depth < 2 or "rules" in value or "sequence" in value):
        deep = ("rules", "sequence")
        pairs = (
            b"%b: %b" % (encode(k), _json(v, depth + 1) if depth < 1 or k in deep else encode(v))
            for k, v in value.items()
        )
        return b"{%b}" % (b",\n" if depth < 1 else b", ").join(pairs)
    return encode(value)


def parse_folder(folder: Mapping[str, bytes]) -> tuple[dict[str, Any], Folder]:
    """What the device file holds, and the other files."""
    files = dict(folder)
    for name in _DEVICE_FILES[:2]:
        if name in files:
            return Document.from_yaml(name, files.pop(name)).data or {}, files
    if b'"format"' in files.get("device.json", b""):
        return parse_json(files.pop("device.json"), "device.json"), files
    return {}, files


def load(path: Path) -> Folder:
    """An existing folder, to give to `Distiller` as `onto`."""
    return {name: read(entry) for name, entry in scan(path).items()}


def check_target(path: Path, overwrite: bool, option: str = "--force") -> None:
    """Refuse a place where saving would lose something. `option` is how the user says to overwrite."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not any((path / name).is_file() for name in _DEVICE_FILES):
        raise UsageError(f"{path} exists and is not a recording: choose a new folder")
    if not overwrite:
        raise UsageError(f"{path} already exists: choose a new folder, or replace it with {option}")


def save(folder: Mapping[str, bytes], path: Path, overwrite: bool = False) -> None:
    """With `overwrite`, the device file and bodies/ are replaced, and the user's other files stay."""
    if not (overwrite and path.is_dir() and all(name in folder for name in scan(path))):
        check_target(path, overwrite)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
            new = Path(scratch, "new")
            _build(folder, new, target)
            if target.is_dir() and any(target.iterdir()):
                _swap(new, target)
            else:
                new.rename(target)
    except OSError as error:
        raise FixtureError(f"can't write {path}: {error.strerror or error}; it is as it was") from None


def _build(folder: Mapping[str, bytes], new: Path, old: Path) -> None:
    def ours(where: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(where) == old and name in (BODIES, *_DEVICE_FILES)]

    if old.is_dir():
        shutil.copytree(old, new, symlinks=True, ignore=ours)
    for name, data in folder.items():
        file = new / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        with file.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())


def _swap(new: Path, old: Path) -> None:
    """Exchange two folders in one step where the file system can, which `os` has no call for."""
    libc, paths = ctypes.CDLL(None), (os.fsencode(new), os.fsencode(old))
    exchange, here = 2, -100  # RENAME_EXCHANGE or RENAME_SWAP, and AT_FDCWD
    if sys.platform == "darwin" and not libc.renamex_np(*paths, exchange):
        return
    if hasattr(libc, "renameat2") and not libc.renameat2(here, paths[0], here, paths[1], exchange):
        return
    aside = old.rename(new.with_name("old"))
    try:
        new.rename(old)
    except BaseException:
        aside.rename(old)
        raise
