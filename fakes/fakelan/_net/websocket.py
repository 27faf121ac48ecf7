"""A WebSocket connection, after its handshake."""

from collections.abc import Sequence

from .._codecs import websocket
from .._engine.effects import Effect, End, Urgent
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.reply import Reply
from .._engine.rule import Endpoint
from .connection import Subscriber


class WebSocketConnection(Subscriber):
    protocol = "websocket"

    def open(self, endpoint: Endpoint, opening: Message) -> None:
        self._reader = websocket.FrameReader(opening)
        super().open(endpoint, opening)

    def received(self, data: bytes) -> None:
        messages = self._reader.feed(data)
        last_frame = self._reader.farewell()
        if self.stopped:  # our close frame is out, and only the answer to it matters
            if last_frame is not None:
                self.stream.close()
            return
        if (
            len(messages) == 1
            and last_frame is None
            and not (self.inbox or self.queue or self._held or self.stream.congested)
        ):
            self.take(messages[0])
            return
        self.inbox += messages
        if last_frame is not None:
            self.inbox.append(last_frame)
        self.pump()

    def take(self, item: Message | bytes) -> None:
        if isinstance(item, bytes):
            if self._reader.failure:
                self.unreadable(self._reader.failure)
            self.perform(Urgent([item]))
            self.stream.close()
        elif item.kind == "message":
            for peer, effects in self.engine.receive(item, self):
                peer.perform(effects)
        elif item.kind == "ping":
            deliver(self.engine.send(self, item, [Reply(bytes=item.body)]))
        else:
            self.farewell = item

    def ended(self) -> None:
        self.stream.close()

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        if request and request.kind == "ping":
            return Urgent([websocket.pong(reply.body)])
        return (*websocket.frames(reply), self._await_answer) if reply.close else websocket.frames(reply)

    def _await_answer(self) -> None:
        self._reader.close_sent()
        self.lost()
        self.stream.read(True)
        if any(type(item) is bytes for item in self.inbox):
            self.finish(End.CLOSE)
