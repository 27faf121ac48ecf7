"""How WebSocket is recorded and imported."""

from fakelan.protocol.recording import (
    CapturedMessage,
    Dialogue,
    Interaction,
    Spec,
    echoes,
    literal,
    parsed,
    request_field,
    request_ids,
    with_values,
)

from ..http.reader import Head
from ..http.upgrades import UpgradeRecorder
from . import is_sendable
from .tap import WebSocketTap


class WebSocketRecorder(UpgradeRecorder):
    """The recorder of WebSocket. Each connection is an exchange, and becomes an endpoint."""

    label = "WebSocket"
    short_name = "ws"
    tap = WebSocketTap

    def is_opened_by(self, reply: Head) -> bool:
        return reply.status == 101 and reply.header("upgrade").lower() == "websocket"

    def endpoint(self, dialogue: Dialogue) -> Spec:
        chosen = dialogue.exchange.messages[1].header("sec-websocket-protocol")
        return super().endpoint(dialogue) | ({"subprotocols": [chosen]} if chosen else {})

    def reply(self, message: CapturedMessage, request: Interaction | None, dialogue: Dialogue) -> Spec:
        document = parsed(message.body)
        sets = echoes(request, document)
        for path, value in request_ids(document).items():
            if path not in sets and (subscription := dialogue.answered.get((path[-1], value))):
                sets[path] = f"connection.get({_kept_id(dialogue, subscription, path[-1])!r}, {value!r})"
        spec = with_values(message.body, sets)
        if message.binary or document is None:
            spec["binary"] = message.binary
        return spec

    def closing(self, message: CapturedMessage) -> Spec:
        if not is_sendable(code := message.get("code")):
            return {"close": True}
        reason = message.get("reason", "").encode(errors="replace")[:123].decode(errors="ignore")
        return {"close": code, **({"reason": literal(reason)} if reason else {})}


def _kept_id(dialogue: Dialogue, subscription: Interaction, key: str) -> str:
    """The name under which a connection keeps the id that its client gave this request."""
    prefix = "connection.subscription_"
    if not any(name.startswith(prefix) for name in subscription.sets):
        number = 1 + sum(name.startswith(prefix) for each in dialogue.interactions for name in each.sets)
        path = next(path for path in subscription.ids if path[-1] == key)
        subscription.sets[f"{prefix}{number}"] = f"{{{{ {request_field(path)} }}}}"
    return next(name for name in subscription.sets if name.startswith(prefix)).removeprefix("connection.")
