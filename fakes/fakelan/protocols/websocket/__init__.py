"""WebSocket (RFC 6455), on the HTTP port."""

from collections.abc import Mapping
from typing import Any

from fakelan.protocol import (
    Codec,
    Conversation,
    Count,
    FaultKind,
    Headers,
    Loader,
    Message,
    Reply,
    Role,
    Scope,
    Upgrade,
    UsageError,
)

from ..http.conditions import TARGET_KEYS, WithRequestLine
from ..http.opening import opening_conditions
from .handshake import IS_UPGRADE, accept


def is_sendable(code: int) -> bool:
    """Whether a close frame may have this code: RFC 6455 section 7.4, and those registered since."""
    return 1000 <= code <= 1003 or 1007 <= code <= 1014 or 3000 <= code <= 4999


class WebSocketSection(Conversation):
    """A WebSocket endpoint on the HTTP port, by default at any path.

    `times` limits its connections; a later endpoint at the same path then takes over.
    """

    path: str | None = None
    subprotocols: list[str] = []
    headers: Headers | None = None
    times: Count | None = None


class WebSocket(WithRequestLine):
    """Messages in both directions. Each has the path and headers of its connection's handshake."""

    name = "websocket"
    carrier = Upgrade("http")
    settings = WebSocketSection
    several = True
    when_keys = TARGET_KEYS
    reply_keys = {"close": int, "reason": str}

    @staticmethod
    def codec(role: Role, setup: Any = None, opening: Message | None = None) -> Codec:
        from .codec import WebSocketCodec

        return WebSocketCodec(role, setup, opening)

    recorder = "fakelan.protocols.websocket.recorder:WebSocketRecorder"

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        usual = dict(super().faults)
        usual["no_pong"] = FaultKind(lambda victim: [], event="ping", description="Leave pings unanswered")
        usual["abort"] = usual.pop("empty")._replace(description="End with no close frame")
        return usual

    def load(self, loader: Loader) -> None:
        section: WebSocketSection = loader.settings
        bases = [each for each in loader.running if section.path in (None, each.path)]
        if bases and not (
            section.on_connect or section.conversation or section.subprotocols or section.headers
        ):
            for base in bases:  # so connections that are open already get the rules too
                loader.add_rules(base)
            return
        endpoint = loader.add_endpoint(section.path, bases[0] if bases else None)
        headers = loader.headers(section.headers)

        def handshake(scope: Scope) -> list[Reply]:
            return [accept(scope["request"], endpoint, section.subprotocols, headers(scope))]

        loader.add_handler([*opening_conditions(endpoint.path, loader), IS_UPGRADE], handshake, section.times)
        loader.add_rules(endpoint.base or endpoint)

    def check(self, reply: Reply) -> None:
        super().check(reply)
        if type(code := reply.close) is not int:
            return
        if not is_sendable(code):
            raise UsageError(f"{code} is not a close code that a WebSocket may send")
        if len(reply.get("reason", "").encode()) > 123:
            raise UsageError("a close reason has at most 123 bytes")

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        return {"close 1011": Reply(close=1011), "close 1000": Reply(close=1000)}

    def describe(self, reply: Reply) -> str:
        close = "" if not reply.close else "close" if reply.close is True else f"close {reply.close}"
        return f"{reply.preview_body(80)} {close}".strip()


PROTOCOL = WebSocket
