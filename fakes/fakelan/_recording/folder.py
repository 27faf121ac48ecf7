"""A device folder in memory, and saving it so that no crash or full disk can damage the one on disk."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .._errors import FixtureError, UsageError
from .._format.files import YAML_NAMES, read, scan

Folder = dict[str, bytes]
BODIES = "bodies"
_DEVICE_FILES = (*YAML_NAMES, "device.json")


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
    # A folder of bodies with no device file may be replaced too, if the new one holds all of them.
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
