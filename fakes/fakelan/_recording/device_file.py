"""Writes a recording's device file as YAML or JSON, and reads it back."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
import yaml

from .._errors import FixtureError
from .._format.document import Document
from .._format.files import YAML_NAMES
from .._format.sources import json_definition

_YAML_BYTES = 2**18


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _string(dumper: _Dumper, value: str) -> yaml.Node:
    # This writer knows YAML 1.1 and the reader 1.2, where 1e3, 0o7 and 08 are numbers too.
    needs_quotes = (
        value[:1] in "0123456789+-." or not value.isprintable() or ("{{" in value and '"' not in value)
    )
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, '"' if needs_quotes else None)


def _is_short(value: Any) -> bool:
    """Whether a collection reads best on one line. A rule never does."""
    if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
        return True
    text = msgspec.json.encode(value) if len(value) < 12 else b""
    is_nested = isinstance(value, dict) and any(isinstance(each, dict | list) for each in value.values())
    return 0 < len(text) <= (90 if is_nested else 70) + 30 * (b'"keys":' in text) and not _STEP.search(text)


_STEP = re.compile(rb'"(?:when|rules|of|sequence|on_connect|documents)":|\A\{"/')
_Dumper.add_representer(str, _string)
_Dumper.add_representer(
    dict, lambda dumper, value: dumper.represent_mapping("tag:yaml.org,2002:map", value, _is_short(value))
)
_Dumper.add_representer(
    list, lambda dumper, value: dumper.represent_sequence("tag:yaml.org,2002:seq", value, _is_short(value))
)


def device_file(document: dict[str, Any], has_many_rules: bool) -> dict[str, bytes]:
    """The device file, under its name. It is YAML, unless it is large: JSON is written and loaded far faster."""
    data = b"" if has_many_rules else msgspec.json.encode(document)
    if (
        has_many_rules or len(data) > _YAML_BYTES or b'"<<":' in data
    ):  # to the loader, that key of YAML merges
        return {"device.json": as_json(document)}
    return {"device.yaml": as_yaml(document)}


def as_yaml(document: dict[str, Any]) -> bytes:
    return yaml.dump(document, None, _Dumper, sort_keys=False, allow_unicode=True, width=200).encode()


def as_json(document: dict[str, Any]) -> bytes:
    """The document as JSON, with a line for each rule."""
    return _json(document, 0) + b"\n"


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


def parse_folder(folder: Mapping[str, bytes], label: str = ".") -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the device file holds, and the other files."""
    files = dict(folder)
    for name in YAML_NAMES:
        if name in files:
            data = Document.from_yaml(f"{label}/{name}", files.pop(name)).data
            if not isinstance(data, dict):
                raise FixtureError(f"{label}/{name}: expected a mapping")
            return data, files
    if definition := json_definition(label, files):
        del files["device.json"]
        return definition.data, files
    return {}, files
