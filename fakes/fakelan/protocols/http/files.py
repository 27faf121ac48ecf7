"""Serves each data file that no reply names at its own path."""

import unicodedata
from functools import partial
from typing import Any, NoReturn

from fakelan.protocol import Absent, Condition, Declined, Equal, Loader

_GET = Equal(("method",), "GET")


def add_file_rules(loader: Loader) -> None:
    """A JSON file that the state reads is served as the state is now."""
    files = loader.files
    read = {name: value.get("file") for name, value in loader.state.items() if type(value) is dict}
    in_state = {
        files.require(file): name
        for name, file in read.items()
        if type(file) is str and not files.is_absent(file)
    }
    unnamed = sorted(name for name in files if name not in files.named)
    for path, name in (_paths(list(files.links)) | _paths(unnamed)).items():
        conditions: list[Condition] = [Equal(("path",), path), _GET]
        if name in files.links:
            loader.add_file_rule(conditions, partial(_decline, files.links[name]), name)
            continue
        reply: dict[str, Any] = {"file": {"$exact": name}}
        if name in in_state and files.is_json(name):
            reply = {"json": f"{{{{ state[{in_state[name]!r}] }}}}"}
        rule = loader.rule({"reply": reply | {"headers": loader.settings.headers}}, loader.at)
        loader.add_file_rule(conditions, loader.reply(rule.reply, loader.at), name)
    for path, name in _paths([name for name in files.absent if name not in files.named]).items():
        loader.add_handler(
            [Equal(("path",), path), *loader.conditions({"method": "GET"}, loader.at)], partial(lack, name)
        )
    files.named.difference_update(unnamed)  # these replies are not the author's


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def lack(name: str, scope: object) -> NoReturn:
    """The handler for what only other models have."""
    raise Absent(f"this model has no {name!r}")


def _decline(cause: object, scope: object) -> NoReturn:
    raise Declined(str(cause))


def _paths(names: list[str]) -> dict[str, str]:
    """api/status.json answers /api/status.json and /api/status, and an index file its folder. JSON wins."""
    paths = {f"/{name}": name for name in names}
    for name in sorted(names, key=lambda name: not _is_json(name)):
        folder, _, file = f"/{name}".rpartition("/")
        stem = file.rpartition(".")[0] or file
        paths.setdefault(f"{folder}/{stem}", name)
        if stem == "index":
            paths.setdefault(f"{folder}/", name)
            paths.setdefault(folder or "/", name)
    return {unicodedata.normalize("NFD", path): name for path, name in paths.items()} | paths
