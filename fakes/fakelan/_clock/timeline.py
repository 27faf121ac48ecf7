"""Virtual time: one queue of timers for all attached loops, and the rule for when the next may fire.

A lane is one attached loop, and a drive is one call of `advance` or `run`.

A timer fires only during a drive, and only when every loop is asleep, no socket is ready and nothing
holds the clock. The last loop to fall asleep checks that, under the lock that the others need in order
to wake up. So timers fire one at a time, each after the I/O of the one before.
"""

import asyncio
import heapq
import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .lane import Lane, awaited_by
from .quiet import quiet
from .stall import stalled_drive
from .timeout import Watchdog

if TYPE_CHECKING:
    from .virtual import TestClock

# Time is counted in whole microseconds, so that ten steps of 0.1 s reach a timer set for 1 s.
MICROS = 1_000_000
# Loop time starts on a whole second, because aiohttp rounds its deadlines up to one, and far from
# zero, because code often writes "never" as 0.
ORIGIN = 100_000


@dataclass(eq=False)
class Drive:
    """One `advance` (to `goal` microseconds) or `run` (until `goal` is done)."""

    goal: int | asyncio.Future[Any]
    lane: Lane | None  # where the caller waits; None for a blocking call
    watchdog: Watchdog
    notify: Callable[[], object]  # called from any thread, once the drive is over
    error: BaseException | None = None
    awaited: object = None  # what `goal` was last seen waiting for


class Timeline:
    stall_timeout: float

    def __init__(self, clock: "TestClock") -> None:
        self.clock = clock
        self.lock = threading.RLock()
        self.micros = ORIGIN * MICROS
        self.lanes: list[Lane] = []
        self.holds: dict[object, object] = {}
        self.drive: Drive | None = None
        self._seconds = float(ORIGIN)
        self._queue: list[tuple[float, int, asyncio.TimerHandle, Lane]] = []
        self._order = itertools.count()
        self._sweep_at = 1000  # the queue length at which cancelled timers are dropped

    def monotonic(self) -> float:
        return self._seconds

    def schedule(self, lane: Lane, timer: asyncio.TimerHandle) -> None:
        when = timer.when()
        with self.lock:
            if when <= self._seconds:
                lane.fire(timer)
                return
            due = round(when * MICROS) if math.isfinite(when * MICROS) else math.inf
            heapq.heappush(self._queue, (due, next(self._order), timer, lane))
            if len(self._queue) > self._sweep_at:
                self._queue = sorted(entry for entry in self._queue if not entry[2].cancelled())
                self._sweep_at = 1000 + 2 * len(self._queue)

    def timers(self) -> list[tuple[asyncio.TimerHandle, Lane]]:
        """The timers that are set, in the order in which they will fire."""
        with self.lock:
            return [(timer, lane) for _, _, timer, lane in sorted(self._queue) if not timer.cancelled()]

    def take_timers(self, lane: Lane) -> list[asyncio.TimerHandle]:
        with self.lock:
            taken = [timer for timer, owner in self.timers() if owner is lane]
            self._queue = sorted(entry for entry in self._queue if entry[3] is not lane)
            return taken

    def hold(self, holder: object) -> Callable[[], None]:
        """Keep time still until the returned call. `holder` names the hold if it causes a stall."""
        key = object()

        def release() -> None:
            with self.lock:
                del self.holds[key]
                self._step()

        with self.lock:
            self.holds[key] = holder
        return release

    def fall_asleep(self, lane: Lane) -> bool:
        """Note that `lane` has nothing to do. False if that has changed, and it must not wait."""
        with self.lock:
            lane.asleep = True
            self._step(lane)
            return not lane.busy()

    def end(self, drive: Drive, error: BaseException | None = None) -> None:
        with self.lock:
            if self.drive is drive:
                self.drive, drive.error = None, error
                drive.notify()

    def stall(self, drive: Drive) -> None:
        with self.lock:
            self.end(drive, stalled_drive(self, drive))

    def poke(self) -> None:
        """Check again whether time may move, after a change that no loop would notice."""
        with self.lock:
            self._step()

    def _step(self, caller: Lane | None = None) -> None:
        """If all is quiet, fire the next timer or end the drive. Call it with the lock held."""
        drive = self.drive
        if drive is None or self.holds:
            return
        running = []
        for lane in self.lanes:
            if lane.loop.is_running():
                if lane.busy():
                    return
                running.append(lane.sockets)
        if not quiet(running):
            return
        limit = self._limit(drive)
        while self._queue and self._queue[0][0] <= limit and self._queue[0][0] != math.inf:
            due, _, timer, lane = heapq.heappop(self._queue)
            if timer.cancelled():
                continue
            # A callback must never read a time before its own, or anyio would set the timer again.
            self._move(int(due), timer.when())
            lane.fire(timer)
            if lane.loop.is_running():
                if lane is not caller:
                    lane.wake()
                return
        if limit != math.inf:
            self._move(int(limit))
            self.end(drive)

    def _limit(self, drive: Drive) -> float:
        """How far time may move now. Also tells the watchdog of progress."""
        if isinstance(drive.goal, int):
            drive.watchdog.reset()
            return drive.goal
        # Other timers may tick for ever, so only the awaitable's own steps count as progress.
        if (awaited := awaited_by(drive.goal)) is not drive.awaited:
            drive.awaited = awaited
            drive.watchdog.reset()
        return self.micros if drive.goal.done() else math.inf

    def _move(self, micros: int, at_least: float = 0) -> None:
        self.micros = max(self.micros, micros)
        self._seconds = max(self._seconds, self.micros / MICROS, at_least)
