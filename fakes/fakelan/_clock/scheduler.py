"""Virtual time, and the rule for when the next timer may fire.

A timer fires only during an advance, and only when all is idle: every attached loop is asleep, every other
thread and child process is blocked, no socket is ready, nothing is on its way to one, and nothing holds the
clock. The last loop to fall asleep checks that, under the lock that the others need in order to wake up. So
timers fire one at a time, each after the I/O of the one before.
"""

import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from . import real, stall
from .advance import Advance
from .attached_loop import AttachedLoop
from .outside import is_cut_off
from .participant import Participant
from .readiness import has_io
from .timeout import Budget
from .timer_queue import MICROS, Owner, TimerQueue, micros_of
from .workers import Workers

if TYPE_CHECKING:
    from .virtual import TestClock


class Scheduler:
    """The time of one `TestClock`, with all that follows it. `lock` guards every attribute."""

    stall_timeout: float

    def __init__(self, clock: "TestClock", origin: int) -> None:
        self.clock = clock
        self.lock = threading.RLock()
        self.micros = origin * MICROS
        self.seconds = float(origin)
        self.moved_at = real.monotonic()
        self.queue = TimerQueue()
        self.loops: list[AttachedLoop] = []
        self.participants: list[Participant] = []
        self.workers = Workers(self)
        self.holds: dict[object, tuple[str, int]] = {}  # what to call each, and its thread
        self.advance: Advance | None = None
        self.on_move: Callable[[int], None] | None = None  # hears by how many microseconds

    def monotonic(self) -> float:
        return self.seconds

    def schedule(self, owner: Owner, timer: Any) -> None:
        with self.lock:
            if timer.when() <= self.seconds:
                owner.fire(timer)
            else:
                self.queue.add(timer, owner)

    def timers(self) -> list[tuple[Any, Owner]]:
        """The timers that are set, in the order in which they will fire."""
        with self.lock:
            return self.queue.pending()

    def skip(self, seconds: int) -> None:
        """Add to monotonic time. Timers keep their remaining delay."""
        with self.lock:
            timers, self.queue = self.queue.pending(), TimerQueue()
            self.micros += seconds * MICROS
            self.seconds += seconds
            for timer, owner in timers:
                timer._when += seconds
                self.queue.add(timer, owner)

    def hold(self, name: str) -> Callable[[], None]:
        """Keep time still until the returned call."""
        key = object()

        def release() -> None:
            with self.lock:
                del self.holds[key]
                self.step()

        with self.lock:
            self.holds[key] = name, threading.get_ident()
        return release

    def end(self, advance: Advance, error: BaseException | None = None) -> None:
        with self.lock:
            if self.advance is advance:
                self.advance, advance.error = None, error
                self.moved_at = real.monotonic()
                advance.notify()

    def budget(self) -> Budget:
        """For a wait that begins now, and has no bound on the clock."""
        return Budget(self.stall_timeout, lambda: self.workers.cost)

    def check_progress(self, advance: Advance) -> None:
        """End an advance that has got nowhere for too long. Its caller asks, at least once a tick."""
        if advance.watchdog.expired():
            with self.lock:
                self.end(advance, stall.stalled(self, advance))

    def is_stuck(self) -> bool:
        """Whether it is certain that nothing will happen until time moves."""
        with self.lock:
            return self.advance is None and self._is_idle() and is_cut_off(self)

    def step(self) -> None:
        """If all is idle, fire the next timer or end the advance."""
        with self.lock:
            while (advance := self.advance) and self._is_idle() and self._fire_next(advance):
                pass

    def _fire_next(self, advance: Advance) -> bool:
        """True if the timer was a participant's. No loop would notice its end, so the participant is asked at once."""
        if advance.may_move and not advance.may_move():
            return False
        is_done = advance.is_done is not None and advance.is_done()
        until = self.micros if is_done else advance.until
        while True:
            due, participant = self._next_due()
            if due > until or due == math.inf:
                break
            if advance.budget is not None and not is_done and advance.budget.is_spent():
                self.end(advance, stall.endless(self, advance.name, advance.began))
                return False
            advance.watchdog.reset()
            advance.polls = False
            if participant is not None:
                self._move(int(due))
                participant.fire()
                return True
            timer, owner = self.queue.pop()
            # A callback must never read a time before its own, or anyio would set the timer again.
            self._move(int(due), timer.when())
            if owner.fire(timer):
                if not isinstance(owner, AttachedLoop):
                    self._poll()
                return False
        if is_done or not advance.must_finish:
            if until != math.inf:
                self._move(int(until))
                self.end(advance)
        elif due != math.inf:
            self._move(int(until))
            self.end(advance, stall.over_limit(self, advance.name))
        elif is_cut_off(self):
            self.end(advance, stall.stuck(self, advance.name))
        return False

    def tell_participants(self) -> None:
        for participant in self.participants:
            participant.moved(self.seconds, self.clock.now())

    def _next_due(self) -> tuple[float, Participant | None]:
        first: tuple[float, Participant | None] = self.queue.next_due(), None
        for participant in self.participants:
            if (when := participant.next_timer()) is not None and micros_of(when) < first[0]:
                first = micros_of(when), participant
        return first

    def _is_idle(self) -> bool:
        if self.holds:
            return False
        running = []
        for each in self.loops:
            if each.is_running():
                if not each.asleep or each.loop._ready:
                    return False
                running.append(each)
        # Listed first: a thread that is gone by now has sent all that it will, and has woken any job that it will.
        threads = self.workers.threads(running)
        if self.workers.has_busy_job():
            return self._poll()
        if has_io(running):
            return False
        has_others = threads or self.workers.children or self.participants
        return not has_others or self._others_rest(threads, running)

    def _others_rest(self, threads: list[threading.Thread], running: list[AttachedLoop]) -> bool:
        """Whether participants and workers are idle too. Workers come last, since a look costs time for each."""
        for _ in range(2):
            for participant in self.participants:
                if participant.busy():
                    return self._poll()
            if self.participants and has_io(running):
                return False
            if (found := self.workers.look(threads, running)) == "busy":
                return self._poll()
            if found == "unchanged":
                break
            # What a worker has sent before it came to rest may wake a loop, a participant or another worker.
            threads = self.workers.threads(running)
            if has_io(running):
                return False
        return True

    def _poll(self) -> Literal[False]:
        """Have the caller of the advance look again shortly, since no loop may notice the next change."""
        advance = self.advance
        if advance is not None and not advance.polls:
            advance.polls = True
            if advance.loop is not None:
                advance.loop.wake()
        return False

    def _move(self, micros: int, at_least: float = 0) -> None:
        by = micros - self.micros
        self.seconds = max(self.seconds, micros / MICROS, at_least)
        if by > 0:
            self.micros, self.moved_at = micros, real.monotonic()
            if self.on_move is not None:
                self.on_move(by)
            self.workers.note_unseen()
            self.tell_participants()
