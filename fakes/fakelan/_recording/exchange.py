"""Captured traffic as it was seen, before redaction, in one form for every protocol.

All times are seconds on one clock for the whole capture, so that a push on one connection can be placed
after the message on another that caused it. Nothing downstream changes an exchange, so a recording may keep
appending messages to one and be saved again.
"""

from typing import Any

from msgspec import Struct

# In wire order and case. Bytes become text as UTF-8 with errors="surrogateescape".
Headers = list[tuple[str, str]]


class CapturedMessage(Struct, gc=False):
    """One message that a client or a device sent: a body, and `fields` of plain data.

    `kind` is "message", or "connect" or "close" for a handshake and an end. With `raw`, the body is wire bytes.
    `to` is set if the device sent it to another host and port than the one that its client wrote from.
    """

    time: float
    from_client: bool
    body: bytes = b""
    fields: dict[str, Any] = {}
    binary: bool = False
    raw: bool = False
    kind: str = "message"
    to: tuple[str, int] | None = None

    def get(self, name: str, default: Any = None) -> Any:
        return self.fields.get(name, default)

    @property
    def headers(self) -> Headers:
        pairs: Headers = self.fields.get("headers") or []
        return pairs

    def header(self, name: str) -> str:
        return header(self.headers, name)


class Exchange(Struct, kw_only=True, gc=False):
    """The messages of one protocol that belong together, in time order: a connection's, or a request and its reply.

    `host` (no brackets) and `port` are the real device's, and `client` is its client's host, if that is known.
    `entry` names the exchange in reports. `settings` are keys that its protocol's section needs for it.
    With `is_written`, a person wrote it, and no device was recorded.
    """

    protocol: str
    host: str
    port: int
    time: float = 0.0
    entry: str = ""
    client: str = ""
    messages: list[CapturedMessage] = []
    settings: dict[str, Any] = {}
    is_written: bool = False

    @property
    def target(self) -> str:
        """The path and query of the request that it starts with, or ""."""
        return str(self.messages[0].get("target", "")) if self.messages else ""


def header(headers: Headers, name: str) -> str:
    """The first value of the header with this lower-case name, or ""."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return ""
