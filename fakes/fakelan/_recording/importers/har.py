"""HAR 1.2, with what Chromium, Playwright, Polly and mitmproxy add to it."""

import base64
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from ..exchange import EventStream, Exchange, Frame, Headers, Http, WebSocket, header
from ..report import Report
from .entries import ANY_BODY, Converted, Unfit, converted, needs_body, place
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


def _headers(part: Any) -> Headers:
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
    common = {**place(request["url"]), "time": time, "request_headers": sent, "headers": headers}
    method, messages = str(request["method"] or ""), entry.get("_webSocketMessages")
    if status == 101 and (messages or header(headers + sent, "upgrade").lower() == "websocket"):
        if name := content.get("_file"):
            messages = msgspec.json.Decoder().decode_lines(bodies.attachments(name))
        if messages is None:
            yield "the WebSocket's messages were not saved, so it only opens"
        yield _websocket(WebSocket(**common), messages or ())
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
        yield EventStream(**common, frames=events or [Frame(time, False, body or b"")])
        return
    if (posted := bodies.of_request(request, sent)) is None:
        yield ANY_BODY
    if (kind := (request.get("postData") or {}).get("mimeType")) and not header(sent, "content-type"):
        sent.append(("Content-Type", kind))
    exchange = Http(
        **common,
        method=method,
        request_body=posted or b"",
        any_body=posted is None,
        status=status,
        reason=str(response.get("statusText") or "") or None,
        body=body or b"",
        framing="chunks" if "chunked" in header(headers, "transfer-encoding").lower() else "length",
        maybe_plain=True,
    )
    typed = headers
    if body and "/" in media_type and not header(headers, "content-type"):
        typed = [*headers, ("Content-Type", media_type)]
    fresh = [pair for pair in sent if pair[0].lower() not in _VALIDATORS]
    if status == 304 and body and fresh != sent:
        # The browser saved what it had in its cache, which is the answer to a client that has none.
        yield replace(exchange, status=200, reason=None, request_headers=fresh, headers=typed)
    yield exchange if headers else replace(exchange, headers=typed)


def _event(message: Any) -> Frame:
    fields = [("id", message.get("eventId")), ("event", message.get("eventName"))]
    lines = [f"{name}: {value}" for name, value in fields if value and value != "message"]
    lines += [f"data: {line}" for line in message["data"].split("\n")]
    return Frame(float(message["time"]), False, "\n".join([*lines, "\n"]).encode())


def _websocket(socket: WebSocket, messages: Any) -> WebSocket:
    time = socket.time
    for message in messages:
        opcode, data = message.get("opcode", 1), message["data"]
        stamp = float(message.get("time") or 0)
        if stamp > 1e11:  # Playwright counts milliseconds
            stamp /= 1000
        time = max(time + 1e-6, stamp)  # the list's order is the surer
        if opcode in (1, 2):
            payload = base64.b64decode(data) if opcode == 2 else data.encode()
            socket.frames.append(Frame(time, message["type"] == "send", payload, opcode == 2))
    return socket
