"""Puts blocking waits on the clock: `time.sleep`, the timeouts of `threading` and `queue`, and new loops.

On the test's own thread such a wait moves the clock. On a thread that the code under test started, or in an
executor job, it is a timer. All other threads wait in real time.
"""

import asyncio
import functools
import math
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn
from weakref import WeakSet

from .. import _system
from .._errors import UsageError, WaitTimeout
from . import real, stall
from .advance import POLL_SECONDS, Advance
from .attached_loop import attached, running_attached
from .callers import THREADING, keeps_real_time, outside, package_of, place_of
from .queues import replace_simple_queues
from .sleeper import Sleeper
from .timeout import Watchdog
from .timer_queue import micros_of
from .workers import Child

if TYPE_CHECKING:
    from .virtual import TestClock

# How long the test must have waited, with the clock standing still, before a thread's wait ends in real time.
_STANDSTILL_SECONDS = 0.05
_FEW_WAITS = 500  # a test that has slept less often than this is slow, not endless
_ASYNCIO = frozenset(("asyncio",))


class _Countdown(threading.local):
    """The time by which `queue` and `threading` count down one thread's timeouts."""

    skipped = 0.0  # the seconds that the thread has waited on clocks, which they must see pass
    reading: tuple[object, float] = None, 0  # it stands still between two waits on one clock


countdown = _Countdown()


