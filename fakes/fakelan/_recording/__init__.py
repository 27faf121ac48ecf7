"""From captured traffic to a device folder.

Importers and the recorder yield `exchange`s. `path.Distiller` turns them into a redacted folder in memory and
a report, and `folder.RecordedFolder` merges that with what is on disk.
"""

from pathlib import Path


def read_devices(path: Path) -> dict[str, dict[str, bytes]]:
    """Each host's folder, to serve from memory. Nothing is written, so nothing is redacted."""
    from .importers import serve_from

    return serve_from(path)
