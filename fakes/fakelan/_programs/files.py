"""Writes a program's files into its folder."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from .._errors import UsageError


def write_files(folder: Path, files: Mapping[str, object]) -> None:
    """Text and bytes are written as they are, a path is copied, and all else becomes JSON."""
    for name, content in files.items():
        path = (folder / name).resolve()
        if folder.resolve() not in path.parents:
            raise UsageError(f"the file {name!r} would lie outside the program's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(path, content)
        except (OSError, TypeError, ValueError) as error:
            raise UsageError(f"can't write the file {name!r}: {error}") from None


def _write(path: Path, content: object) -> None:
    if isinstance(content, os.PathLike) and os.path.isdir(content):
        shutil.copytree(content, path, dirs_exist_ok=True)
    elif isinstance(content, os.PathLike):
        shutil.copy(content, path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
