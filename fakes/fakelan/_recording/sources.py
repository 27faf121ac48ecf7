"""Loads the devices at a path, which may be a device's folder or a capture."""

import os
from pathlib import Path

from .._format import sources
from .._format.fixture import Fixture
from .._format.protocols import built_in


def load(path: Path, fixtures: str | os.PathLike[str] | None = None) -> dict[str, Fixture]:
    """One device for a folder, under "", and one for each host of a capture."""
    if path.parent == sources.BUNDLED or sources.is_definition(path):
        return sources.load(path, fixtures)
    if not (path.is_file() or any(each.is_capture(path) for each in built_in().values())):
        return sources.load(path, fixtures)
    from .importers import serve_from

    return sources.from_capture(path, serve_from(path), fixtures)
