"""The clock that a test drives."""

import asyncio
import inspect
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

from .._errors import UsageError, WaitTimeout
from .clock import Clock, Timer
from .lane import Lane, check_loop, lane_of, timer_call
from .stall import stalled_test
from .timeline import MICROS, Drive, Timeline
from .timeout import Watchdog
from .units import Duration, Moment, epoch_seconds, seconds, signed_seconds

T = TypeVar("T")


class TestClock(Clock):
    """Time that moves only inside `advance`, `advance_to` and `run`.

    It drives every timer of the attached loops: `after` and `every`, `asyncio.sleep`, the timeouts of
    clients, and the delays of devices. A loop that uses the clock without `attach` stays on it.
    """

    __test__ = False

    def __init__(self, start: Moment = 0, *, stall_timeout: Duration = 10) -> None:
        super().__init__()
        self._timeline = Timeline(self)
        self._wall_offset = round(epoch_seconds(start, "start") * MICROS) - self._timeline.micros
        self._failure: BaseException | None = None  # of a callback, while time stood still
        self.stall_timeout = stall_timeout

    @staticmethod
    def current() -> "TestClock | None":
        """The test clock that the running loop is on."""
        loop = asyncio._get_running_loop()
        lane = lane_of(loop) if loop else None
        return lane.timeline.clock if lane else None

    @property
    def stall_timeout(self) -> float:
        """The real seconds without progress after which a wait fails with `WaitTimeout`."""
        return self._timeline.stall_timeout

    @stall_timeout.setter
    def stall_timeout(self, value: Duration) -> None:
        limit = seconds(value, "stall_timeout")
        if limit == 0:
            raise UsageError(f"stall_timeout must be positive, got {value!r}")
        self._timeline.stall_timeout = limit

    def now(self) -> float:
        return (self._timeline.micros + self._wall_offset) / MICROS

    def monotonic(self) -> float:
        return self._timeline.monotonic()

    def advance(self, duration: Duration) -> Any:
        """Move time forward, firing each timer at its due time and letting its loopback I/O settle.

        In async code, await the result. Where no loop is running, the call blocks until it is done.
        An error in a callback of `after` or `every` is raised here, and time stays at that timer.
        """
        micros = round(seconds(duration, "duration") * MICROS)
        return self._advance(lambda: self._timeline.micros + micros)

    def advance_to(self, moment: Moment) -> Any:
        """Like `advance`, until `now()` is `moment`. For a moment in the past, time stays where it is."""
        micros = round(epoch_seconds(moment, "moment") * MICROS)
        return self._advance(lambda: max(self._timeline.micros, micros - self._wall_offset))

    def jump(self, duration: Duration) -> None:
        """Step the wall clock either way, as NTP does. Nothing fires; timers keep their remaining delay."""
        self._wall_offset += round(signed_seconds(duration, "duration") * MICROS)

    async def run(self, awaitable: Awaitable[T]) -> T:
        """Await `awaitable`, moving time as far as it needs and no further."""
        if not inspect.isawaitable(awaitable):
            raise UsageError(f"clock.run takes an awaitable, such as client.get(), got {awaitable!r}")
        task = asyncio.ensure_future(awaitable, loop=self._running_loop())
        try:
            await self._drive(lambda: task)
        except BaseException:
            if task is not awaitable:
                task.cancel()
            raise
        return task.result()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep time still for a `with` block, around work that the clock can't see. Any thread may hold."""
        caller = sys._getframe(2)  # past contextlib
        release = self._timeline.hold(f"clock.hold() at {caller.f_code.co_filename}:{caller.f_lineno}")
        try:
            yield
        finally:
            release()

    def attach(self, loop: asyncio.AbstractEventLoop) -> Callable[[], None]:
        """Put `loop` on this clock until every attachment is undone. Its timers keep their remaining delay.

        Call it on the loop's own thread, or before the loop runs.
        """
        lane = self._lane(loop)
        lane.attachments += 1
        undone = False

        def undo() -> None:
            nonlocal undone
            if _runs_elsewhere(loop):
                loop.call_soon_threadsafe(undo)
            elif not undone:
                undone = True
                lane.attachments -= 1
                if not lane.attachments:
                    _release(lane)

        return undo

    def _lane(self, loop: asyncio.AbstractEventLoop) -> Lane:
        """The lane of `loop` on this clock, made if there is none."""
        timeline, lane = self._timeline, lane_of(loop)
        if lane is not None and lane.timeline is timeline:
            lane.loop.time = timeline.monotonic  # Home Assistant's fixtures put their own in its place
            return lane
        check_loop(loop)
        if _runs_elsewhere(loop):
            raise UsageError("attach a running loop from its own thread")
        if lane is not None:
            if lane.attachments or lane.timeline.drive:
                raise UsageError("this loop is already on another TestClock: use one clock for a test")
            _release(lane)
        with timeline.lock:
            lane = Lane(timeline, loop)
            timeline.lanes.append(lane)
        if loop.is_running() and threading.current_thread() is threading.main_thread():
            lane.on_stall = self._raise_stall
        return lane

    def _raise_stall(self) -> None:
        raise stalled_test(self._timeline)

    @asynccontextmanager
    async def _watching(self) -> AsyncIterator[None]:
        """Raise a stall inside the block, instead of out of the loop, so that the task unwinds."""
        __tracebackhide__ = True
        lane = self._lane(asyncio.get_running_loop())
        stall: WaitTimeout | None = None

        def interrupt() -> None:
            nonlocal stall
            if stall is not None:  # it stalled again while unwinding
                raise stall
            stall = stalled_test(self._timeline)
            timeout.reschedule(self.monotonic())

        previous, lane.on_stall = lane.on_stall, interrupt
        try:
            async with asyncio.timeout(None) as timeout:
                yield
        except TimeoutError as error:
            if stall is None:
                raise
            raise stall from error.__cause__
        finally:
            lane.on_stall = previous
        self._raise_failure()

    def _end_test(self, detach: Callable[[], None]) -> None:
        """Undo a test's attachments, and restore the loops that came onto the clock by using it."""
        timers = self._timeline.timers()
        detach()
        for lane in list(self._timeline.lanes):
            if not lane.attachments and not _runs_elsewhere(lane.loop):
                _release(lane)
        # An `every` would go on in real time, and start work while the test's fixtures close.
        for timer, lane in timers:
            callback, _ = timer_call(timer)
            if isinstance(callback, Timer) and callback.repeats and lane not in self._timeline.lanes:
                timer.cancel()

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        _refuse_trio()
        loop = super()._running_loop()
        self._lane(loop)
        return loop

    def _callback_failed(self, loop: asyncio.AbstractEventLoop, error: BaseException) -> None:
        with self._timeline.lock:
            if (drive := self._timeline.drive) is not None:
                self._timeline.end(drive, error)
                return
        if self._failure is None and loop.get_exception_handler() is None:
            self._failure = error  # asyncio would only log it, and the test would pass
        super()._callback_failed(loop, error)

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _advance(self, goal: Callable[[], int]) -> Awaitable[None] | None:
        if asyncio._get_running_loop() is not None:
            return self._drive(goal)
        _refuse_trio()
        over = threading.Event()
        drive = self._begin(goal, None, over.set)
        try:
            while not over.wait(drive.watchdog.tick):
                if drive.watchdog.expired():
                    self._timeline.stall(drive)
                self._timeline.poke()  # a loop may have stopped without falling asleep
        finally:
            self._timeline.end(drive)
        if drive.error is not None:
            raise drive.error
        return None

    async def _drive(self, goal: Callable[[], int | asyncio.Future[Any]]) -> None:
        loop = asyncio.get_running_loop()
        over = asyncio.Event()
        # An attached loop stays on the clock until the drive ends, even if its owner lets go meanwhile.
        detach = self.attach(loop) if self._lane(loop).attachments else None
        try:
            drive = self._begin(goal, self._lane(loop), lambda: loop.call_soon_threadsafe(over.set))
            try:
                await over.wait()
            finally:
                self._timeline.end(drive)
        finally:
            if detach is not None:
                detach()
        if drive.error is not None:
            raise drive.error

    def _begin(
        self, goal: Callable[[], int | asyncio.Future[Any]], lane: Lane | None, notify: Callable[[], object]
    ) -> Drive:
        timeline = self._timeline
        self._raise_failure()
        with timeline.lock:
            if timeline.drive is not None:
                raise UsageError("the clock is already moving: advance and run can't overlap or nest")
            drive = timeline.drive = Drive(goal(), lane, Watchdog(self.stall_timeout), notify)
            timeline.poke()
        return drive


def _refuse_trio() -> None:
    trio = sys.modules.get("trio")
    if trio is None or asyncio._get_running_loop() is not None:
        return
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return
    raise UsageError(
        "the test clock can't drive trio: run this test on asyncio "
        '(with anyio, define an anyio_backend fixture that returns "asyncio")'
    )


def _runs_elsewhere(loop: asyncio.AbstractEventLoop) -> bool:
    return loop.is_running() and asyncio._get_running_loop() is not loop


def _release(lane: Lane) -> None:
    timeline = lane.timeline
    with timeline.lock:
        timeline.lanes.remove(lane)
        lane.release()
        timeline.poke()
