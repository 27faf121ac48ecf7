"""The background thread whose event loop serves all the devices of one LAN."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from .._clock import delivery
from .._clock.clock import Clock
from .._errors import UsageError, WaitTimeout
from .loop_thread import LoopThread

T = TypeVar("T")

# Enough iterations to read a full socket buffer. Under endless traffic, a call goes ahead after these.
_SETTLE_ITERATIONS = 100
_STUCK_SECONDS = 30


class Loop:
    """An event loop on a thread of its own. `on_error` hears of an exception that escaped from a callback."""

    def __init__(self, clock: Clock, on_error: Callable[[BaseException | str], None]) -> None:
        # Any clock but the real one must see for itself when the loop is at work.
        self.aio = LoopThread(takes_turns=type(clock) is Clock)
        self.aio.set_exception_handler(
            lambda _, context: on_error(context.get("exception") or context["message"])
        )
        self.settling = 0  # calls that are waiting for the sockets to go quiet
        self._due = 0  # calls from `soon`
        self._detach = clock.attach(self.aio)
        self._stopped = False
        self.aio.thread.start()

    @property
    def is_current(self) -> bool:
        """Whether the caller is the loop."""
        return not self._stopped and asyncio._get_running_loop() is self.aio

    def call(self, function: Callable[[], T], settle: bool = True, anywhere: bool = False) -> T:
        """Run `function` on the loop, from any thread, and give its result.

        With `settle`, whatever has already been sent to a device is handled first. Without that, a test that
        sends a datagram and reads the journal would usually read too early.
        `anywhere` says that it runs none of the user's code, so the caller's thread will do while the loop is idle.
        """
        if self._stopped or self.is_current:
            return function()
        outcome: list[Any] = []
        if anywhere and self.aio.in_its_place(lambda: outcome.append(function())):
            return outcome[0]  # type: ignore[no-any-return]
        done = threading.Lock()
        done.acquire()

        def run() -> None:
            try:
                outcome.extend((function(), None))
            except BaseException as error:
                outcome.extend((None, error))
            done.release()

        if settle:
            self.when_idle(run)
        else:
            self.aio.call_soon_threadsafe(run)
        if not done.acquire(timeout=_STUCK_SECONDS):
            raise self._stuck()
        if outcome[1] is not None:
            raise outcome.pop()
        return outcome[0]  # type: ignore[no-any-return]

    def when_idle(self, callback: Callable[[], None]) -> None:
        """Call back on the loop as soon as no device's socket is ready, and nothing is on its way to one."""

        def look(left: int) -> None:
            if left < _SETTLE_ITERATIONS:
                self.settling -= 1
            if left:
                delivery.wait(self._is_ready, among=self.aio.selector.get_map())
            if left and self._is_ready():
                self.settling += 1
                self.aio.call_soon(look, left - 1)
            else:
                callback()

        self.aio.call_soon_threadsafe(look, _SETTLE_ITERATIONS)

    def soon(self, callback: Callable[[], None]) -> None:
        """From the loop: call back in its next iteration. Until then, traffic has not settled."""

        def run() -> None:
            self._due -= 1
            callback()

        self._due += 1
        self.aio.call_soon(run)

    def _is_ready(self) -> bool:
        return bool(self._due) or self.aio.has_traffic()

    def require_running(self) -> None:
        if self._stopped:
            raise UsageError("this LAN is closed")

    def stop(self, last: Callable[[], None]) -> None:
        """Let traffic settle, run `last`, and end the thread."""

        def finish() -> None:
            self.aio.stop()
            last()

        self.when_idle(finish)
        self.aio.thread.join(_STUCK_SECONDS)
        if self.aio.thread.is_alive():
            raise self._stuck()
        self._stopped = True
        self._detach()
        self.aio.close()

    def _stuck(self) -> WaitTimeout:
        frame = sys._current_frames().get(self.aio.thread.ident or 0)
        stack = "".join(traceback.format_stack(frame, limit=4)) if frame else "its thread has ended"
        return WaitTimeout(f"the LAN did not answer for {_STUCK_SECONDS} s; is a handler blocked?\n{stack}")
