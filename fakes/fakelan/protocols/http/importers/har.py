"""HAR 1.2, with what Chromium, Playwright, Polly and mitmproxy add to it."""

import base64
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from fakelan.protocol.recording import CapturedMessage, Exchange, Report, header

from ..exchanges import Pairs, handshake, request_with_reply
from .entries import ANY_BODY, Converted, Unfit, converted, needs_body, place, stated_framing
from .har_bodies import Attachments, Bodies

_VALIDATORS = ("if-none-match", "if-modified-since")


def read(document: Any, attachments: Attachments, report: Report) -> list[Exchange]:
    log = document["log"]
    entries = log.get("entries") if isinstance(log, dict) else None
    if not isinstance(entries, list):
        raise ValueError("log.entries is not a list")
    bodies = Bodies(
        str(log["creator"].get("name")) if isinstance(log.get("creator"), dict) else "", attachments
    )
    items = [(f"entry {number}", entry) for number, entry in enumerate(entries)]
    return converted(items, lambda entry, number: _exchanges(entry, number, bodies), report)


def _headers(part: Any) -> Pairs:
    pairs = [(each["name"], str(each["value"])) for each in part.get("headers") or ()]
    return [pair for pair in pairs if not pair[0].startswith(":")]


def _exchanges(entry: Any, number: int, bodies: Bodies) -> Converted:
    request, response = entry["request"], entry["response"]
    status, content = int(response["status"]), response.get("content") or {}
    if status <= 0:
        raise Unfit(f"the request got no reply (status {status})")
    started = entry.get("startedDateTime")
    moment = datetime.fromisoformat(started) if started else datetime.fromtimestamp(number, UTC)
    time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    headers, sent = _headers(response), _headers(request)
    where = place(request["url"])

    def upgraded(protocol: str, messages: list[CapturedMessage]) -> Exchange:
        messages = handshake(time, where["target"], sent, headers) + messages
        return Exchange(
            protocol=protocol, host=where["host"], port=where["port"], time=time, messages=messages
        )

    method, messages = str(request["method"] or ""), entry.get("_webSocketMessages")
    if status == 101 and (messages or header(headers + sent, "upgrade").lower() == "websocket"):
        if name := content.get("_file"):
            messages = msgspec.json.Decoder().decode_lines(bodies.attachments(name))
        if messages is None:
            yield "the WebSocket's messages were not saved, so it only opens"
        yield upgraded("websocket", _frames(time, messages or ()))
        return
    if status < 200:
        raise Unfit(f"status {status} is not a final reply, and no WebSocket follows it")
    media_type = header(headers, "content-type") or content.get("mimeType") or ""
    body = bodies.of_reply(response, headers, media_type)
    is_stream = media_type.startswith("text/event-stream") and method == "GET" and status == 200
    events = [_event(each) for each in entry.get("_eventSourceMessages") or ()] if is_stream else []
    if body is None and not events and needs_body(method, status):
        raise Unfit("the reply's body was not saved; export the HAR with content")
    if is_stream:
        yield upgraded("sse", events or [CapturedMessage(time, False, body or b"", raw=True)])
        return
    if (posted := bodies.of_request(request, sent)) is None:
        yield ANY_BODY
    if (kind := (request.get("postData") or {}).get("mimeType")) and not header(sent, "content-type"):
        sent.append(("Content-Type", kind))
    exchange = partial(
        request_with_reply,
        **where,
        time=time,
        request_headers=sent,
        method=method,
        request_body=posted or b"",
        any_body=posted is None,
        status=status,
        reason=str(response.get("statusText") or "") or None,
        body=body or b"",
        framing=stated_framing(headers),
        maybe_plain=True,
    )
    typed = headers
    if body and "/" in media_type and not header(headers, "content-type"):
        typed = [*headers, ("Content-Type", media_type)]
    fresh = [pair for pair in sent if pair[0].lower() not in _VALIDATORS]
    if status == 304 and body and fresh != sent:
        # The browser saved what it had in its cache, which is the answer to a client that has none.
        yield exchange(status=200, reason=None, request_headers=fresh, headers=typed)
    yield exchange(headers=headers or typed)


def _event(message: Any) -> CapturedMessage:
    given = [("id", message.get("eventId")), ("event", message.get("eventName"))]
    fields = {name: value for name, value in given if value and value != "message"}
    return CapturedMessage(float(message["time"]), False, message["data"].encode(), fields)


def _frames(time: float, messages: Any) -> list[CapturedMessage]:
    found = []
    for message in messages:
        opcode, data = message.get("opcode", 1), message["data"]
        stamp = float(message.get("time") or 0)
        if stamp > 1e11:  # Playwright counts milliseconds
            stamp /= 1000
        time = max(time + 1e-6, stamp)  # the list's order is the surer
        if opcode in (1, 2):
            payload = base64.b64decode(data) if opcode == 2 else data.encode()
            found.append(CapturedMessage(time, message["type"] == "send", payload, binary=opcode == 2))
    return found
