"""The background thread whose event loop serves all the devices of one LAN."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _system
from .._clock import delivery, real
from .._clock.clock import Clock
from .._errors import UsageError, WaitTimeout

T = TypeVar("T")

# Enough iterations to read a full socket buffer. Under endless traffic, a call goes ahead after these.
_SETTLE_ITERATIONS = 100
_STUCK_SECONDS = 30


class Loop:
    """An event loop on a thread of its own. `on_error` hears of an exception that escaped from a callback."""

    def __init__(self, clock: Clock, on_error: Callable[[BaseException | str], None]) -> None:
        _system.raise_descriptor_limit()
        self._selector = _system.new_selector()
        self.aio = asyncio.SelectorEventLoop(self._selector)
        self.aio.set_debug(False)
        self.aio.time = real.monotonic  # type: ignore[method-assign]  # freezegun would stop the loop's own
        self.aio.set_exception_handler(
            lambda _, context: on_error(context.get("exception") or context["message"])
        )
        self.settling = 0  # calls that are waiting for the sockets to go quiet
        self._due = 0  # calls from `soon`
        self._own = set(self._selector.get_map())
        self._detach = clock.attach(self.aio)
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="fakelan", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        self.aio.run_forever()
        if tasks := asyncio.all_tasks(self.aio):
            for task in tasks:
                task.cancel()
            self.aio.run_until_complete(asyncio.wait(tasks))

    @property
    def is_current(self) -> bool:
        """Whether the caller is on the loop's thread."""
        return threading.get_ident() == self._thread.ident

    def call(self, function: Callable[[], T], settle: bool = True) -> T:
        """Run `function` on the loop, from any thread, and give its result.

        With `settle`, whatever has already been sent to a device is handled first. Without that, a test that
        sends a datagram and reads the journal would usually read too early.
        """
        if self._stopped or self.is_current:
            return function()
        done = threading.Lock()
        done.acquire()
        outcome: list[Any] = []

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
                delivery.wait(self._is_ready, among=self._selector.get_map())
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
        if self._due:
            return True
        # Through the class, because a test clock wraps the method on the instance.
        return any(key.fd not in self._own for key, _ in type(self._selector).select(self._selector, 0))

    def require_running(self) -> None:
        if self._stopped:
            raise UsageError("this LAN is closed")

    def stop(self, last: Callable[[], None]) -> None:
        """Let traffic settle, run `last`, and end the thread."""

        def finish() -> None:
            self.aio.stop()
            last()

        self.when_idle(finish)
        self._thread.join(_STUCK_SECONDS)
        if self._thread.is_alive():
            raise self._stuck()
        self._stopped = True
        self._detach()
        self.aio.close()

    def _stuck(self) -> WaitTimeout:
        frame = sys._current_frames().get(self._thread.ident or 0)
        stack = "".join(traceback.format_stack(frame, limit=4)) if frame else "its thread has ended"
        return WaitTimeout(f"the LAN did not answer for {_STUCK_SECONDS} s; is a handler blocked?\n{stack}")
