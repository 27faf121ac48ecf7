"""The clock that devices and plugins read. This one is the real time."""

import asyncio
import contextvars
import inspect
import time
from collections.abc import Callable
from typing import Any

from .._errors import UsageError
from . import real
from .units import Duration, seconds

SHORTEST_DELAY = 0.001


class Clock:
    """The clock that keeps real time. `TestClock` is the subclass that a test drives."""

    def __init__(self) -> None:
        self._callbacks: set[asyncio.Future[Any]] = set()  # a loop holds its tasks only weakly

    def now(self) -> float:
        """Wall time, in seconds since the epoch."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds on the scale of the attached loops' timers."""
        return real.monotonic()

    def attach(self, loop: asyncio.AbstractEventLoop) -> Callable[[], None]:
        """Put the timers of `loop` on this clock, and return the call that undoes it.

        A `Lan` calls this with its own loop before that loop's thread starts, and undoes it after the
        thread has ended.
        """
        return lambda: None

    def after(self, delay: Duration, callback: Callable[[], object]) -> Callable[[], None]:
        """Call `callback` once, on the running loop, and return the call that cancels the timer.

        The callback may be async, and sees the context variables of this call. Cancelling does not
        interrupt one that has begun. A delay under 1 ms becomes 1 ms.
        """
        return Timer(self, seconds(delay, "delay"), callback, repeats=False).cancel

    def every(self, period: Duration, callback: Callable[[], object]) -> Callable[[], None]:
        """Like `after`, but once a period, counted from due time to due time. Async calls may overlap."""
        length = seconds(period, "period")
        if length == 0:
            raise UsageError(f"period must be positive, got {period!r}")
        return Timer(self, length, callback, repeats=True).cancel

    def report_error(self, error: BaseException) -> None:
        """Treat the error of background work like that of a timer's callback. Call it on the running loop."""
        self._callback_failed(asyncio.get_running_loop(), error)

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        try:
            return asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError("the clock needs a running asyncio loop here: call it from async code") from None

    def _callback_failed(self, loop: asyncio.AbstractEventLoop, error: BaseException) -> None:
        loop.call_exception_handler({"message": "a timer's callback failed", "exception": error})


class Timer:
    """The timer of one `after` or `every`."""

    def __init__(self, clock: Clock, delay: float, callback: Callable[[], object], *, repeats: bool) -> None:
        if not callable(callback):
            raise UsageError(f"callback must be a function, got {callback!r}")
        self.callback = callback
        self._clock = clock
        self._loop = clock._running_loop()
        self._context = contextvars.copy_context()
        self._delay = max(delay, SHORTEST_DELAY)
        self.repeats = repeats
        self._arm(self._loop.time(), 1)

    def cancel(self) -> None:
        self._handle.cancel()

    def _arm(self, origin: float, tick: int) -> None:
        # Multiplying keeps rounding errors from adding up over many ticks.
        self._origin, self._tick = origin, tick
        self._due = origin + tick * self._delay
        self._handle = self._loop.call_at(self._due, self, context=self._context.copy())

    def __call__(self) -> None:
        if self.repeats:
            due = self._handle.when()  # differs from `_due` if the loop has changed clocks since
            missed = max(0, int((self._loop.time() - due) / self._delay))
            self._arm(self._origin + (due - self._due), self._tick + missed + 1)
        try:
            result = self.callback()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # pytest.fail raises no Exception
            self._clock._callback_failed(self._loop, error)
            return
        if inspect.isawaitable(result):
            task = asyncio.ensure_future(result)
            self._clock._callbacks.add(task)
            task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Future[Any]) -> None:
        self._clock._callbacks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._clock._callback_failed(self._loop, error)
