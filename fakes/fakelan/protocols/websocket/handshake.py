"""The HTTP reply that opens a WebSocket (RFC 6455 section 4.2)."""

import base64
import hashlib
import re
from collections.abc import Sequence

from fakelan.protocol import Endpoint, Handover, Message, Regex, Reply

IS_UPGRADE = Regex(("headers", "upgrade"), '"websocket"', re.compile("^websocket$", re.IGNORECASE))
_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_NEGOTIATED = {
    "upgrade",
    "connection",
    "sec-websocket-accept",
    "sec-websocket-protocol",
    "sec-websocket-extensions",
}


def accept(
    request: Message, endpoint: Endpoint, subprotocols: Sequence[str], extra: Sequence[tuple[str, str]]
) -> Reply:
    headers = request.headers
    if headers.get("sec-websocket-version") != "13":
        return Reply(status=426, headers={"Sec-WebSocket-Version": "13"}, text="WebSocket version 13 only\n")
    key = headers.get("sec-websocket-key", "")
    if len(key) != 24 or request.method != "GET" or "upgrade" not in headers.get("connection", "").lower():
        return Reply(status=400, text="not a WebSocket handshake\n")
    proof = base64.b64encode(hashlib.sha1((key + _GUID).encode(), usedforsecurity=False).digest()).decode()
    offered = [name.strip() for name in headers.get("sec-websocket-protocol", "").split(",")]
    chosen = [name for name in subprotocols if name in offered][:1]
    lines = [("Upgrade", "websocket"), ("Connection", "Upgrade"), ("Sec-WebSocket-Accept", proof)]
    lines += [("Sec-WebSocket-Protocol", name) for name in chosen]
    reply = Reply(status=101, headers=lines + [pair for pair in extra if pair[0].lower() not in _NEGOTIATED])
    return reply.replace(opens=Handover(endpoint, {"subprotocol": chosen[0]} if chosen else {}))
