"""One event loop on virtual time. Everything that touches asyncio's private names is here."""

import asyncio
import asyncio.proactor_events
import heapq
import platform
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from .._errors import UsageError
from . import real
from .advance import POLL_SECONDS
from .readiness import ProactorSockets, Sockets
from .timeout import Watchdog, real_timeouts
from .workers import Job

if TYPE_CHECKING:
    from .scheduler import Scheduler

_PROACTOR = asyncio.proactor_events.BaseProactorEventLoop
_FIRST_LOOK_SECONDS = 0.01  # most waits are over by then, and needn't pay for the proof that they are stuck
LOOP_NEEDS = (
    *("_selector", "_ready", "_scheduled", "_timer_cancelled_count"),
    *("_write_to_self", "_ssock", "_thread_id", "__dict__"),
)
TIMER_NEEDS = ("_when", "_scheduled", "_callback", "_args")


def check_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Refuse a loop that can't be put on virtual time."""
    kind = f"{type(loop).__module__}.{type(loop).__qualname__}"
    if not isinstance(loop, asyncio.selector_events.BaseSelectorEventLoop | _PROACTOR):
        raise UsageError(f"the test clock can't drive {kind}: run this test on asyncio's own loop")
    if loop.is_closed():
        raise UsageError("the test clock can't drive a closed loop")
    missing = [f"{kind}.{name}" for name in LOOP_NEEDS if not hasattr(loop, name)]
    missing += [f"TimerHandle.{name}" for name in TIMER_NEEDS if not hasattr(asyncio.TimerHandle, name)]
    if missing:
        raise _unsupported(", ".join(missing))
    if type(loop._selector).__name__ == "PollSelector":  # type: ignore[union-attr]
        raise UsageError(
            "the test clock can't share a PollSelector between threads: use the default selector"
        )


def _unsupported(need: str) -> UsageError:
    return UsageError(
        f"the test clock relies on {need}, which this Python ({platform.python_version()}) lacks: "
        "upgrade fakelan, or use a Python release that it lists"
    )


def attached(loop: asyncio.AbstractEventLoop | None) -> "AttachedLoop | None":
    return getattr(loop, "_fakelan_attached", None)


def running_attached() -> "AttachedLoop | None":
    return attached(asyncio._get_running_loop())


def timer_call(timer: Any) -> tuple[object, tuple[object, ...]]:
    """The callback of a timer, with its arguments."""
    return timer._callback, timer._args or ()


def awaited_by(task: object) -> object:
    """What a task is waiting for; it changes each time the task wakes."""
    return getattr(task, "_fut_waiter", None)


class _TimerView:
    """A stand-in for a loop's timer heap: empty to the loop, but a search for leaked timers finds them."""

    def __init__(self, owner: "AttachedLoop") -> None:
        self._owner = owner

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[asyncio.TimerHandle]:
        return (timer for timer, owner in self._owner.scheduler.timers() if owner is self._owner)

    def clear(self) -> None:
        """Called when the loop closes."""
        with self._owner.scheduler.lock:
            self._owner.scheduler.queue.take(self._owner)


