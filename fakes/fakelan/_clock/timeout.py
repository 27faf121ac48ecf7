"""Timeouts in real time, so that a frozen clock can't hang a test."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from . import real
from .units import Duration, signed_seconds

_EXCUSED = 10

# How many real timeouts each loop is inside. Such a loop will wake by itself, so it has not stalled.
real_timeouts: WeakKeyDictionary[asyncio.AbstractEventLoop, int] = WeakKeyDictionary()


@asynccontextmanager
async def real_timeout(seconds: Duration) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but counts real seconds whatever clock the loop is on."""
    loop = asyncio.get_running_loop()
    limit = math.inf if seconds == math.inf else signed_seconds(seconds, "timeout")
    inside = True

    def expire() -> None:
        if inside:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = threading.Timer(min(limit, threading.TIMEOUT_MAX), loop.call_soon_threadsafe, [expire])
        timer.name, timer.daemon = "fakelan-timeout", True
        timer.start()
        real_timeouts[loop] = real_timeouts.get(loop, 0) + 1
        try:
            yield
        finally:
            inside = False
            real_timeouts[loop] -= 1
            timer.cancel()
            timer.join()


class Watchdog:
    """A count of the real time since the last progress. Ask `expired` at least once a `tick`.

    A longer gap counts as one tick, so a pause in a debugger or a suspended process is no stall.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.tick = min(limit / 10, 1)
        self.reset()

    def reset(self) -> None:
        self.waited = 0.0
        self._asked = real.monotonic()

    def expired(self) -> bool:
        before, self._asked = self._asked, real.monotonic()
        gap = self._asked - before
        self.waited += gap if gap < self.tick else self.tick
        return self.waited >= self.limit


class Budget:
    """The real time that a wait may take while the clock keeps moving, before it counts as endless.

    Half of it must have been processor time, so that a busy machine doesn't fail a wait that would end.
    Nor may the threads that earlier tests have left: up to `_EXCUSED` times the limit, the processor time that
    the clock spends on watching threads doesn't count. `overhead` gives its total so far.
    """

    def __init__(self, limit: float, overhead: Callable[[], float]) -> None:
        self._watchdog = Watchdog(limit)
        self._enough = time.process_time() + limit / 2
        self._overhead, self._overhead_before = overhead, overhead()

    def is_spent(self) -> bool:
        if not self._watchdog.expired():
            return False
        limit = self._watchdog.limit
        excused = min(self._overhead() - self._overhead_before, _EXCUSED * limit)
        return self._watchdog.waited - excused >= limit and time.process_time() - excused >= self._enough
