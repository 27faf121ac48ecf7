"""One event loop on virtual time. Everything that touches asyncio's private names is here."""

import asyncio
import heapq
import platform
import selectors
from collections.abc import Callable, Iterator
from contextvars import Context
from typing import TYPE_CHECKING, Any

from .._errors import UsageError
from .quiet import Events, Sockets
from .timeout import Watchdog, real_timeouts

if TYPE_CHECKING:
    from .timeline import Timeline

LOOP_NEEDS = ("_selector", "_ready", "_scheduled", "_timer_cancelled_count", "_write_to_self", "__dict__")
TIMER_NEEDS = ("_when", "_scheduled", "_callback", "_args")


def check_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Refuse a loop that can't be put on virtual time."""
    kind = f"{type(loop).__module__}.{type(loop).__qualname__}"
    if not isinstance(loop, asyncio.selector_events.BaseSelectorEventLoop):
        raise UsageError(
            f"the test clock can't drive {kind}: run this test on asyncio.SelectorEventLoop "
            "(asyncio's default, except on Windows)"
        )
    if loop.is_closed():
        raise UsageError("the test clock can't drive a closed loop")
    missing = [f"{kind}.{name}" for name in LOOP_NEEDS if not hasattr(loop, name)]
    missing += [f"TimerHandle.{name}" for name in TIMER_NEEDS if not hasattr(asyncio.TimerHandle, name)]
    if missing:
        raise _unsupported(", ".join(missing))
    if type(loop._selector) is getattr(selectors, "PollSelector", None):  # type: ignore[attr-defined]
        raise UsageError(
            "the test clock can't share a PollSelector between threads: use the default selector"
        )


def _unsupported(need: str) -> UsageError:
    return UsageError(
        f"the test clock relies on {need}, which this Python ({platform.python_version()}) lacks: "
        "upgrade fakelan, or use a Python release that it lists"
    )


def lane_of(loop: asyncio.AbstractEventLoop) -> "Lane | None":
    return getattr(loop, "_fakelan_lane", None)


def timer_call(timer: Any) -> tuple[object, tuple[object, ...]]:
    """The callback of a timer, with its arguments."""
    return timer._callback, timer._args or ()


def awaited_by(task: object) -> object:
    """What a task is waiting for; it changes each time the task wakes."""
    return getattr(task, "_fut_waiter", None)


class _TimerView:
    """Stands in for a loop's timer heap: empty to the loop, but a search for leaked timers finds them."""

    def __init__(self, lane: "Lane") -> None:
        self._lane = lane

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[asyncio.TimerHandle]:
        return (timer for timer, lane in self._lane.timeline.timers() if lane is self._lane)

    def clear(self) -> None:
        """Called when the loop closes."""
        self._lane.timeline.take_timers(self._lane)


class Lane:
    """Hands a loop's timers to a timeline, and tells it when the loop has nothing to do.

    Create and `release` it on the loop's thread, or while the loop is not running.
    """

    def __init__(self, timeline: "Timeline", loop: Any) -> None:
        self.timeline = timeline
        self.loop = loop
        self.sockets = Sockets(self.loop._selector)
        self.asleep = False  # guarded by the timeline's lock
        self.attachments = 0
        # Set on a test's own loop, which must not wait for ever on a clock that nobody moves.
        self.on_stall: Callable[[], None] | None = None
        self._run_in_executor: Callable[..., asyncio.Future[Any]] = loop.run_in_executor
        self._replaced: list[tuple[object, str, object]] = []

        before = loop.time()
        self._replace(loop, "_fakelan_lane", self)
        self._replace(loop, "time", timeline.monotonic)
        self._replace(loop, "call_at", self._call_at)
        self._replace(loop, "run_in_executor", self._hold_for_executor)
        self._replace(self.sockets.selector, "select", self._select)
        # The loop's timers move over with their remaining delay.
        for timer in sorted(self.loop._scheduled):
            timer._scheduled = False
            timer._when = timeline.monotonic() + (timer._when - before)
            timeline.schedule(self, timer)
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
        shift = self.loop.time() - self.timeline.monotonic()
        timers: list[Any] = self.timeline.take_timers(self)
        for timer in [] if self.loop.is_closed() else timers:
            timer._when += shift
            timer._scheduled = True
            heapq.heappush(self.loop._scheduled, timer)

    def busy(self) -> bool:
        return not self.asleep or bool(self.loop._ready)

    def fire(self, timer: asyncio.TimerHandle) -> None:
        self.loop._ready.append(timer)

    def wake(self) -> None:
        self.loop._write_to_self()

    def _replace(self, owner: object, name: str, value: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name)))
        setattr(owner, name, value)

    def _call_at(
        self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        if self.loop.is_closed():
            raise RuntimeError("Event loop is closed")
        timer = asyncio.TimerHandle(when, callback, args, self.loop, context)
        self.timeline.schedule(self, timer)
        return timer

    def _hold_for_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:
        job = self._run_in_executor(executor, func, *args)
        release = self.timeline.hold(func)
        job.add_done_callback(lambda _: release())
        return job

    def _select(self, timeout: float | None) -> Events:
        """Stands in for the selector's wait. With no timers in the loop, `timeout` is 0 or None."""
        timeline = self.timeline
        drive = timeline.drive
        driving = drive is not None and drive.lane is self
        if drive is not None and driving and drive.watchdog.expired():
            timeline.stall(drive)
        if timeout is not None:
            return self.sockets.wait(timeout)
        try:
            if not timeline.fall_asleep(self):
                return []
            if drive is not None and driving:
                return self.sockets.wait(drive.watchdog.tick)
            return self._wait_undriven()
        finally:
            with timeline.lock:
                self.asleep = False

    def _wait_undriven(self) -> Events:
        if self.on_stall is None:
            return self.sockets.wait(None)
        watchdog = Watchdog(self.timeline.stall_timeout)
        while not (events := self.sockets.wait(watchdog.tick)):
            if self.timeline.drive or real_timeouts.get(self.loop) or not self.timeline.timers():
                watchdog.reset()
            elif watchdog.expired():
                self.on_stall()
                break
        return events