class Waits:
    """The blocking waits of the process, on one clock until `undo` closes."""

    def __init__(self, clock: "TestClock", undo: ExitStack) -> None:
        self.test_thread = threading.get_ident()
        self.is_open = True
        self._clock, self._scheduler, self._workers = clock, clock._scheduler, clock._scheduler.workers
        self._undo = undo
        self._tool_threads: WeakSet[threading.Thread] = WeakSet()
        self._adopted: dict[object, Callable[[], None]] = {}  # loops, with the calls that detach them
        self._test_seen: tuple[object, float] = None, 0  # where the test's thread is, and since when
        self._gave_up = False
        self._key = object()
        self._count = self._began = 0  # of the test's waits since it last moved time itself
        self._budget = self._scheduler.budget()
        self._wrap(threading.Condition, "wait", self._wait)
        self._wrap(threading.Thread, "start", self._start)
        self._wrap(threading.Thread, "join", self._join)
        self._wrap(subprocess.Popen, "_execute_child", self._popen)
        self._wrap(asyncio.BaseEventLoop, "run_forever", self._run_forever)
        if not _system.shows_threads():
            replace_simple_queues(self.replace)
        undo.callback(self._close)

    def replace(self, owner: Any, name: str, value: object) -> None:
        def restore() -> None:
            if getattr(owner, name) is value:  # else it is left to whoever has replaced it since
                setattr(owner, name, before)

        before = getattr(owner, name)
        setattr(owner, name, value)
        self._undo.callback(restore)

    def forget_waits(self) -> None:
        """The test has moved time itself, so the waits before that were not endless."""
        self._count = 0

    def give_up(self, error: WaitTimeout) -> NoReturn:
        """Raise `error` into the code under test. If that swallows it, raise what it won't catch."""
        __tracebackhide__ = True
        if self._gave_up and self._clock._fail:
            self._clock._fail(str(error))
        self._gave_up = True
        raise error

    def is_tool_thread(self) -> bool:
        return (
            threading.current_thread() in self._tool_threads
            and running_attached() is None
            and not self._workers.runs_job()
        )

    def count_down(self) -> float:
        """The monotonic time for `queue` and `threading`."""
        if countdown.reading[0] is not self._key or threading.current_thread() not in self._workers.followers:
            countdown.reading = self._key, real.monotonic() + countdown.skipped
        return countdown.reading[1]

    def sleep(self, seconds: float, caller: FrameType) -> bool:
        """False if this sleep is to be a real one."""
        __tracebackhide__ = True
        if not self._applies(caller):
            return False
        sleeper = self._sleeper(seconds, caller)
        with self._loop_blocked():
            if threading.get_ident() == self.test_thread:
                self._move(sleeper, seconds)
            else:
                self._follow(sleeper, seconds)
        return True

    def _wrap(self, owner: type, name: str, handler: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if not self.is_open:
                return original(*args, **kwargs)
            return handler(original, sys._getframe().f_back or sys._getframe(), *args, **kwargs)

        self.replace(owner, name, wrapper)

    def _close(self) -> None:
        self.is_open = False
        for detach in list(self._adopted.values()):
            detach()
        for sleeper in list(self._workers.sleepers.values()):
            sleeper.interrupt()

    def _applies(self, caller: FrameType) -> bool:
        ident = threading.get_ident()
        if keeps_real_time(package_of(caller)):
            return False
        if any(thread == ident for _, thread in list(self._scheduler.holds.values())):
            return False
        return (
            ident == self.test_thread
            or threading.current_thread() in self._workers.followers
            or self._workers.runs_job()
        )

    def _sleeper(self, seconds: float | None, caller: FrameType) -> Sleeper:
        return Sleeper(math.inf if seconds is None else self._scheduler.seconds + seconds, place_of(caller))

    def _start(self, start: Any, caller: FrameType, thread: threading.Thread) -> None:
        caller = outside(caller, THREADING | _ASYNCIO)
        (self._workers.followers if self._applies(caller) else self._tool_threads).add(thread)
        start(thread)

    def _popen(self, execute: Any, caller: FrameType, child: Any, /, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        execute(child, *args, **kwargs)
        self._workers.children.append(Child(child))

    def _run_forever(self, run: Any, caller: FrameType, loop: asyncio.AbstractEventLoop) -> None:
        """A loop that the code under test runs is on the clock meanwhile."""
        __tracebackhide__ = True
        if attached(loop) is None and not loop.is_running() and self._applies(outside(caller, _ASYNCIO)):
            with suppress(UsageError):
                self._adopted[loop] = self._clock.attach(loop)
                if threading.get_ident() == self.test_thread:
                    self._clock._attached(loop).on_stall = self._clock._raise_stall
        try:
            run(loop)
        finally:
            if detach := self._adopted.pop(loop, None):
                detach()

    def _wait(self, wait: Any, caller: FrameType, condition: Any, timeout: float | None = None) -> Any:
        __tracebackhide__ = True
        is_starting = caller.f_back is not None and caller.f_back.f_code.co_qualname == "Thread.start"
        caller = outside(caller, THREADING)
        is_test = threading.get_ident() == self.test_thread
        if (
            is_starting
            or (timeout is not None and not timeout > 0)
            or (is_test and asyncio._get_running_loop() is not None)
            or not (self._applies(caller) and condition._is_owned())
        ):
            try:
                return wait(condition, timeout)
            finally:
                countdown.reading = None, 0
        sleeper, began = self._sleeper(timeout, caller), self._scheduler.seconds
        condition._waiters.append(sleeper)
        state = condition._release_save()
        try:
            with self._loop_blocked():
                if is_test:
                    self._move(sleeper, timeout, lambda: sleeper.is_notified)
                else:
                    self._follow(sleeper, timeout)
        finally:
            countdown.reading = None, 0
            countdown.skipped += self._scheduler.seconds - began
            condition._acquire_restore(state)
            with suppress(ValueError):
                condition._waiters.remove(sleeper)
        return sleeper.is_notified

    def _join(
        self, join: Any, caller: FrameType, thread: threading.Thread, timeout: float | None = None
    ) -> None:
        __tracebackhide__ = True
        caller = outside(caller, THREADING)
        if (
            threading.get_ident() == self.test_thread
            and thread in self._workers.followers
            and (timeout is None or timeout > 0)
            and self._applies(caller)
        ):
            with self._loop_blocked():
                self._move(
                    self._sleeper(timeout, caller), timeout, lambda: thread not in threading.enumerate()
                )
            timeout = 0 if thread in threading.enumerate() else None
        join(thread, timeout)

    @contextmanager
    def _loop_blocked(self) -> Iterator[None]:
        """A wait on a loop's thread blocks that loop, whose timers then run late, as they would really."""
        loop = running_attached()
        if loop is not None:
            loop.is_blocked = True
        try:
            yield
        finally:
            if loop is not None:
                with self._scheduler.lock:
                    loop.is_blocked = False

    def _move(
        self, sleeper: Sleeper, seconds: float | None, is_done: Callable[[], bool] | None = None
    ) -> None:
        """Move the clock for a wait of the test's thread.

        A wait for another thread moves it only while some thread is waiting for the clock. Otherwise there
        is no telling what the test waits for, so the wait is real.
        """
        __tracebackhide__ = True
        scheduler, limit = self._scheduler, self._clock.run_limit
        name = f"the wait in {sleeper.place}"
        if not self._count:
            self._began, self._budget = scheduler.micros, scheduler.budget()
        self._count += 1
        until = micros_of(sleeper.when())
        allowed = math.inf if limit is None else self._began + micros_of(limit)
        if limit is None and not is_done and self._budget.is_spent() and self._count > _FEW_WAITS:
            self.give_up(stall.endless(scheduler, name, self._began))
        advance = Advance(name, Watchdog(scheduler.stall_timeout), sleeper.fire, min(until, allowed), is_done)
        advance.began = scheduler.micros
        if is_done is not None:
            advance.may_move = self._threads_need_time
            advance.budget = scheduler.budget() if advance.until == math.inf else None
        deadline = real.monotonic() + seconds if is_done and seconds is not None else math.inf
        with self._clock._blocking(advance):
            while not sleeper.wait(POLL_SECONDS) and not (is_done and is_done()):
                if is_done is None or self._threads_need_time():
                    scheduler.check_progress(advance)
                elif real.monotonic() > deadline:
                    break
                elif deadline != math.inf or not scheduler.timers():
                    advance.watchdog.reset()
                elif advance.watchdog.expired():
                    self.give_up(stall.stalled_read(scheduler))
                scheduler.step()
        if isinstance(advance.error, WaitTimeout):
            self.give_up(advance.error)
        self._clock._finish(advance)
        if scheduler.micros >= allowed and until > allowed and not (is_done and is_done()):
            self.give_up(stall.over_limit(scheduler, name))

    def _threads_need_time(self) -> bool:
        sleepers = list(self._workers.sleepers.values())
        return bool(self._adopted) or any(each.when() != math.inf and not each.is_awake for each in sleepers)

    def _follow(self, sleeper: Sleeper, seconds: float | None) -> None:
        """Wait until the clock wakes the thread.

        A test that waits for this thread without moving the clock would wait for ever. So the wait also ends
        once the test has been waiting, with the clock standing still, for as long in real time.
        """
        scheduler, ident = self._scheduler, threading.get_ident()
        length, began = math.inf if seconds is None else seconds, real.monotonic()
        try:
            with scheduler.lock:
                self._workers.sleepers[ident] = sleeper
                if length != math.inf:
                    scheduler.schedule(sleeper, sleeper)
                scheduler.step()
            while self.is_open and not sleeper.wait(length):
                with scheduler.lock:
                    if self.is_open and self._standstill() >= max(length, _STANDSTILL_SECONDS):
                        sleeper.fire()
            if not sleeper.is_awake:  # the test is over
                left = min(sleeper.when() - scheduler.seconds, length)
                deadline = max(began, scheduler.moved_at) + left
                while not sleeper.wait(deadline - real.monotonic()) and real.monotonic() < deadline:
                    pass
        finally:
            sleeper.is_awake = True
            self._workers.sleepers.pop(ident, None)

    def _standstill(self) -> float:
        """The real seconds for which the test has been waiting without moving the clock."""
        scheduler, now = self._scheduler, real.monotonic()
        if scheduler.advance is not None:
            return 0
        if now - scheduler.moved_at > scheduler.stall_timeout:
            return now - scheduler.moved_at
        for each in scheduler.loops:
            if each.loop._thread_id == self.test_thread and each.asleep:
                return now - max(each.asleep_since, scheduler.moved_at)
        frame = sys._current_frames().get(self.test_thread)
        if (place := frame and (frame, frame.f_lasti)) != self._test_seen[0]:
            self._test_seen = place, now
        return now - max(self._test_seen[1], scheduler.moved_at)
