"""The clock that devices and plugins read. This one is the real time."""

import asyncio
import time
from collections.abc import Callable


class Clock:
    """Real time. `TestClock` is the subclass that a test drives."""

    def now(self) -> float:
        """Wall time, in seconds since the epoch."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds on the scale of the attached loops' timers."""
        return time.monotonic()

    def attach(self, loop: asyncio.AbstractEventLoop) -> Callable[[], None]:
        """Put the timers of `loop` on this clock, and return the call that undoes it.

        A `Lan` calls this with its own loop before that loop's thread starts, and undoes it after the
        thread has ended.
        """
        return lambda: None
