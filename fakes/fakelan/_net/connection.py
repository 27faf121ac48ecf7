"""What the protocols on TCP share: messages are taken in order, and only as fast as the client reads."""

from collections import deque
from typing import Any

from .._engine.effects import Effect, Effects, End
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.problem import Unreadable
from .._engine.rule import Endpoint
from .._limits import PENDING_BYTES, PENDING_REPLIES, UNSENT_BYTES
from .runner import Runner
from .stream import Stream


class Connection(Runner):
    """Subclasses put what they read in `inbox` and call `pump`, which gives it to `take`."""

    _most_pending = PENDING_REPLIES

    def __init__(self, engine: Engine, stream: Stream, host: str, address: str) -> None:
        super().__init__(stream.loop)
        self.engine = engine
        self.stream = stream
        self.host, self.address = host, address
        self.inbox: deque[Any] = deque()
        self.write = stream.write  # type: ignore[method-assign]
        self._pumping = self._client_done = False
        stream.attach(self)

    def received(self, data: bytes) -> None:
        raise NotImplementedError

    def unfinished(self) -> str:
        """Words for a message that has begun to arrive and has not ended, if there is one."""
        return ""

    def take(self, item: Any) -> None:
        deliver(self.engine.receive(item, self))

    def pump(self) -> None:
        if self._pumping:
            return
        self._pumping = True
        try:
            while self.inbox and not (
                self.stopped
                or self.stream.congested
                or self.pending >= self._most_pending
                or self.pending_bytes >= PENDING_BYTES
            ):
                self.take(self.inbox.popleft())
        finally:
            self._pumping = False
        if self.stopped:
            return
        if self._client_done and (self.is_hanging or not (self.inbox or self.pending)):
            self.stream.close()
        else:
            self.stream.read(not self.inbox)

    def idle(self) -> None:
        self.pump()

    def drained(self) -> None:
        self.pump()

    def ended(self) -> None:
        self._client_done = True
        self.pump()

    def lost(self) -> None:
        self.stop()

    def finish(self, effect: Effect) -> None:
        if effect is End.RESET:
            self.stream.abort(reset=True)
        else:
            self.stream.close()


class Subscriber(Connection):
    """A connection that stays open, and gets pushes."""

    def open(self, endpoint: Endpoint, opening: Message) -> None:
        self.endpoint = endpoint
        self.opening = opening
        self.channels = (self.protocol, endpoint.path or opening.path)
        self.farewell = opening._but(kind="close")
        deliver(self.engine.connect(self))

    def perform(self, effects: Effects) -> None:
        # Replies stop at the limits on what is pending, so only pushes can reach twice those.
        if self.stream.unsent > UNSENT_BYTES or (
            (self.queue or self._held)
            and (self.pending > 2 * PENDING_REPLIES or self.pending_bytes > 2 * PENDING_BYTES)
        ):
            self.engine.note(
                self.protocol, f"dropped {self.address}, which has too much unread", self.address
            )
            self.stream.abort(reset=True)
        super().perform(effects)

    def unreadable(self, why: str) -> None:
        self.engine.report(self, None, Unreadable(f"can't read {self.protocol} from {self.address}: {why}"))

    def lost(self) -> None:
        self.stop()
        self.engine.disconnect(self, self.farewell)
