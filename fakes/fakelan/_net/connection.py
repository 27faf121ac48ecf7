"""One accepted connection: its codec's messages go to the engine in order, as fast as the client reads."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from .._engine.codec import Answered, Codec, Event, Invalid, More, invalid
from .._engine.dialect import Dialect
from .._engine.effects import Effect, Effects, End, Urgent
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.problem import Unreadable
from .._engine.rule import Endpoint
from .._limits import PENDING_BYTES, PENDING_REPLIES, UNSENT_BYTES
from .runner import Runner
from .stream import Stream

# Gives the dialect of this name, and a new codec for the connection that this request has opened.
Upgrade = Callable[[str, Message], tuple[Dialect, Codec]]


class Connection(Runner):
    """A client on a stream, whatever its protocol. Once it is `open` at an endpoint, it also gets pushes."""

    is_direct = True  # a lone message may go straight to the rules, without `take`

    def __init__(
        self, engine: Engine, stream: Stream, dialect: Dialect, codec: Codec, upgrade: Upgrade
    ) -> None:
        super().__init__(stream.loop)
        self.engine, self.stream, self.codec = engine, stream, codec
        self.dialect, self.protocol, self.in_turn = dialect, dialect.name, dialect.in_turn
        self.write = stream.write  # type: ignore[method-assign]
        self._upgrade = upgrade
        self._inbox: deque[Event] = deque()
        self._pumping = self._client_done = self._is_upgraded = False
        stream.attach(self)

    def open(self, endpoint: Endpoint, opening: Message) -> None:
        self.endpoint, self.opening = endpoint, opening
        self.channels = (self.protocol, endpoint.path or opening.path)
        self._farewell = opening.replace(kind="close")
        deliver(self.engine.connect(self))

    def received(self, data: bytes) -> None:
        try:
            events = self.codec.decode(data)
        except Exception as error:
            events = invalid(error), End.CLOSE
        if self.stopped:  # it lingers, and only the end matters
            if End.CLOSE in events:
                self.stream.close()
        elif (
            self.is_direct
            and len(events) == 1
            and type(event := events[0]) is Message
            and event.kind == "message"
            and not (self.queue or self._inbox or self._held or self.stream.congested)
        ):
            for peer, effects in self.engine.receive(event, self):
                peer.perform(effects)
        else:
            self._inbox += events
            self._pump()

    def take(self, event: Event) -> None:
        """Handle one of the codec's events. They come in order, and wait while the client is not reading."""
        engine = self.engine
        if isinstance(event, Message):
            if event.kind == "message":
                deliver(engine.receive(event, self))
            elif event.kind == "close":
                self._farewell = event
            else:
                deliver(engine.send(self, event, ()))
        elif isinstance(event, Answered):
            deliver(engine.send(self, event.request, event.replies))
        elif isinstance(event, Invalid):
            problem = Unreadable(f"can't read {self.protocol} from {self.address}: {event.why}")
            deliver(engine.send(self, None, event.replies, None, problem))
        elif isinstance(event, More):
            self._inbox += self.codec.decode(b"")
        elif isinstance(event, bytes):
            self.perform(Urgent([event]))
        else:
            self.finish(event)

    def _pump(self) -> None:
        if self._pumping:
            return
        self._pumping, most = True, 1 if self.in_turn else PENDING_REPLIES
        try:
            while self._inbox and not (
                self.stopped
                or self.stream.congested
                or self.pending >= most
                or self.pending_bytes >= PENDING_BYTES
            ):
                self.take(self._inbox.popleft())
        finally:
            self._pumping = False
        if self.stopped:
            return
        if self._client_done and (self.is_hanging or not (self._inbox or self.pending)):
            self.stream.close()
        else:
            self.stream.read(not self._inbox)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        if reply.opens and request:
            return *self.codec.encode(reply, request), partial(self._hand_over, reply, request)
        return self.codec.encode(reply, request)

    def _hand_over(self, reply: Message, request: Message) -> None:
        """The handshake is out, so the stream now belongs to the endpoint's protocol."""
        self.stop()
        endpoint, values = reply.opens
        opening = request.replace(
            protocol=endpoint.protocol, kind="connect", method=None, _endpoint=endpoint.base or endpoint
        )
        heir = Connection(self.engine, self.stream, *self._upgrade(endpoint.protocol, opening), self._upgrade)
        heir.host, heir.address, heir.values = self.host, self.address, values
        heir.dialled, heir.is_secure, heir._is_upgraded = self.dialled, self.is_secure, True
        self.stream.read(True)
        heir.open(endpoint, opening)
        if rest := self.codec.leftover():
            heir.received(rest)
        if self._client_done:
            heir.ended()

    def perform(self, effects: Effects) -> None:
        # Replies stop at the limits on what is pending, so only pushes can reach twice those.
        if self.endpoint and (
            self.stream.unsent > UNSENT_BYTES
            or (
                (self.queue or self._held)
                and (self.pending > 2 * PENDING_REPLIES or self.pending_bytes > 2 * PENDING_BYTES)
            )
        ):
            self.engine.note(
                self.protocol, f"dropped {self.address}, which has too much unread", self.address
            )
            self.stream.abort(reset=True)
        if (
            type(effects) is tuple
            and len(effects) == 1
            and type(data := effects[0]) is bytes
            and not self.queue
        ):
            if not self.stopped:
                self.write(data)
        else:
            Runner.perform(self, effects)

    def finish(self, effect: Effect) -> None:
        if effect is End.RESET:
            self.stream.abort(reset=True)
        elif effect is End.LINGER and End.CLOSE not in self._inbox:
            self.lost()
            self.stream.read(True)
        else:
            self.stream.close()

    def unfinished(self) -> str:
        return self.codec.unfinished()

    def idle(self) -> None:
        self._pump()

    def drained(self) -> None:
        self._pump()

    def ended(self) -> None:
        """A client may close its sending half and still wait for its replies, but not after an upgrade."""
        if self._is_upgraded or self.stopped:
            self.stream.close()
        else:
            self._client_done = True
            self._inbox += self.codec.finish()
            self._pump()

    def lost(self) -> None:
        self.stop()
        if self.endpoint:
            if self._client_done and (begun := self.codec.unfinished()):
                self.take(Invalid(f"it ended inside {begun}"))
            self.engine.disconnect(self, self._farewell)
