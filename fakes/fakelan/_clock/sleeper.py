"""A thread that waits on the clock."""

import math
import threading
from contextlib import suppress


class Sleeper:
    """One blocking wait. It is its own timer, and can stand among the waiters of a `threading.Condition`."""

    def __init__(self, when: float = math.inf, place: str = "") -> None:
        self._when = when
        self.place = place
        self.thread = threading.current_thread()
        self.is_awake = self.is_notified = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def when(self) -> float:
        return self._when

    def cancelled(self) -> bool:
        return self.is_awake

    def fire(self, timer: object = None) -> bool:
        self.is_awake = True
        self.interrupt()
        return True

    def release(self) -> None:
        """What `Condition.notify` calls."""
        self.is_notified = True
        self.fire()

    def interrupt(self) -> None:
        """End the current `wait`, so that the thread looks around."""
        with suppress(RuntimeError):
            self._lock.release()

    def wait(self, real_seconds: float) -> bool:
        """Whether it is awake by then."""
        if not self.is_awake:
            self._lock.acquire(timeout=min(max(real_seconds, 0), threading.TIMEOUT_MAX))
        return self.is_awake
