"""An HTTP request with its reply, as captured traffic."""

from typing import Any, Literal

from fakelan.protocol.recording import CapturedMessage, Exchange

Pairs = list[tuple[str, str]]
Framing = Literal["length", "chunks", "close"]
# The fields that can hold neither a secret nor an address.
FIXED = ("method", "status", "framing", "maybe_plain", "any_body", "delay", "code", "rule")


def request_with_reply(
    *,
    host: str,
    port: int,
    method: str,
    target: str,
    time: float = 0,
    entry: str = "",
    request_headers: Pairs | None = None,
    request_body: bytes = b"",
    status: int = 200,
    reason: str | None = None,
    headers: Pairs | None = None,
    body: bytes = b"",
    framing: Framing = "length",
    raw: bool = False,
    **notes: Any,
) -> Exchange:
    """Bodies have no chunk framing, and may still be compressed. With `raw`, the reply's is all its wire bytes.

    `notes` become fields of the request:
    - `maybe_plain`: the tool that wrote the capture may have decoded the bodies and kept their Content-Encoding.
    - `any_body`: it did not save the request's body.
    - `rule` and `delay`: someone wrote the conditions, here as a rule in JSON. The request is only an example.
    """
    asked = {"method": method, "target": target, "headers": request_headers or [], **notes}
    answered = {"status": status, "reason": reason, "headers": headers or [], "framing": framing}
    messages = [
        CapturedMessage(time, True, request_body, asked),
        CapturedMessage(time, False, body, answered, raw=raw),
    ]
    return Exchange(
        protocol="http",
        host=host,
        port=port,
        time=time,
        entry=entry,
        messages=messages,
        is_written="rule" in notes,
    )


def handshake(time: float, target: str, request_headers: Pairs, headers: Pairs) -> list[CapturedMessage]:
    """The first two messages of an exchange in a protocol that is an upgrade of HTTP."""
    return [
        CapturedMessage(time, True, b"", {"target": target, "headers": request_headers}, kind="connect"),
        CapturedMessage(time, False, b"", {"headers": headers}, kind="connect"),
    ]
