"""Reads a folder's device file, and those of the folders that it extends."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._engine.data import MISSING, get
from .._errors import FixtureError
from .document import Document, Place, parse_json
from .files import YAML_NAMES, Content, is_data, listing, read, shown
from .repeated import repeated_key

Contents = Mapping[str, Content]
BUNDLED = Path(__file__).parent.parent / "devices"


class Base(NamedTuple):
    """A folder that another extends: its device file, its data files and its device.py."""

    document: Document
    data: Contents
    code: "Content | None"
    path: Path


@cache
def bundled() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/device.yaml"))


def definition(label: str, contents: Contents) -> tuple[Document | None, Contents]:
    """A folder's device file, and its data files."""
    data = {file: source for file, source in contents.items() if is_data(file)}
    documents = [
        Document.from_yaml(f"{label}/{file}", read(contents[file])) for file in YAML_NAMES if file in contents
    ]
    if as_json := json_definition(label, data):
        documents.append(as_json)
        del data["device.json"]
    if len(documents) > 1:
        raise FixtureError(
            f"{documents[0].label} and {documents[1].label} both define this device: remove one"
        )
    if not documents and (near := [f for f in contents if re.fullmatch(r"(?i)device\.ya?ml(\.txt)?", f)]):
        raise FixtureError(f"{label}/{near[0]}: a device file must be named device.yaml")
    return documents[0] if documents else None, data


def bases_of(path: Path, contents: Contents) -> list[Base]:
    """The folders that this one extends, the furthest first."""
    found: list[Base] = []
    seen = [path.resolve()]
    while any(
        b"extends" in read(contents[file]) for file in (*YAML_NAMES, "device.json") if file in contents
    ):
        document = found[0].document if found else definition(shown(path), contents)[0]
        if not document or (name := get(document.data, ("extends",))) in (MISSING, None):
            break
        at = Place(document, ("extends",))
        places = [path / name] if type(name) is str and name.startswith((".", "/")) else []
        places += [path.parent / name, BUNDLED / name] if type(name) is str and name and not places else []
        folders = [each.resolve() for each in places if each.is_dir() and each.resolve() != seen[-1]]
        if not folders:
            raise at.error(f"no device {name!r} beside this one or bundled ({', '.join(bundled())})")
        if (path := folders[0]) in seen:
            raise at.error(f"{shown(path)} extends this device in turn")
        seen.append(path)
        contents = listing(path)
        base, data = definition(shown(path), contents)
        if base and type(base.data) is not dict:
            raise Place(base).error("expected a mapping")
        found.insert(0, Base(base or Document(shown(path), {}), data, contents.get("device.py"), path))
    return found


def json_definition(label: str, contents: Contents) -> Document | None:
    """Without a format version, device.json is a body like any other."""
    if "device.json" not in contents or b'"format"' not in (raw := read(contents["device.json"])):
        return None
    data = parse_json(raw, f"{label}/device.json")
    if type(data) is dict and str(data.get("format")).isdigit():
        if twice := repeated_key(raw, data):
            raise FixtureError(f"{label}/device.json:{twice[1]}: the key {twice[0]!r} is given twice")
        return Document(f"{label}/device.json", data, raw)
    return None
