"""vcrpy cassettes: the present layout, the one for httpx, and the one from before 1.0."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import msgspec

from fakelan.protocol.recording import Exchange, Report, header

from ..exchanges import Pairs, request_with_reply
from .entries import (
    ANY_BODY,
    Converted,
    Unfit,
    converted,
    is_text,
    needs_body,
    place,
    stated_framing,
    stated_length,
)
from .vcr_yaml import PythonObject, Unquoted


def read(document: Any, report: Report) -> list[Exchange]:
    items = document["interactions"] if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("interactions is not a list")
    return converted([(f"entry {number}", item) for number, item in enumerate(items)], _exchanges, report)


def _headers(headers: Any) -> Pairs:
    if isinstance(headers, PythonObject):
        raise Unfit("its headers were saved as a Python object")
    if not isinstance(headers, dict):
        # Before 1.0: a request has a frozenset of pairs, and a reply has its lines.
        pairs = (item.split(":", 1) if isinstance(item, str) else item for item in headers or ())
        return [(_text(name), _text(value).strip()) for name, value in pairs]
    lists = ((name, value if isinstance(value, list) else [value]) for name, value in headers.items())
    return [(name, _text(value)) for name, values in lists for value in values]


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise TypeError
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else str(value)


def _bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else _text(value).encode(errors="surrogateescape")


def _data(value: Any) -> Any:
    """The value as JSON data. Bytes and objects are a TypeError."""
    if isinstance(value, PythonObject | bytes):
        raise TypeError
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_data(item) for item in value]
    return value.typed() if isinstance(value, Unquoted) else value


def _request_bodies(body: Any, media_type: str) -> Iterator[tuple[str, bytes]]:
    """Each body that the client may have sent, with its media type.

    For aiohttp, vcrpy saves the argument itself, and does not say whether that was `json` or `data`.
    """
    if not isinstance(body, dict | list):
        yield media_type, _bytes(body) if isinstance(body, str | bytes | None) else msgspec.json.encode(body)
        return
    if isinstance(body, list) and body and all(isinstance(chunk, bytes) for chunk in body):
        yield media_type, b"".join(body)
        return
    try:
        data = _data(body)
    except TypeError:  # a form with files, whose bytes on the wire are not known
        return
    if "urlencoded" not in media_type and "multipart" not in media_type:
        yield media_type or "application/json", msgspec.json.encode(data)
    pairs = list(data.items()) if isinstance(data, dict) else data
    is_flat = all(
        type(pair) in (list, tuple) and len(pair) == 2 and type(pair[1]) is not dict for pair in pairs
    )
    if is_flat and "json" not in media_type and "multipart" not in media_type:
        form = urlencode([tuple(pair) for pair in pairs], doseq=True)
        yield media_type or "application/x-www-form-urlencoded", form.encode()


def _reply_body(response: Any, headers: Pairs, is_needed: bool) -> bytes:
    body = response["content"] if "content" in response else response.get("body")
    if isinstance(body, dict) and not isinstance(body, PythonObject) and ("string" in body or not body):
        body = body.get("string")
    if isinstance(body, dict | list):
        raise Unfit("the reply's body is neither text nor bytes")
    length = stated_length(headers)
    if body is None and length and is_needed:
        raise Unfit("the reply's body was not saved")
    data = _bytes(body)
    # The layout for httpx dropped every byte that was not UTF-8.
    is_lossy = "content" in response and is_needed and not header(headers, "content-encoding")
    if is_lossy and len(data) < (length or 0) and not is_text(header(headers, "content-type")):
        raise Unfit("the reply's binary body was saved as text, which lost some of its bytes")
    return data


def _exchanges(item: Any, number: int) -> Converted:
    request, response = item["request"], item["response"]
    status = response.get("status") or {"code": response["status_code"]}
    method, code = _text(request["method"]), int(status["code"])
    headers, sent = _headers(response.get("headers")), _headers(request.get("headers"))
    url = "{protocol}://{host}:{port}{path}".format_map(request) if "protocol" in request else request["uri"]
    body, declared = _reply_body(response, headers, needs_body(method, code)), header(sent, "content-type")
    choices = list(_request_bodies(request.get("body"), declared))
    if is_lost := not choices or (request.get("body") is None and bool(stated_length(sent))):
        yield ANY_BODY
    for media_type, posted in choices or [(declared, b"")]:
        yield request_with_reply(
            **place(_text(url)),
            time=number,
            method=method,
            request_headers=sent if media_type == declared else [*sent, ("Content-Type", media_type)],
            request_body=posted,
            any_body=is_lost,
            status=code,
            reason=_text(status.get("message")) or None,
            headers=headers,
            body=body,
            framing=stated_framing(headers),
            maybe_plain=True,
        )
