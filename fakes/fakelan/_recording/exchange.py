"""What importers and the recorder yield: traffic as it was seen, before decoding and redaction.

All times are seconds on one clock for the whole capture, so that a push on one connection can be placed
after the message on another that caused it. Nothing downstream changes an exchange, so a recorder may keep
appending frames to one and distil the same list again.
"""

from typing import Literal

from msgspec import Struct

# In wire order and case. Bytes become text as UTF-8 with errors="surrogateescape".
Headers = list[tuple[str, str]]
Framing = Literal["length", "chunks", "close"]


class Exchange(Struct, kw_only=True, gc=False):
    """`host` (no brackets) and `port` are the real device's. `entry` names this exchange in reports."""

    host: str
    port: int
    time: float = 0.0
    entry: str = ""


class Web(Exchange, kw_only=True):
    """An exchange that starts with an HTTP request. `target` is the path and query as they were sent."""

    target: str
    request_headers: Headers = []
    headers: Headers = []


class Http(Web, kw_only=True):
    """A request, at `time`, and its reply. Bodies have no chunk framing, and may still be compressed.

    Set `raw` to the reply's wire bytes only if they are not well-formed HTTP/1.1; they are then served as
    they are, and `status`, `headers` and `body` are not used. `maybe_plain` says that the tool which wrote
    the capture may have decoded the bodies and kept their Content-Encoding. `any_body` says that it did not
    save the request's body.
    """

    method: str
    request_body: bytes = b""
    status: int = 200
    reason: str | None = None
    body: bytes = b""
    framing: Framing = "length"
    raw: bytes | None = None
    maybe_plain: bool = False
    any_body: bool = False


class Stub(Http, kw_only=True):
    """A reply with conditions that someone wrote. `rule` is JSON: a rule of the device format, less its reply.

    The request is an example of what the rule matches, in which secrets can be found.
    """

    rule: bytes
    delay: float = 0


class Frame(Struct, gc=False):
    """One WebSocket message, datagram or piece of an event stream.

    `to` is set on a datagram that the device sent to another (host, port) than its client's source.
    """

    time: float
    from_client: bool
    data: bytes
    binary: bool = False
    to: tuple[str, int] | None = None


class WebSocket(Web, kw_only=True):
    """One connection, with whole, inflated messages. `close_code` is set if the device closed first."""

    frames: list[Frame] = []
    close_code: int | None = None
    close_reason: str = ""


class EventStream(Web, kw_only=True):
    """A GET answered with text/event-stream. Frames are the body's pieces, split anywhere."""

    frames: list[Frame] = []
    is_ended: bool = False  # by the device


class Udp(Exchange, kw_only=True):
    """The datagrams between one client and the device's port, with those that the device pushed."""

    frames: list[Frame] = []


class Mdns(Exchange, kw_only=True):
    """An advertised service, on `port`. `type` is like "_wled._tcp", and `name` is the instance alone."""

    type: str
    name: str
    txt: dict[str, str | None] = {}
    hostname: str = ""


class Ssdp(Exchange, kw_only=True):
    """The headers of a reply to a search, or of an ssdp:alive announcement."""

    headers: Headers = []


def header(headers: Headers, name: str) -> str:
    """The first value of the header with this lower-case name, or ""."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return ""
