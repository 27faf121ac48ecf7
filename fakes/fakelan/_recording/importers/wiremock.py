"""WireMock's stub mappings. One that uses a feature with no exact equivalent is left out, and listed."""

import base64
import re
from pathlib import Path
from typing import Any

import msgspec

from ..._errors import FixtureError
from ..._format.document import parse_json
from ..._format.files import read as read_file
from ..._format.files import scan
from ..._format.protocols import built_in
from ..._format.when import python_matcher
from ..distil.draft import literal
from ..distil.http import quoted
from ..exchange import Exchange, Stub
from ..report import Report
from .entries import Unfit, converted

_REQUEST = {"method", "url", "urlPath", "urlPathPattern", "urlPattern", "urlPathTemplate", "headers"}
_REQUEST |= {"queryParameters", "formParameters", "bodyPatterns", "basicAuthCredentials"}
_RESPONSE = {"status", "statusMessage", "headers", "body", "jsonBody", "base64Body", "bodyFileName", "fault"}
_RESPONSE |= {"fixedDelayMilliseconds"}
_FAULTS = {
    "CONNECTION_RESET_BY_PEER": "reset",
    "EMPTY_RESPONSE": "empty",
    "RANDOM_DATA_THEN_CLOSE": "garbage",
}


def read_folder(root: Path, report: Report) -> list[Exchange]:
    root = root.parent if root.name == "mappings" and not (root / "mappings").is_dir() else root
    if not (root / "mappings").is_dir():
        raise FixtureError(f"{root}: a folder to import must be WireMock's, with mappings/ in it")
    files = {f"mappings/{name}": entry for name, entry in sorted(scan(root / "mappings").items())}
    documents = {n: parse_json(read_file(e), f"{root}/{n}") for n, e in files.items() if n.endswith(".json")}
    return read(documents, root, report)


def read(documents: dict[str, Any], root: Path, report: Report) -> list[Exchange]:
    items: list[tuple[str, Any]] = []
    for name, document in documents.items():
        several = document.get("mappings") if isinstance(document, dict) else None
        items += (
            [(f"{name}[{n}]", m) for n, m in enumerate(several)]
            if isinstance(several, list)
            else [(name, document)]
        )
    files = scan(root / "__files") if (root / "__files").is_dir() else {}
    # The lowest priority number wins, and among equals the mapping that was added last.
    return converted(
        items, lambda item, n: _stub(item, files, int(item.get("priority") or 5) - n / len(items)), report
    )


def _stub(mapping: Any, files: Any, order: float) -> Stub:
    request, response = mapping["request"], mapping.get("response") or {}
    used = {key for key, value in response.items() if value}
    hooks = {key for key in ("postServeActions", "serveEventListeners") if mapping.get(key)}
    if unknown := (request.keys() - _REQUEST) | (used - _RESPONSE) | hooks:
        raise Unfit(f"fakelan has no equivalent of {', '.join(sorted(unknown))}")
    method = (request.get("method") or "ANY").strip().upper()
    if not re.fullmatch(r"[A-Z_-]+", method):
        raise Unfit("its method is not an HTTP method")
    rule: dict[str, Any] = {"when": _when(request, "" if method == "ANY" else method)}
    status = int(response.get("status") or 200)
    delay = float(response.get("fixedDelayMilliseconds") or 0) / 1000
    try:  # here, so that one bad mapping does not cost the others
        python_matcher("mapping", None, rule["when"], built_in())
    except FixtureError:
        raise Unfit("its request is malformed") from None
    if not (100 <= status <= 999 and 0 <= delay <= 86400):
        raise Unfit("its status or its delay is out of range")
    if scenario := mapping.get("scenarioName"):
        key = "scenarios." + re.sub(r"\W+", "_", f"s {scenario}")
        if required := mapping.get("requiredScenarioState"):
            rule["when"]["state"] = {key: {"$present": False} if required == "Started" else required}
        if new := mapping.get("newScenarioState"):
            rule |= {"delete": key} if new == "Started" else {"set": {key: literal(new)}}
    if fault := response.get("fault"):
        if fault not in _FAULTS:
            raise Unfit(f"fakelan has no equivalent of the fault {fault}")
        rule["fault"] = _FAULTS[fault]
    if name := response.get("bodyFileName"):
        if name not in files:
            raise Unfit("its bodyFileName is not a file in __files")
        body = read_file(files[name])
    elif "jsonBody" in response:
        body = msgspec.json.encode(response["jsonBody"])
    else:
        body = base64.b64decode(response.get("base64Body") or "") or (response.get("body") or "").encode()
    lists = ((k, v if isinstance(v, list) else [v]) for k, v in (response.get("headers") or {}).items())
    return Stub(
        host="wiremock",
        port=0,
        time=order,
        method=method,
        target=str(request.get("url") or request.get("urlPath") or "/").partition("?")[0],
        rule=msgspec.json.encode(rule),
        status=status,
        reason=response.get("statusMessage"),
        headers=[(name, str(value)) for name, values in lists for value in values],
        body=body,
        delay=delay,
    )


