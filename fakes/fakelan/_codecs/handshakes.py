"""The HTTP replies that open a WebSocket (RFC 6455 section 4.2) or an event stream."""

import base64
import hashlib
from collections.abc import Sequence

from .._engine.message import Message
from .._engine.reply import Pairs, Reply
from .._engine.rule import Endpoint

_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_NEGOTIATED = {
    "upgrade",
    "connection",
    "sec-websocket-accept",
    "sec-websocket-protocol",
    "sec-websocket-extensions",
}


def websocket(request: Message, endpoint: Endpoint, subprotocols: Sequence[str], extra: Pairs) -> Reply:
    headers = request.headers
    if headers.get("sec-websocket-version") != "13":
        return Reply(status=426, headers={"Sec-WebSocket-Version": "13"}, text="WebSocket version 13 only\n")
    key = headers.get("sec-websocket-key", "")
    if len(key) != 24 or request.method != "GET" or "upgrade" not in headers.get("connection", "").lower():
        return Reply(status=400, text="not a WebSocket handshake\n")
    accept = base64.b64encode(hashlib.sha1((key + _GUID).encode(), usedforsecurity=False).digest()).decode()
    offered = [name.strip() for name in headers.get("sec-websocket-protocol", "").split(",")]
    lines = [("Upgrade", "websocket"), ("Connection", "Upgrade"), ("Sec-WebSocket-Accept", accept)]
    lines += [("Sec-WebSocket-Protocol", name) for name in subprotocols if name in offered][:1]
    reply = Reply(status=101, headers=lines + [pair for pair in extra if pair[0].lower() not in _NEGOTIATED])
    reply._opens = endpoint
    return reply


def event_stream(request: Message, endpoint: Endpoint, extra: Pairs) -> Reply:
    given = {name.lower() for name, _ in extra}
    usual = [("Content-Type", "text/event-stream"), ("Cache-Control", "no-cache")]
    lines = [pair for pair in extra if pair[0].lower() != "content-encoding"]
    reply = Reply(headers=lines + [pair for pair in usual if pair[0].lower() not in given], framing="chunks")
    if request.method != "HEAD":
        reply._opens = endpoint
    return reply
