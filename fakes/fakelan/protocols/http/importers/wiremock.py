"""WireMock's stub mappings. One that uses a feature with no exact equivalent is left out, and listed."""

import base64
import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from fakelan.protocol import FixtureError
from fakelan.protocol.recording import Exchange, Report, literal

from ...._format.document import as_utf8
from ...._format.files import media_type, scan
from ...._format.files import read as read_file
from ...._format.protocols import built_in
from ...._format.when import python_matcher
from ..exchanges import request_with_reply
from .entries import Converted, Unfit, converted, lenient_json
from .stubs import escaped
from .wiremock_requests import KEYS, example, when
from .wiremock_values import given

_RESPONSE = {"status", "statusMessage", "headers", "body", "jsonBody", "base64Body", "bodyFileName", "fault"}
_RESPONSE |= {"fixedDelayMilliseconds", "transformers", "transformerParameters", "fromConfiguredStub"}
_FAULTS = {
    "CONNECTION_RESET_BY_PEER": "reset",
    "EMPTY_RESPONSE": "empty",
    "MALFORMED_RESPONSE_CHUNK": "truncate",
    "RANDOM_DATA_THEN_CLOSE": "garbage",
}
_INDEXES = ("index.json", "index.html", "index.xml", "index.txt")
_HANDLEBARS = re.compile(r"\{\{[{#~ ]*(?:request\.|jsonPath|xPath|randomValue|now\b|parameters\.)")


def root_of(path: Path) -> Path:
    """The folder whose __files belongs to the mappings at `path`."""
    path = path.absolute()
    if (path / "mappings").is_dir() or (path / "__files").is_dir():
        return path
    return next((each.parent for each in (path, *path.parents) if each.name == "mappings"), path.parent)


def read_folder(folder: Path, report: Report) -> list[Exchange]:
    root = root_of(folder)
    is_root = root == folder.absolute()
    if not is_root and root / "mappings" not in (folder.absolute(), *folder.absolute().parents):
        raise FixtureError(f"{folder}: a folder to import must be WireMock's, with mappings/ in it")
    mappings = root / "mappings" if is_root else folder.absolute()
    documents = {}
    for name, entry in sorted(scan(mappings).items()) if mappings.is_dir() else ():
        label = (mappings / name).relative_to(root).as_posix()
        try:
            if not name.endswith(".json"):
                raise ValueError("WireMock reads only .json files")
            documents[label] = lenient_json(as_utf8(read_file(entry), "it"))
        except (ValueError, FixtureError, RecursionError) as error:
            report.skip(label, str(error))
    return read(documents, root, report) + _plain_files(root)


def read(documents: dict[str, Any], root: Path, report: Report) -> list[Exchange]:
    items: list[tuple[str, Any]] = []
    for name, document in documents.items():
        several = document.get("mappings") if isinstance(document, dict) else None
        items += (
            [(f"{name}[{n}]", m) for n, m in enumerate(several)]
            if isinstance(several, list)
            else [(name, document)]
        )
    files = _files(root)
    # The lowest priority number wins, and among equals the mapping that was added last.
    return converted(
        items,
        lambda item, n: _stub(item, files, int(given(item).get("priority", 5)) - n / len(items)),
        report,
    )


def _files(root: Path) -> Any:
    return scan(root / "__files") if (root / "__files").is_dir() else {}


def _plain_files(root: Path) -> list[Exchange]:
    """WireMock answers a GET that no mapping takes with the file of that name, or a folder's index."""
    files = _files(root)
    paths = {f"/{name}": name for name in sorted(files)}
    for index in _INDEXES:
        for name in sorted(files):
            if name.rpartition("/")[2] == index:
                paths.setdefault(f"/{name.removesuffix(index)}", name)
    return [
        request_with_reply(
            host="wiremock",
            port=0,
            time=math.inf,
            entry=f"__files/{name}",
            method="GET",
            target=quote(path),
            rule=msgspec.json.encode({"when": {"request": f"GET {quote(path)}"}}),
            headers=[("Content-Type", media_type(name).partition(";")[0])],
            body=read_file(files[name]),
        )
        for path, name in paths.items()
    ]


def _stub(mapping: Any, files: Any, order: float) -> Converted:
    request, response = given(mapping["request"]), mapping.get("response") or {}
    used = {key for key, value in response.items() if value}
    hooks = {key for key in ("postServeActions", "serveEventListeners") if mapping.get(key)}
    if unknown := ({key for key, value in request.items() if value} - KEYS) | (used - _RESPONSE) | hooks:
        raise Unfit(f"fakelan has no equivalent of {', '.join(sorted(unknown))}")
    method = (request.get("method") or "ANY").strip().upper()
    if not re.fullmatch(r"[A-Z_-]+", method):
        raise Unfit("its method is not an HTTP method")
    rule: dict[str, Any] = {"when": when(request, method)}
    status = int(response.get("status") or 200)
    delay = float(response.get("fixedDelayMilliseconds") or 0) / 1000
    try:  # here, so that one bad mapping does not cost the others
        python_matcher("mapping", None, escaped(rule["when"]), built_in())
    except FixtureError:
        raise Unfit("its request is malformed") from None
    if not (100 <= status <= 999 and 0 <= delay <= 86400):
        raise Unfit("its status or its delay is out of range")
    if scenario := mapping.get("scenarioName"):
        key = "scenarios." + quote(str(scenario), safe=" ").replace(".", "%2E")
        if required := mapping.get("requiredScenarioState"):
            rule["when"]["state"] = {key: {"$present": False} if required == "Started" else str(required)}
        if new := mapping.get("newScenarioState"):
            rule |= {"delete": key} if new == "Started" else {"set": {key: literal(str(new))}}
    transformers = set(response.get("transformers") or ())
    if transformers - {"response-template"}:
        raise Unfit("its transformer is an extension of WireMock")
    if transformers and "{{" in str(response.get("bodyFileName")):
        raise Unfit("fakelan has no equivalent of Handlebars templates")
    lists = ((k, v if isinstance(v, list) else [v]) for k, v in (response.get("headers") or {}).items())
    headers = [(name, str(v)) for name, values in lists for v in values]
    body = _body(response, files)
    texts = [body.decode("latin-1"), *(value for _, value in headers)]
    if transformers and any("{{" in text for text in texts):
        raise Unfit("fakelan has no equivalent of Handlebars templates")
    if any(map(_HANDLEBARS.search, texts)):
        yield "its template is sent as text, as WireMock does without --global-response-templating"
    if fault := response.get("fault"):
        if fault not in _FAULTS:
            raise Unfit("its fault is not one of WireMock's")
        rule["fault"], status, body = _FAULTS[fault], 200, b"malformed"
    yield request_with_reply(
        host="wiremock",
        port=0,
        time=order,
        method=method,
        **example(request),
        rule=msgspec.json.encode(rule),
        status=status,
        reason=response.get("statusMessage"),
        headers=headers,
        body=body,
        delay=delay,
    )


def _body(response: Any, files: Any) -> bytes:
    """The response's body. Of several, WireMock takes the first in this order."""
    if (text := response.get("body")) is not None:
        return bytes(text, "utf-8")
    if response.get("jsonBody") is not None:
        return msgspec.json.encode(response["jsonBody"])
    if response.get("base64Body") is not None:
        return base64.b64decode(response["base64Body"])
    if not (name := response.get("bodyFileName")):
        return b""
    if (name := name.removeprefix("./").lstrip("/")) not in files:
        raise Unfit("its bodyFileName is not a file in __files")
    return read_file(files[name])
