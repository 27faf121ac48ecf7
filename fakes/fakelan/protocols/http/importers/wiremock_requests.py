"""The request of a WireMock mapping, as the `when` of a rule."""

import base64
import re
from typing import Any
from urllib.parse import urlencode

import msgspec

from ..exchanges import Pairs
from ..rules import quoted
from .entries import Unfit
from .java_regex import translated, whole
from .stubs import around
from .wiremock_values import document, given, of_body, repeated

# Of several, WireMock takes the first.
_URLS = ("url", "urlPattern", "urlPath", "urlPathPattern", "urlPathTemplate")
_FIELDS = {"headers": "headers", "queryParameters": "query", "formParameters": "form"}
KEYS = {
    "method",
    *_URLS,
    *_FIELDS,
    "pathParameters",
    "cookies",
    "bodyPatterns",
    "basicAuthCredentials",
    "basicAuth",
}


def when(request: dict[str, Any], method: str) -> dict[str, Any]:
    is_single = method not in ("ANY", "GET_OR_HEAD")
    found = _url(request)
    if is_single and "request" in found:
        found["request"] = f"{method} {found['request']}"
    elif method != "ANY":
        found["method"] = method if is_single else {"$any": ["GET", "HEAD"]}
    for theirs, ours in _FIELDS.items():
        if request.get(theirs):
            found[ours] = {name: repeated(test) for name, test in request[theirs].items()}
    if proof := _basic(request):
        found.setdefault("headers", {})["Authorization"] = proof
    if cookies := [_cookie(name, given(test)) for name, test in request.get("cookies", {}).items()]:
        headers = found.setdefault("headers", {})
        headers["Cookie"] = {"$all": [*cookies, headers["Cookie"]] if "Cookie" in headers else cookies}
    return found | _body([given(test) for test in request.get("bodyPatterns", ())])


def example(request: dict[str, Any]) -> dict[str, Any]:
    """The values that the request names, as fields of an exchange, so that secrets among them are found."""

    def values(key: str) -> Pairs:
        tests = [
            (name, each)
            for name, test in request.get(key, {}).items()
            for each in test.get("hasExactly") or test.get("includes") or [test]
        ]
        return [(name, str(test["equalTo"])) for name, test in tests if test.get("equalTo")]

    target = quoted(str(request.get("url") or request.get("urlPath") or "/"))
    query, headers = urlencode(values("queryParameters")), values("headers")
    headers += [("Cookie", f"{name}={value}") for name, value in values("cookies")]
    if proof := _basic(request):
        headers.append(("Authorization", proof))
    body = urlencode(values("formParameters")).encode()
    for test in request.get("bodyPatterns", ()):
        if test.get("equalToJson") is not None:
            body = msgspec.json.encode(document(test))
        elif test.get("binaryEqualTo"):
            body = base64.b64decode(test["binaryEqualTo"])
        elif text := test.get("equalToXml") or test.get("equalTo") or test.get("contains"):
            body = str(text).encode()
    return {
        "target": f"{target}?{query}" if query else target,
        "request_headers": headers,
        "request_body": body,
    }


def _basic(request: dict[str, Any]) -> str:
    basic = request.get("basicAuthCredentials") or request.get("basicAuth")
    return (
        f"Basic {base64.b64encode('{username}:{password}'.format_map(basic).encode()).decode()}"
        if basic
        else ""
    )


def _url(request: dict[str, Any]) -> dict[str, Any]:
    """WireMock compares what was sent, escapes and order of fields included."""
    key = next((each for each in _URLS if each in request), "")
    value, view = request.get(key, ""), "$target" if key in ("url", "urlPattern") else "$raw"
    if request.get("pathParameters") and key != "urlPathTemplate":
        raise Unfit("it has pathParameters and no urlPathTemplate")
    if key == "urlPathTemplate":
        return {"path": {view: whole(_template(value, request.get("pathParameters", {})))}}
    if key.endswith("Pattern"):
        return {"path": {view: whole(translated(value))}}
    if not key:
        return {}
    if key == "urlPath" and "?" in value:
        raise Unfit("its urlPath has a query, so WireMock never answers with it")
    line = quoted(value) + ("?" if key == "url" and "?" not in value else "")
    is_ambiguous = re.search("[%&+]", value) and quoted(value) == value
    return {"request": line, **({"path": {view: value}} if is_ambiguous else {})}


def _template(template: str, tests: dict[str, Any]) -> str:
    def variable(name: str) -> str:
        test = given(tests.get(name, {}))
        if not test:
            return "[^/]+"
        if test.keys() == {"equalTo"}:
            return re.escape(quoted(str(test["equalTo"])))
        # Only a pattern that can't take a slash stays within its segment.
        if test.keys() == {"matches"} and not re.search(
            r"(?<!\\)[./^$]|\\[SWDPp/]", test["matches"].strip("^$")
        ):
            return f"(?=[^/]){translated(test['matches'].strip('^$'))}"
        raise Unfit("fakelan has no equivalent of the matcher in its pathParameters")

    parts = re.split(r"(\{[^}]+\}|\*\*)", template)
    return "".join(
        re.escape(part) if number % 2 == 0 else ".*?" if part == "**" else variable(part[1:-1].strip(".;*"))
        for number, part in enumerate(parts)
    )


def _cookie(name: str, test: dict[str, Any]) -> Any:
    start = rf"(?:^|[;,]\s*){re.escape(name)}="
    match list(test.items()):
        case [("equalTo", value)]:
            return around(start, value, "(?:[;,]|$)")
        case [("contains", value)]:
            return around(f"{start}[^;]*", value, "")
        case [("absent", _)]:
            return {"$not": {"$regex": start}}
    raise Unfit(f"fakelan has no equivalent of {' with '.join(sorted(test))} on a cookie")


def _body(tests: list[dict[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    texts = []
    for test in tests:
        if test.keys() == {"binaryEqualTo"} and "bytes" not in found:
            found["bytes"] = base64.b64decode(test["binaryEqualTo"]).hex()
        elif test.keys() == {"equalToJson"} and "{json-unit." not in str(test) and "json" not in found:
            found["json"] = {"$exact": document(test)}  # which the index of rules can look up
        else:
            texts.append(of_body(test))
    return found | ({"text": texts[0] if len(texts) == 1 else {"$all": texts}} if texts else {})
