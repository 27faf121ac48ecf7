"""HTTP on a connection, until a handshake turns it into a WebSocket or an event stream."""

from collections.abc import Sequence
from functools import partial

from .._codecs import http_reply, sse
from .._codecs.http_request import OLD, Bad, Event, RequestReader, Resume
from .._engine.effects import Effect, End
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.problem import Unreadable
from .._engine.reply import Reply
from .connection import Connection, Subscriber
from .stream import Stream


class HttpConnection(Connection):
    protocol = "http"
    in_turn = True
    _most_pending = 1

    def __init__(
        self, engine: Engine, stream: Stream, host: str, address: str, seen: dict[bytes, Message]
    ) -> None:
        super().__init__(engine, stream, host, address)
        self._reader = RequestReader(seen)
        self._seen = seen
        self._broken = False

    def received(self, data: bytes) -> None:
        reader = self._reader
        if self._broken:
            return
        # A poller sends the same bytes again and again, and they are parsed once.
        message = self._seen.get(data) if reader.idle and reader.held is None else None
        events: Sequence[Event] = reader.feed(data) if message is None else (message,)
        is_free = not (self.queue or self.inbox or self.stream.congested) and reader.held is None
        if is_free and len(events) == 1 and type(event := events[0]) is Message:
            for peer, effects in self.engine.receive(event, self):
                peer.perform(effects)
            return
        self._broken = any(type(event) is Bad for event in events)
        self.inbox += events
        self.pump()

    def unfinished(self) -> str:
        return "" if self._reader.idle or self._broken else "a request that has not all arrived"

    def take(self, item: Event) -> None:
        if isinstance(item, Message):
            super().take(item)
        elif isinstance(item, Bad):
            problem = Unreadable(f"can't read an HTTP request: {item.why}")
            deliver(
                self.engine.send(self, None, [Reply(status=item.status, text=f"{problem}\n")], None, problem)
            )
        elif isinstance(item, Resume):
            self.inbox += self._reader.resume()
        else:
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        if reply._opens and request:
            return *http_reply.encode(reply, request), partial(self._hand_over, reply, request)
        return http_reply.encode(reply, request)

    def _hand_over(self, reply: Reply, request: Message) -> None:
        from .websocket import WebSocketConnection

        self.stop()
        endpoint = reply._opens
        kind = WebSocketConnection if endpoint.protocol == "websocket" else EventStream
        connection = kind(self.engine, self.stream, self.host, self.address)
        if subprotocol := reply.headers.get("sec-websocket-protocol"):
            connection.values = {"subprotocol": subprotocol}
        self.stream.read(True)
        connection.open(
            endpoint,
            request._but(
                protocol=endpoint.protocol, kind="connect", method=None, _endpoint=endpoint.base or endpoint
            ),
        )
        if self._reader.held:
            connection.received(self._reader.held)
        if self._client_done:
            connection.ended()


class EventStream(Subscriber):
    protocol = "sse"

    def received(self, data: bytes) -> None:
        """A client has nothing to say on an event stream."""

    def ended(self) -> None:
        self.stream.close()

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        data = sse.event(reply)
        if not self.opening._variant & OLD:
            data = (http_reply.chunk(data) if data else b"") + (http_reply.chunk(b"") if reply.close else b"")
        return (data, End.CLOSE) if reply.close else (data,)
