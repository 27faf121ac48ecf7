"""HAR 1.2, with the WebSocket and event-stream messages that Chrome and mitmproxy add."""

import base64
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from ..exchange import EventStream, Exchange, Frame, Headers, Http, WebSocket, header
from ..report import Report
from .entries import Unfit, converted, place


def read(document: Any, report: Report) -> list[Exchange]:
    entries = document["log"].get("entries") if isinstance(document["log"], dict) else None
    if not isinstance(entries, list):
        raise ValueError("log.entries is not a list")
    return converted([(f"entry {number}", entry) for number, entry in enumerate(entries)], _exchange, report)


def _headers(part: Any) -> Headers:
    pairs = [(each["name"], str(each["value"])) for each in part.get("headers") or ()]
    return [pair for pair in pairs if not pair[0].startswith(":")]


def _bytes(holder: Any) -> bytes:
    data: str = holder.get("text") or ""
    return base64.b64decode(data) if holder.get("encoding") == "base64" else data.encode()


def _exchange(entry: Any, number: int) -> Exchange:
    request, response = entry["request"], entry["response"]
    status, content = int(response["status"]), response.get("content") or {}
    if status <= 0:
        raise Unfit(f"the request got no reply (status {status})")
    started = entry.get("startedDateTime")
    moment = datetime.fromisoformat(started) if started else datetime.fromtimestamp(number, UTC)
    time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    headers, sent = _headers(response), _headers(request)
    common = {**place(request["url"]), "time": time, "request_headers": sent, "headers": headers}
    messages = entry.get("_webSocketMessages")
    if status == 101 and (messages or header(headers + sent, "upgrade").lower() == "websocket"):
        return _websocket(WebSocket(**common), messages or ())
    if status < 200:
        raise Unfit(f"status {status} is not a final reply, and no WebSocket follows it")
    body, media_type = _bytes(content), header(headers, "content-type") or content.get("mimeType") or ""
    if media_type.startswith("text/event-stream") and request["method"] == "GET" and status == 200:
        events = [_event(each) for each in entry.get("_eventSourceMessages") or ()]
        return EventStream(**common, frames=events or [Frame(time, False, body)])
    has_body = status not in (204, 304) and not 300 <= status < 400 and request["method"] != "HEAD"
    if has_body and not body and (content.get("size") or 0) > 0:
        raise Unfit("the reply's body was not saved; export the HAR with content")
    charset = media_type.lower().partition("charset=")[2].strip('"; ')
    if charset in ("iso-8859-1", "windows-1252") and content.get("encoding") != "base64":
        body = body.decode().encode(charset, "xmlcharrefreplace")  # HAR stores text as Unicode
    posted = request.get("postData") or {}
    fields = [(each["name"], each.get("value", "")) for each in posted.get("params") or ()]
    if fields and not posted.get("text") and "multipart" in posted.get("mimeType", ""):
        raise Unfit("the request's multipart body was not saved")
    if posted.get("mimeType") and not header(sent, "content-type"):
        sent.append(("Content-Type", posted["mimeType"]))
    if not headers and body and "/" in media_type:
        headers.append(("Content-Type", media_type))
    return Http(
        **common,
        method=str(request["method"] or ""),
        request_body=_bytes(posted) or urlencode(fields).encode(),
        status=status,
        reason=str(response.get("statusText") or "") or None,
        body=body,
        framing="chunks" if "chunked" in header(headers, "transfer-encoding").lower() else "length",
        maybe_plain=True,
    )


def _event(message: Any) -> Frame:
    fields = [("id", message.get("eventId")), ("event", message.get("eventName"))]
    lines = [f"{name}: {value}" for name, value in fields if value and value != "message"]
    lines += [f"data: {line}" for line in message["data"].split("\n")]
    return Frame(float(message["time"]), False, "\n".join([*lines, "\n"]).encode())


def _websocket(socket: WebSocket, messages: Any) -> WebSocket:
    time = socket.time
    for message in messages:
        opcode, data = message.get("opcode", 1), message["data"]
        time = max(time + 1e-6, float(message.get("time") or 0))  # the list's order is the surer
        if opcode in (1, 2):
            payload = base64.b64decode(data) if opcode == 2 else data.encode()
            socket.frames.append(Frame(time, message["type"] == "send", payload, opcode == 2))
    return socket
