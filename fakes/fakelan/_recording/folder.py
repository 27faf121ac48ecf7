"""A device folder that recordings are saved into. Only what a recorder wrote is ever changed or removed."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

import msgspec

from .._errors import FixtureError, UsageError
from .._format.files import YAML_NAMES, read, scan
from . import definition, disk
from .comments import with_comments
from .definition import Entry, entries, lists, strings, subject_of
from .device_file import as_json, as_yaml, parse_folder
from .manifest import MANIFEST, NEXT_MANIFEST, Manifest, digest, file_digest, read_manifest

Folder = dict[str, bytes]
BODIES = "bodies"
# Windows takes these for devices, whatever the suffix, so a folder that has one can't be checked out there.
_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")
_EMPTY: tuple[object, ...] = ([], {}, {"rules": []})
_DEVICE_FILES = (*YAML_NAMES, "device.json")


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a place where a new recording can't be saved, or would take the place of a person's work."""
    if path.is_dir() and (names := scan(path)):
        if read_manifest(path) is None:
            if not any(name in names for name in _DEVICE_FILES):
                raise UsageError(f"{path} exists and is not a recording: choose a new folder")
            raise UsageError(
                f"{path} already exists, and has no {MANIFEST} to say which parts a recorder wrote:"
                " choose a new folder, or delete this one if none of it was written by hand"
            )
        if not overwrite:
            raise UsageError(f"{path} already exists: choose a new folder, or record over it with --force")
    RecordedFolder(path).require_writable()


def save(folder: Mapping[str, bytes], path: Path, overwrite: bool = False) -> None:
    """Save a new device folder. With `overwrite`, it replaces all that recorders wrote at `path`."""
    with disk.locked(path):
        check_target(path, overwrite)
        recorded = RecordedFolder(path)
        recorded.drop(lambda name: True)
        recorded.add("", folder)
        recorded.write()


