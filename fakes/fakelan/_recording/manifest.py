"""The list of what recorders wrote into a folder. Whatever is not listed, or has changed, is a person's work.

It holds digests of redacted content, and lies in a dotfile, which is never served.
"""

import hashlib
import re
from pathlib import Path

import msgspec

from .disk import read_json

MANIFEST = ".recorded.json"
# A save writes this before any other file, and renames it last. So if it is cut short, both are known.
NEXT_MANIFEST = ".recorded.next.json"


class Manifest(msgspec.Struct, omit_defaults=True):
    """What recorders wrote into one folder.

    `recordings` has the ids of each recording's entries in the device file, by the recording's name. That name is the
    test's, or empty for a command. A later addition to it ends in " +1", " +2" and so on. `settings` has the digest
    of each other value of the device file, by its path. `adopted` says that the folder was there before its manifest.
    """

    adopted: bool = False
    recordings: dict[str, list[str]] = {}
    settings: dict[str, str] = {}
    files: list[str] = []

    @property
    def tests(self) -> set[str]:
        return set(map(test_of, self.recordings))

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


def test_of(recording: str) -> str:
    return re.sub(r" \+\d+$", "", recording)


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if no recorder has kept one there."""
    paths = filter(Path.is_file, [folder / MANIFEST, folder / NEXT_MANIFEST])
    found = [read_json(path, Manifest, "restore it, or delete the folder and record again") for path in paths]
    for later in found[1:]:
        found[0].files += later.files
        found[0].settings |= later.settings
        for name, ids in later.recordings.items():
            found[0].recordings.setdefault(name, []).extend(ids)
    return found[0] if found else None


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:12]


def file_digest(name: str, data: bytes) -> str:
    """The digest of a file's name and content. Line ends don't count, since git and editors change them unasked."""
    return digest(name, data.replace(b"\r\n", b"\n").rstrip())