class AttachedLoop:
    """An event loop on a clock. It hands its timers to the scheduler, and says when it has nothing to do.

    Create and `release` it under the scheduler's lock, on the loop's thread or while the loop is not running.
    """

    def __init__(self, scheduler: "Scheduler", loop: Any) -> None:
        self.scheduler = scheduler
        self.loop = loop
        self.sockets = (ProactorSockets if isinstance(loop, _PROACTOR) else Sockets)(self.loop._selector)
        self.asleep = False  # guarded by the scheduler's lock
        self.asleep_since = 0.0  # in real time, of a sleep during which the clock stands still
        self.is_blocked = False  # by a callback that sleeps on the clock
        self.attachments = 0
        # Set on a test's own loop, which must not wait for ever on a clock that nobody moves.
        # It hears whether that is certain.
        self.on_stall: Callable[[bool], None] | None = None
        self._run_in_executor: Callable[..., asyncio.Future[Any]] = loop.run_in_executor
        self._replaced: list[tuple[object, str, object]] = []

        before = self._own_time()
        self._replace(loop, "_fakelan_attached", self)
        self._replace(loop, "time", scheduler.monotonic)
        self._replace(loop, "call_at", self._call_at)
        self._replace(loop, "run_in_executor", self._start_job)
        self._replace(self.sockets.selector, "select", self._select)
        # The loop's timers move over with their remaining delay.
        for timer in sorted(self.loop._scheduled):
            timer._scheduled = False
            timer._when = scheduler.seconds + (timer._when - before)
            scheduler.schedule(self, timer)
        self.loop._scheduled.clear()
        self.loop._timer_cancelled_count = 0

        probe = loop.call_later(1, int)
        bypassed = bool(self.loop._scheduled)
        probe.cancel()
        if bypassed:
            self.release()
            raise _unsupported("a call_later that goes through call_at")
        self._replace(loop, "_scheduled", _TimerView(self))

    def release(self) -> None:
        """Give the loop its own time back. Its timers keep their remaining delay."""
        for owner, name, previous in self._replaced:
            if previous is None:
                delattr(owner, name)
            else:
                setattr(owner, name, previous)
        shift = self._own_time() - self.scheduler.seconds
        timers = self.scheduler.queue.take(self)
        for timer in [] if self.loop.is_closed() else timers:
            timer._when += shift
            timer._scheduled = True
            heapq.heappush(self.loop._scheduled, timer)

    def is_running(self) -> bool:
        return self.loop._thread_id is not None and not self.is_blocked

    def fire(self, timer: asyncio.TimerHandle) -> bool:
        self.loop._ready.append(timer)
        self.wake()
        return self.is_running()

    def wake(self) -> None:
        if self.loop._thread_id not in (None, threading.get_ident()):
            self.loop._write_to_self()

    def _own_time(self) -> float:
        """`loop.time` may be `time.monotonic` itself, whose answer depends on the caller. So asyncio asks."""
        probe: asyncio.TimerHandle = asyncio.BaseEventLoop.call_later(self._time_probe(), 0, int)
        return probe.when()

    def _time_probe(self) -> Any:
        def call_at(when: float, callback: Callable[..., object], **_: object) -> asyncio.TimerHandle:
            return asyncio.TimerHandle(when, callback, (), self.loop)

        return SimpleNamespace(time=self.loop.time, call_at=call_at)

    def _replace(self, owner: object, name: str, value: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name)))
        setattr(owner, name, value)

    def _call_at(
        self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        if self.loop.is_closed():
            raise RuntimeError("Event loop is closed")
        timer = asyncio.TimerHandle(when, callback, args, self.loop, context)
        self.scheduler.schedule(self, timer)
        return timer

    def _start_job(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:
        job = Job(func, self)
        if executor is None or type(executor).submit is ThreadPoolExecutor.submit:
            func = job.wrapped(is_own_pool=executor is None)
        with self.scheduler.lock:
            self.scheduler.workers.add_job(job)
        try:
            job.future = self._run_in_executor(executor, func, *args)
        except BaseException:
            with self.scheduler.lock:
                self.scheduler.workers.jobs.remove(job)
            raise
        return job.future

    def _select(self, timeout: float | None) -> Any:
        """Stands in for the selector's wait. With no timers in the loop, `timeout` is 0 or None."""
        scheduler, advance = self.scheduler, self.scheduler.advance
        if advance is not None and advance.loop is not self:
            advance = None
        if advance is not None:
            scheduler.check_progress(advance)
        if timeout is not None:
            return self.sockets.wait(timeout)
        self.sockets.before_sleep()
        try:
            with scheduler.lock:
                self.asleep = True
                self.asleep_since = real.monotonic()
                scheduler.step()
                if self.loop._ready:
                    return []
            if advance is not None:
                return self.sockets.wait(POLL_SECONDS if advance.polls else advance.watchdog.tick)
            return self._wait_while_time_stands()
        finally:
            with scheduler.lock:
                self.asleep = False

    def _wait_while_time_stands(self) -> Any:
        if self.on_stall is None:
            return self.sockets.wait(None)
        scheduler = self.scheduler
        watchdog, pause = Watchdog(scheduler.stall_timeout), _FIRST_LOOK_SECONDS
        while not (events := self.sockets.wait(min(pause, watchdog.tick))) and not self.loop._ready:
            pause = min(2 * pause, 1)
            self.sockets.before_sleep()
            if scheduler.is_stuck():
                self.on_stall(True)
                break
            if scheduler.advance or real_timeouts.get(self.loop) or not scheduler.timers():
                watchdog.reset()
            elif watchdog.expired():
                self.on_stall(False)
                break
        return events


def runs_elsewhere(loop: asyncio.AbstractEventLoop) -> bool:
    return loop.is_running() and asyncio._get_running_loop() is not loop


def leave_clock(own: AttachedLoop) -> None:
    """Take a loop off its clock, which may then move on without it."""
    scheduler = own.scheduler
    with scheduler.lock:
        scheduler.loops.remove(own)
        own.release()
        scheduler.step()