class RecordedFolder:
    """The folder at `path` as it is now. Call `drop`, `scrub`, `add` and `write`, in that order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        found = scan(path) if path.is_dir() else {}
        self.manifest = read_manifest(path) or Manifest(adopted=bool(found))
        self._on_disk = {
            name: read(entry)
            for name, entry in found.items()
            if name in _DEVICE_FILES or name.startswith(f"{BODIES}/")
        }
        self._data, self._files = parse_folder(self._on_disk, str(path))
        self._device_name = next((name for name in self._on_disk if name not in self._files), None)
        listed = set(self.manifest.files)
        self._own_files = {name for name, data in self._files.items() if file_digest(name, data) in listed}
        self._filled = {key for key, value in self._data.items() if value not in _EMPTY}
        self._is_large = False
        self._new_settings: set[str] = set()
        self._recorded_ids = self._claimed()  # also those that are dropped later
        self._hand_ids = {entry.id for entry in entries(self._data) if self._is_by_hand(entry)}
        self._emptied: set[str] = set()
        self._dropped_from: dict[str, str] = {}  # by an entry's id
        self._is_replaced = False

    @property
    def is_in_use(self) -> bool:
        """Whether any rule stays, recorded or written by hand."""
        return bool(self._kept(entries(self._data)))

    def require_writable(self) -> None:
        if self.path.is_file():
            raise UsageError(f"{self.path} is a file, and a recording needs a folder")
        disk.require_writable(self.path)
        disk.require_writable(self.path / BODIES)

    def _claimed(self) -> set[str]:
        return {each for ids in self.manifest.recordings.values() for each in ids}

    def _is_by_hand(self, entry: Entry) -> bool:
        """An entry whose body was edited counts as edited too."""
        return entry.id not in self._recorded_ids or any(
            name in self._files and name not in self._own_files for name in strings(entry.value)
        )

    def drop(self, is_dropped: Callable[[str], bool]) -> None:
        """Give up the recordings with these names. Their entries keep their places for `add` until `write`."""
        edited = set(map(subject_of, self._hand_ids))
        untouched = {each.id for each in entries(self._data)} - self._hand_ids
        recordings = self.manifest.recordings
        for name in list(filter(is_dropped, recordings)):
            self._dropped_from |= dict.fromkeys(recordings[name], name)
            subjects = edited & {subject_of(each) for each in recordings[name] if each not in untouched}
            recordings[name] = [f"{subject}.edited" for subject in sorted(subjects)]
        self._emptied = set(filter(is_dropped, recordings))
        self._is_replaced = self._emptied == recordings.keys()
        self._remove_unused_files()

    def _kept(self, found: list[Entry]) -> list[Entry]:
        wanted = self._claimed() | self._hand_ids
        return [entry for entry in found if entry.id in wanted]

    def _remove_unused_files(self) -> None:
        if not self._own_files:
            return
        found = entries(self._data)
        values = [entry.value for entry in (*self._kept(found), *(e for e in found if e.is_marked))]
        settings = definition.settings(self._data)
        if self._is_replaced:  # the recorded ones are about to go
            own = self.manifest.settings
            settings = {
                k: v for k, v in settings.items() if k in self._new_settings or own.get(k) != digest(v)
            }
        for name in self._own_files - set(strings([values, settings])):
            del self._files[name]
            self._own_files.remove(name)

    def contents(self) -> Iterator[bytes]:
        """The bodies and entries that stay."""
        yield from self._files.values()
        yield from (msgspec.json.encode(entry.value) for entry in self._kept(entries(self._data)))

    def share_with(self, name: str) -> None:
        """Let a recording own all that the others have, so that it outlasts them."""
        self.manifest.recordings[name] = sorted(self._claimed())

    def scrub(self, redact: Callable[[bytes], bytes]) -> None:
        """Replace secrets that have only now been found in what recorders wrote earlier."""
        names = {}
        for name in sorted(self._own_files):
            data = redact(self._files.pop(name))
            self._own_files.remove(name)
            names[name] = self._store(os.fsdecode(redact(os.fsencode(name))), data, {})
        ids = {}
        for place, values in lists(self._data):
            for index, value in enumerate(values):
                old = Entry(str(place[0]), value).id
                definition.rename_files(value, names)
                if old in self._hand_ids:
                    self._hand_ids.add(Entry(str(place[0]), value).id)
                else:
                    if (clean := redact(text := msgspec.json.encode(value))) != text:
                        values[index] = msgspec.json.decode(clean)
                    ids[old] = Entry(str(place[0]), values[index]).id
        self._recorded_ids.update(ids.values())
        for listed in self.manifest.recordings.values():
            listed[:] = [ids.get(each, each) for each in listed]

    def _store(self, name: str, data: bytes, reserved: Mapping[str, bytes]) -> str:
        """Keep a body under this name or, if another file has it, a numbered one."""
        path, chosen = PurePosixPath(name), name
        for number in count(2):
            if self._files.get(chosen) == data and chosen in self._own_files:
                break
            # The disk may ignore case, or hold a link that is not listed.
            is_foreign = chosen not in self._on_disk and os.path.lexists(self.path / chosen)
            is_foreign |= bool(_RESERVED.fullmatch(PurePosixPath(chosen).name))
            if chosen not in self._files and not is_foreign and (chosen == name or chosen not in reserved):
                break
            chosen = str(path.with_stem(f"{path.stem}-{number}"))
        self._files[chosen] = data
        self._own_files.add(chosen)
        return chosen

    def add(self, name: str, folder: Mapping[str, bytes], at_end: bool = False) -> None:
        """Merge in a recording's own folder. Its entries go where recorded ones are or, `at_end`, last."""
        data, files = parse_folder(folder)
        self._is_large |= "device.json" in folder and "device.json" not in files
        definition.rename_files(data, {file: self._store(file, body, files) for file, body in files.items()})
        self._filled |= data.keys() - self._data.keys()
        self._data = definition.with_sections(self._data, list(data))
        definition.shape_like(self._data, data)
        ids = self.manifest.recordings.setdefault(name, [])
        self._emptied.discard(name)
        own_lists = dict(lists(self._data))
        for place, values in lists(data):
            old = [Entry(str(place[0]), value) for value in own_lists[place]]
            new = [e for value in values if (e := Entry(str(place[0]), value)).id not in self._hand_ids]
            by_hand = {
                entry for entry in old if entry.id not in self._recorded_ids or entry.id in self._hand_ids
            }
            self._hand_ids.update(entry.id for entry in by_hand)
            ends = [index + 1 for index, entry in enumerate(old) if entry not in by_hand and not at_end]
            merged = definition.interleaved(old, new, max(ends, default=len(old)), by_hand)
            own_lists[place][:] = [entry.value for entry in merged]
            ids += [entry.id for entry in new]
        self._recorded_ids.update(ids)
        for path, value in definition.settings(data).items():
            self._set(path, value)

    def _set(self, path: str, value: object) -> None:
        """Set a setting, unless a person has set or removed it."""
        section, _, key = path.partition(".")
        owner, key = (self._data[section], key) if key else (self._data, section)
        if not (is_new := owner.get(key) is None):
            is_ours = self.manifest.settings.get(path) == digest(owner[key])
        else:
            # A folder that was written by hand has its own origin, and goes on serving its files.
            is_declined = self.manifest.adopted and (section == "origin" or key == "files")
            is_ours = not is_declined and (path not in self.manifest.settings or not self._device_name)
        if is_ours:
            owner[key] = value
            if is_new and "rules" in owner:  # which are long, and so stay last
                owner["rules"] = owner.pop("rules")
            self.manifest.settings[path] = digest(value)
        self._new_settings.add(path)

    def _remove_dropped(self) -> None:
        for place, values in lists(self._data):
            found = [Entry(str(place[0]), value) for value in values]
            kept = set(self._kept(found))
            heirs = {entry.subject: entry for entry in reversed(found) if entry in kept}
            for entry in found:
                if entry.is_marked and entry not in kept:  # the mark is a person's
                    if heir := heirs.get(entry.subject):
                        heir.value.setdefault("read", entry.value["read"])
                    else:  # until it is recorded again
                        kept.add(entry)
                        name = self._dropped_from.get(entry.id, "")
                        self.manifest.recordings.setdefault(name, []).append(entry.id)
            values[:] = [entry.value for entry in found if entry in kept]
        current = definition.settings(self._data)
        for path in self.manifest.settings.keys() - self._new_settings if self._is_replaced else ():
            section, _, key = path.partition(".")
            if self.manifest.settings.pop(path) == digest(current.get(path)):
                del (self._data[section] if key else self._data)[key or section]
        self._data = {
            key: value for key, value in self._data.items() if value not in _EMPTY or key not in self._filled
        }
        for name in self._emptied:
            if not self.manifest.recordings[name]:
                del self.manifest.recordings[name]
        self._remove_unused_files()

    def _device_file(self) -> Folder:
        """The old bytes if the data is the same. Otherwise YAML, unless it is large and has no comments."""
        name, old = self._device_name, self._on_disk.get(self._device_name or "", b"")
        if name and self._data == parse_folder({name: old})[0]:
            return {name: old}
        has_comments = name in YAML_NAMES and re.search(rb"(?m)(?:^|\s)#", old.removeprefix(b"\xef\xbb\xbf"))
        is_large = self._is_large or (name == "device.json" and not self._is_replaced)
        if is_large and not has_comments and "device.json" not in self._files:
            return {"device.json": as_json(self._data)}
        new = with_comments(old, as_yaml(self._data)) if has_comments else as_yaml(self._data)
        return {name if name and name in YAML_NAMES else "device.yaml": new}

    def write(self) -> bool:
        """Whether anything changed. Bodies go first and old ones last, so no rule ever lacks its file."""
        self._remove_dropped()
        files = self._files | self._device_file()
        self.manifest.files = sorted(file_digest(name, self._files[name]) for name in self._own_files)
        changed = {self.path / name: data for name, data in files.items() if self._on_disk.get(name) != data}
        stale = [self.path / name for name in self._on_disk if name not in files]
        if not changed and not stale and self.manifest == read_manifest(self.path):
            return False
        try:
            for folder in (self.path, self.path / BODIES):
                disk.remove_staged(folder)
            disk.replace_files({self.path / NEXT_MANIFEST: self.manifest.encode(), **changed})
            for path in stale:
                path.unlink(missing_ok=True)
            (self.path / NEXT_MANIFEST).replace(self.path / MANIFEST)
        except OSError as error:
            raise FixtureError(f"can't write {self.path}: {error.strerror or error}") from None
        finally:
            with suppress(OSError):
                (self.path / BODIES).rmdir()  # if it is empty
        return True
