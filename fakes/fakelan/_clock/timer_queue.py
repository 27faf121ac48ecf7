"""The timers of all loops and threads, in the order in which they will fire."""

import heapq
import itertools
import math
from typing import Any, Protocol

# Time is counted in whole microseconds, so that ten steps of 0.1 s reach a timer set for 1 s.
MICROS = 1_000_000


class Owner(Protocol):
    """The loop or sleeping thread that set a timer."""

    def fire(self, timer: Any) -> bool:
        """Hand over a timer that is due. False if it can't run now, so there is nothing to wait for."""


def micros_of(seconds: float) -> float:
    micros = seconds * MICROS
    return round(micros) if math.isfinite(micros) else math.inf


class TimerQueue:
    """A heap of timers, by due time and then by age. A timer has `when` and `cancelled`, like asyncio's."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Any, Owner]] = []
        self._order = itertools.count()
        self._sweep_at = 1000  # the length at which cancelled timers are dropped

    def add(self, timer: Any, owner: Owner) -> None:
        heapq.heappush(self._heap, (micros_of(timer.when()), next(self._order), timer, owner))
        if len(self._heap) > self._sweep_at:
            self._heap = sorted(entry for entry in self._heap if not entry[2].cancelled())
            self._sweep_at = 1000 + 2 * len(self._heap)

    def next_due(self) -> float:
        """In microseconds. Infinite if no timer will ever fire."""
        heap = self._heap
        while heap and heap[0][2].cancelled():
            heapq.heappop(heap)
        return heap[0][0] if heap else math.inf

    def pop(self) -> tuple[Any, Owner]:
        return heapq.heappop(self._heap)[2:]

    def pending(self) -> list[tuple[Any, Owner]]:
        return [(timer, owner) for _, _, timer, owner in sorted(self._heap) if not timer.cancelled()]

    def take(self, owner: Owner) -> list[Any]:
        """Remove the timers of one owner, and return them."""
        taken = [timer for timer, each in self.pending() if each is owner]
        self._heap = sorted(entry for entry in self._heap if entry[3] is not owner)
        return taken
