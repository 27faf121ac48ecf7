"""One recording, which its relays share: the device, the exchanges so far, and the front end."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import count
from typing import Any, TypeVar

from .._engine.message import Message
from .._engine.reply import Reply
from .._recording.exchange import EventStream, Exchange, Frame, Udp, WebSocket
from .target import Target

E = TypeVar("E", bound=Exchange)
Route = tuple[str, int] | None  # a fake's address, or None for the real device


class Frontend:
    """What the command line and pytest each add to a recording. Called on the proxy's loop."""

    insecure_option = "--insecure"

    def route(self, message: Message) -> Route:
        """The address of a fake that answers this message in the real device's place."""
        return None

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        """Live traffic, not redacted."""

    def problem(self, text: str) -> None:
        """Something was not recorded. The text holds nothing that was sent."""

    def update(self, exchange: Exchange) -> None:
        """An exchange is new, or has changed."""

    def save_soon(self) -> Future[None]:
        """Done when a client need not wait for the disk any longer."""
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def waiting(self) -> AbstractContextManager[object]:
        """Around each wait for the real device, or for the disk."""
        return nullcontext()


class Recording:
    """Appends to `exchanges`. `numbers` number them, if other recordings share a report with this one.

    Use it on the proxy's loop. After `add`, or a change to an exchange, call `changed` or `saved`.
    """

    def __init__(
        self,
        target: Target,
        exchanges: list[Exchange],
        frontend: Frontend,
        numbers: Iterator[int] | None = None,
    ) -> None:
        self.target, self.exchanges, self.frontend = target, exchanges, frontend
        self._numbers = numbers or count(1)
        self._host = target.addresses[0]
        self._bodies: dict[bytes, bytes] = {}
        self._last = 0.0

    def entry(self, kind: str) -> str:
        """A name for reports. It has no path, which may hold a key."""
        return f"#{next(self._numbers)} {kind}"

    def now(self) -> float:
        """Never the same twice, so that order survives a coarse clock."""
        self._last = max(time.monotonic(), self._last + 1e-6)
        return self._last

    def shared(self, body: bytes | bytearray) -> bytes:
        """A poller's thousand equal replies take the memory of one."""
        data = bytes(body)
        return self._bodies.setdefault(data, data)

    def add(self, kind: Callable[..., E], **fields: Any) -> E:
        exchange = kind(**{"host": self._host, "port": self.target.port, **fields})
        self.exchanges.append(exchange)
        self.frontend.update(exchange)
        return exchange

    def add_frame(
        self, stream: WebSocket | EventStream | Udp, from_client: bool, data: bytes, binary: bool = False
    ) -> None:
        stream.frames.append(Frame(self.now(), from_client, self.shared(data), binary))
        self.changed(stream)

    def changed(self, exchange: Exchange) -> None:
        self.frontend.update(exchange)
        self.frontend.save_soon()

    def saved(self) -> "asyncio.Future[None]":
        """Await this before the client learns that an exchange is over, so that the folder is up to date."""
        saved, stack = asyncio.wrap_future(self.frontend.save_soon()), ExitStack()
        stack.enter_context(self.frontend.waiting())
        saved.add_done_callback(lambda _: stack.close())
        return saved
