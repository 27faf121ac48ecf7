"""A recording's files on disk. They change in place, so the folder may be a mount point or the working directory."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from .. import _system
from .._errors import FixtureError, UsageError

T = TypeVar("T")
_STAGED = ".saving"


def read_json(path: Path, kind: type[T], advice: str) -> T:
    """One of fakelan's own dotfiles. `advice` says what to do if it is damaged."""
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=kind)
    except (ValueError, msgspec.DecodeError) as error:
        raise FixtureError(f"{path}: {error}; {advice}") from None


def require_writable(path: Path) -> None:
    """Refuse a folder in which no file can be made, or which can't be made itself."""
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None


def replace_files(files: Mapping[Path, bytes]) -> None:
    """Write all the files under other names, then rename them in order. A full disk changes none of them."""
    staged: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target = path.resolve()  # a link stays a link
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[target] = target.with_name(f".{target.name}{_STAGED}")
            with staged[target].open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        for target in list(staged):
            staged[target].replace(target)
            del staged[target]
    finally:
        for left in staged.values():
            with suppress(OSError):
                left.unlink()


def remove_staged(folder: Path) -> None:
    """Remove what a process that was killed in `replace_files` left in this folder."""
    for left in folder.glob(f".*{_STAGED}"):
        left.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other recorders out of the folder, which need not exist. The lock ends with this process."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(folder.resolve()))).hexdigest()[:32]
    path = Path(tempfile.gettempdir(), f"fakelan-{name}.lock")
    with path.open("ab") as stream:
        try:
            _system.lock(stream)
        except OSError:
            raise UsageError(f"{folder} is already being recorded") from None
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