def _when(request: Any, method: str) -> dict[str, Any]:
    when: dict[str, Any] = {}
    if url := request.get("url"):
        when["request"] = f"{method} {quoted(url)}{'' if '?' in url else '?'}".strip()
    elif path := request.get("urlPathTemplate") or quoted(request.get("urlPath", "")):
        when["request"] = f"{method} {path}".strip()
    elif method:
        when["method"] = method
    if "urlPathPattern" in request:
        when["path"] = _regex(request["urlPathPattern"])
    if pattern := request.get("urlPattern"):
        # It is tried on the path with its query, which a final ".*" swallows.
        if r"\?" in pattern or "=" in pattern or re.search(r"\.[*+].|\[\^", pattern):
            raise Unfit("its urlPattern may look into the query; use urlPathPattern and queryParameters")
        when["path"] = _regex(pattern)
        if not pattern.endswith((".*", ".+")):
            when["query"] = {"$exact": {}}
    for theirs, ours in (("headers", "headers"), ("queryParameters", "query"), ("formParameters", "form")):
        if request.get(theirs):
            when[ours] = {name: _value(test) for name, test in request[theirs].items()}
    if basic := request.get("basicAuthCredentials"):
        token = base64.b64encode(f"{basic['username']}:{basic['password']}".encode()).decode()
        when.setdefault("headers", {})["Authorization"] = f"Basic {token}"
    for test in request.get("bodyPatterns") or ():
        part = "json" if "equalToJson" in test else "bytes" if "binaryEqualTo" in test else "text"
        if part in when:
            raise Unfit("it has several body patterns of one kind")
        when[part] = _value(test)
    return when


def _regex(pattern: str, template: str = r"(?s)\A(?:%s)\Z") -> dict[str, str]:
    try:
        re.compile(template % pattern)
    except re.error:
        raise Unfit("its regular expression needs Java") from None
    return {"$regex": template % pattern}


def _value(test: Any) -> Any:
    given = {key: value for key, value in test.items() if value is not False}
    value = next((v for v in given.values() if v is not True), "")
    match sorted(given):
        case ["equalTo"]:
            return value
        case ["caseInsensitive", "equalTo"]:
            return _regex(re.escape(value), r"(?i)\A%s\Z")
        case ["contains"]:
            return _regex(re.escape(value), "%s")
        case ["matches"]:
            return _regex(value)
        case ["absent"]:
            return {"$present": False}
        case ["binaryEqualTo"]:
            return base64.b64decode(value).hex()
        case ["equalToJson", *flags] if "${json-unit" not in str(value):
            document = msgspec.json.decode(value) if isinstance(value, str) else value
            has_list = b"[" in msgspec.json.encode(document)
            if not flags or not has_list:
                return document if "ignoreExtraElements" in flags else {"$exact": document}
    raise Unfit(f"fakelan has no equivalent of the matcher {' with '.join(sorted(given))}")
