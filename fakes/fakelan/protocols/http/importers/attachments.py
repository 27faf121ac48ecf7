"""The files in which Playwright saves bodies: beside the HAR file, or with it in a zip archive."""

import io
import zipfile
import zlib
from pathlib import Path

from fakelan.protocol import BODY_BYTES

from ...._limits import FILE_BYTES
from .entries import Unfit
from .har_bodies import Attachments

_ABSENT = "the file with its body is not beside the HAR file"


def beside(har: Path) -> Attachments:
    folder = har.parent.resolve()

    def read(name: str) -> bytes:
        path = (folder / name).resolve()
        if folder not in path.parents or not path.is_file():
            raise Unfit(_ABSENT)
        if path.stat().st_size > BODY_BYTES:
            raise Unfit(f"its body is over the limit of {BODY_BYTES} bytes")
        return path.read_bytes()

    return read


def in_archive(raw: bytes) -> tuple[bytes, Attachments]:
    """The archive's HAR file, and its other files."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(each.file_size for each in archive.infolist()) > FILE_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {FILE_BYTES} bytes")
            files = {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise ValueError("the zip archive is damaged or encrypted") from None
    if len(hars := [name for name in files if name.endswith(".har")]) != 1:
        raise ValueError(f"a zip archive must hold one .har file, and this has {len(hars)}")

    def read(name: str) -> bytes:
        if name not in files:
            raise Unfit(_ABSENT)
        return files[name]

    return files[hars[0]], read
