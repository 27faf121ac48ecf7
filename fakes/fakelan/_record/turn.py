"""One request through the proxy, and the exchange that it makes with its reply."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from .._engine.message import Message
from .._engine.reply import Reply
from .._limits import BODY_BYTES
from .._recording.exchange import EventStream, Http, WebSocket, header
from ..protocols.http.requests import RequestReader
from .links import Links
from .recording import Recording
from .transfer import Transfer


@dataclass
class Turn:
    """`entry` names the request in reports. It is empty if a fake answers, and nothing is recorded.

    Closing `waiting` tells the front end that the wait for the device has ended. `over` is set after the
    reply, and says whether the connection is still HTTP.
    """

    recording: Recording
    peer: str
    from_client: Links
    request: Transfer
    entry: str
    time: float
    waiting: ExitStack
    over: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    _recorded: tuple[Http, Transfer] | None = None

    def not_recorded(self, cause: str) -> None:
        self.recording.frontend.problem(f"{self.entry}: not recorded: {cause}")

    def record_http(self, reply: Transfer) -> None:
        request, head, recording = self.request, reply.head, self.recording
        if not request.head.method:
            return self.not_recorded("it is not HTTP")
        if request.is_too_large or reply.is_too_large:
            return self.not_recorded(f"a body is over the limit of {BODY_BYTES} bytes")
        is_cut = bool(reply.end and reply.end.is_cut)
        exchange = recording.add(
            Http,
            **self._opening(reply),
            method=request.head.method,
            request_body=self._sent_body(),
            status=head.status,
            reason=head.reason,
            body=recording.shared(reply.body),
            framing="close" if is_cut else head.framing,
            raw=recording.shared(reply.raw) if head.is_sloppy or is_cut else None,
        )
        self._recorded = exchange, reply
        recording.frontend.saw(self.entry, "http", self.peer, as_message(request), _as_reply(reply))

    def record_late_body(self) -> None:
        """A device may answer before the request's body has come."""
        if self._recorded and (exchange := self._recorded[0]).request_body != (body := self._sent_body()):
            exchange.request_body = body
            self.recording.changed(exchange)

    def record_surplus(self, data: bytes) -> None:
        """Bytes after the reply's end, as from firmware whose Content-Length is too small."""
        if self._recorded and data.strip() and not data.startswith(b"HTTP/"):
            exchange, reply = self._recorded
            if len(reply.raw) < BODY_BYTES:
                reply.raw += data
                exchange.raw = bytes(reply.raw)
                self.recording.changed(exchange)

    def record_events(self, reply: Transfer) -> EventStream:
        exchange = self.recording.add(EventStream, **self._opening(reply), frames=[])
        self.recording.changed(exchange)
        opening = as_message(self.request).replace(protocol="sse", kind="connect", method=None)
        self.recording.frontend.saw(self.entry, "sse", self.peer, opening, None)
        return exchange

    def record_upgrade(self, reply: Transfer) -> WebSocket | None:
        if header(reply.head.headers, "upgrade").lower() == "websocket":
            return self.recording.add(WebSocket, **self._opening(reply), frames=[])
        self.not_recorded("it upgrades to another protocol")
        return None

    def _sent_body(self) -> bytes:
        return self.recording.shared(self.from_client.swap(bytes(self.request.body)))

    def _opening(self, reply: Transfer) -> dict[str, Any]:
        """The fields that all these exchanges have, with the request as the device saw it."""
        head, target = self.request.head, self.recording.target

        def swap(text: str) -> str:
            return self.from_client.swap(text.encode(errors="surrogateescape")).decode(
                errors="surrogateescape"
            )

        sent = [(n, target.authority if n.lower() == "host" else swap(v)) for n, v in head.headers]
        path = swap(head.target)
        if path[:1] not in "/*":  # a whole URL, as clients send to a proxy
            path = "/" + "".join(path.split("/", 3)[3:])
        return {
            "time": self.time,
            "entry": self.entry,
            "target": path,
            "request_headers": sent,
            "headers": reply.head.headers,
        }


def as_message(request: Transfer) -> Message:
    """The request so far, as a device's rules and journal would have it."""
    for event in RequestReader().feed(bytes(request.raw)):
        if isinstance(event, Message):
            return event
    head = request.head
    return Message(
        bytes(request.body), target=head.target, headers=head.headers, protocol="http", method=head.method
    )


def _as_reply(reply: Transfer) -> Reply:
    if reply.head.is_sloppy:
        return Reply(bytes=bytes(reply.raw), binary=False, raw=True)
    journalled = Reply(
        bytes=reply.plain or bytes(reply.body), binary=False, status=max(100, reply.head.status)
    )
    return journalled.replace(headers=reply.head.headers)
