"""vcrpy cassettes: the present layout, the one for httpx, and the one from before 1.0."""

import base64
from typing import Any

import yaml

from ..._limits import NESTING, YAML_ALIAS_NODES
from ..exchange import Exchange, Headers, Http, header
from ..report import Report
from .entries import Unfit, converted, place


def parse_yaml(source: str) -> Any:
    """Mappings, lists, strings, bytes and None. Any other tag is ignored, so no Python object is ever made."""
    stack: list[list[Any]] = [[]]
    starts: list[tuple[str | None, int]] = []
    anchors: dict[str | None, tuple[Any, int]] = {}
    size = aliased = 0  # in units of about one value, so that aliases can't multiply a large body
    try:
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            value: Any
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                starts.append((event.anchor, size))
                if len(starts) > NESTING:
                    raise RecursionError
                continue
            if isinstance(event, yaml.ScalarEvent):
                value, (anchor, start) = event.value, (event.anchor, size)
                size += 1 + len(value) // 1024
                if event.tag == "tag:yaml.org,2002:binary":
                    value = base64.b64decode(value)
                elif not event.style and value in ("null", "~", ""):
                    value = None
            elif isinstance(event, yaml.CollectionEndEvent):
                value, (anchor, start) = stack.pop(), starts.pop()
                if isinstance(event, yaml.MappingEndEvent):
                    value = dict(zip(map(str, value[::2]), value[1::2], strict=True))
            elif isinstance(event, yaml.AliasEvent):
                (value, weight), anchor, start = anchors.get(event.anchor, (None, 0)), None, size
                size, aliased = size + weight, aliased + weight
                if aliased > YAML_ALIAS_NODES + size - aliased:
                    raise ValueError(f"its aliases add more than {YAML_ALIAS_NODES} values")
            else:
                continue
            anchors[anchor] = value, size - start
            stack[-1].append(value)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"not valid YAML or JSON{f' at line {mark.line + 1}' if mark else ''}") from None
    return stack[0][0] if stack[0] else None


def read(document: Any, report: Report) -> list[Exchange]:
    items = document["interactions"] if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("interactions is not a list")
    return converted([(f"entry {number}", item) for number, item in enumerate(items)], _exchange, report)


def _headers(headers: Any) -> Headers:
    if isinstance(headers, dict):
        lists = ((name, value if isinstance(value, list) else [value]) for name, value in headers.items())
        return [(name, _text(value)) for name, values in lists for value in values]
    # Before 1.0: a request has a frozenset of pairs, and a reply has its lines.
    items = headers[0] if headers and isinstance(headers[0], list) else headers or []
    pairs = (item.split(":", 1) if isinstance(item, str) else item for item in items)
    return [(name, value.strip()) for name, value in pairs]


def _text(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value or "")


def _body(body: Any) -> bytes:
    if isinstance(body, dict) and "string" in body:
        body = body["string"]
    if not isinstance(body, str | bytes | None):
        raise Unfit("its body was saved as a Python object")
    return body.encode() if isinstance(body, str) else body or b""


def _exchange(item: Any, number: int) -> Exchange:
    request, response = item["request"], item["response"]
    status = response.get("status") or {"code": response["status_code"]}
    headers = _headers(response.get("headers"))
    return Http(
        **place(request.get("uri") or "{protocol}://{host}:{port}{path}".format_map(request)),
        time=number,
        method=str(request["method"] or ""),
        request_headers=_headers(request.get("headers")),
        request_body=_body(request.get("body")),
        status=int(status["code"]),
        reason=_text(status.get("message")) or None,
        headers=headers,
        body=_body(response["content"] if "content" in response else response.get("body")),
        framing="chunks" if "chunked" in header(headers, "transfer-encoding").lower() else "length",
        maybe_plain=True,
    )
