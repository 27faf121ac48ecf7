"""One live recording, which its connections share: the device, the exchanges so far, and the front end."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import count
from math import inf
from typing import TYPE_CHECKING

from ..._clock import real
from ..._clock.timeout import real_timeout
from ..._engine.message import Message
from ..._engine.reply import Reply
from ..exchange import CapturedMessage, Exchange
from ..recorder import Recorder, Recorders
from ..tap import Relay
from .target import Target

if TYPE_CHECKING:
    from .proxy import Proxy


class Frontend:
    """What the command line and pytest each add to a recording. Called on the proxy's loop."""

    insecure_option = "--insecure"

    def fake(self, protocol: str) -> tuple[str, int] | None:
        """The address of a fake that has rules for this protocol, and answers in the real device's place."""
        return None

    def is_for_fake(self, message: Message) -> bool:
        return False

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        """Live traffic, not redacted."""

    def problem(self, text: str) -> None:
        """Something was not recorded. The text holds nothing that was sent."""

    def note(self, text: str) -> None:
        """Advice for the user, which fails no test."""

    def update(self, exchange: Exchange, first: int) -> None:
        """An exchange is new or has changed, from its message with the index `first` on."""

    def save_soon(self) -> Future[None]:
        """Ask for a save. The future is done when a client need not wait for the disk any longer."""
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def waiting(self) -> AbstractContextManager[object]:
        """A context around each wait for the real device, or for the disk."""
        return nullcontext()


class Recording:
    """The exchanges with one real device, as they grow. Use it on the proxy's loop.

    `numbers` number them, if other recordings share a report with this one.
    """

    def __init__(
        self,
        target: Target,
        recorders: Recorders,
        exchanges: list[Exchange],
        frontend: Frontend,
        numbers: Iterator[int] | None = None,
    ) -> None:
        self.target, self.recorders, self.exchanges, self.frontend = target, recorders, exchanges, frontend
        self.numbers = numbers or count(1)
        self._bodies: dict[bytes, bytes] = {}
        self._last = 0.0

    def now(self) -> float:
        """The time, never the same twice, so that order survives a coarse clock."""
        self._last = max(real.monotonic(), self._last + 1e-6)
        return self._last

    def add(self, exchange: Exchange, *messages: CapturedMessage) -> None:
        for message in messages:  # a poller's thousand equal replies take the memory of one
            message.body = self._bodies.setdefault(message.body, message.body)
        first = len(exchange.messages)
        exchange.messages += messages
        if not first:
            self.exchanges.append(exchange)
        self.changed(exchange, first)

    def changed(self, exchange: Exchange, first: int) -> None:
        self.frontend.update(exchange, first)
        self.frontend.save_soon()


class LiveRelay(Relay):
    """What connections and datagrams share on their way through a `proxy`, to the device's `port`.

    A subclass gives `deliver`, which sends to the client. What is for the client keeps its order behind a save.
    """

    is_live = True

    def __init__(self, proxy: "Proxy", recorder: Recorder, port: int, peer: str) -> None:
        self.proxy, self.recorder, self.port, self.peer = proxy, recorder, port, peer
        self.recording, self.frontend = proxy.recording, proxy.recording.frontend
        self.links_to_device, self.links_to_client = proxy.links_to_device, proxy.links_to_client
        self._queue: list[Callable[[], None] | Future[None]] = []
        self._waiting, self._saving = ExitStack(), ExitStack()

    def now(self) -> float:
        return self.recording.now()

    def entry(self, label: str) -> str:
        return f"#{next(self.recording.numbers)} {label}"

    def begin(self, protocol: str, entry: str, time: float | None = None) -> Exchange:
        host, time = self.recording.target.addresses[0], self.now() if time is None else time
        return Exchange(protocol=protocol, host=host, port=self.port, time=time, entry=entry)

    def add(self, exchange: Exchange, *messages: CapturedMessage) -> None:
        self.recording.add(exchange, *messages)

    def amend(self, exchange: Exchange, index: int, message: CapturedMessage) -> None:
        super().amend(exchange, index, message)
        self.recording.changed(exchange, index)

    def skip(self, entry: str, cause: str) -> None:
        self.frontend.problem(f"{entry}: not recorded: {cause}")

    def show(self, exchange: Exchange, request: Message | None, reply: Reply | None) -> None:
        self.frontend.saw(exchange.entry, exchange.protocol, self.peer, request, reply)

    def has_fake_rules(self) -> bool:
        return self.frontend.fake(self.recorder.name) is not None

    def is_for_fake(self, request: Message) -> bool:
        return self.has_fake_rules() and self.frontend.is_for_fake(request)

    def open_callbacks(self, data: bytes) -> None:
        self.proxy.open_callbacks(data)

    def deliver(self, data: bytes) -> None:
        raise NotImplementedError

    def to_client(self, data: bytes, after_save: bool = False) -> None:
        self.in_order(lambda: self.deliver(data) if data else None, after_save)

    def in_order(self, action: Callable[[], None], after_save: bool = False) -> None:
        is_idle = not self._queue
        self._queue += [self.frontend.save_soon(), action] if after_save else [action]
        if is_idle:
            self._go_on()

    def _go_on(self, saved: object = None) -> None:
        while self._queue:
            if not isinstance(first := self._queue[0], Future):
                first()
            elif not first.done():
                self._saving.enter_context(self.frontend.waiting())
                asyncio.wrap_future(first).add_done_callback(self._go_on)
                return
            del self._queue[0]
        self._saving.close()

    def wait_for_device(self, seconds: float) -> None:
        earlier, self._waiting = self._waiting, ExitStack()
        with earlier:
            if seconds and not isinstance(hold := self.frontend.waiting(), nullcontext):
                self._waiting.enter_context(hold)
                if seconds < inf:
                    self._waiting.callback(self.later(seconds, lambda: self.wait_for_device(0)))

    def later(self, seconds: float, callback: Callable[[], None]) -> Callable[[], object]:
        async def wait() -> None:
            try:
                async with real_timeout(seconds):
                    await asyncio.Event().wait()
            except TimeoutError:
                callback()

        return self.proxy.spawn(wait()).cancel
