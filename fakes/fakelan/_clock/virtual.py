"""The clock that a test drives."""

import asyncio
import inspect
import math
import sys
import threading
import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Self, TypeVar

from .._errors import UsageError
from .advance import POLL_SECONDS, Advance
from .attached_loop import AttachedLoop, attached, check_loop, leave_clock, running_attached, runs_elsewhere
from .clock import Clock
from .participant import Participant
from .process_time import ProcessTime, next_whole_second
from .scheduler import Scheduler
from .sleeper import Sleeper
from .stall import stalled_test
from .timeout import Watchdog
from .timer_queue import MICROS, micros_of
from .units import Duration, Moment, epoch_seconds, seconds, signed_seconds

T = TypeVar("T")


class TestClock(Clock):
    """A clock that stands still until the test moves it, with `advance`, `advance_to`, `run` or `time.sleep`.

    It drives every timer of the attached loops: `after` and `every`, `asyncio.sleep`, the timeouts of
    clients, and the delays of devices. A loop that uses the clock without `attach` stays on it.
    As the `clock` fixture, or in a `with` block, it is also the time of the process, unless `process_time`
    is false.
    """

    __test__ = False

    def __init__(
        self,
        start: Moment = "2026-01-01T00:00:00Z",
        *,
        stall_timeout: Duration = 10,
        process_time: bool = True,
    ) -> None:
        super().__init__()
        self._scheduler = Scheduler(self, next_whole_second())
        self._origin = self._scheduler.micros
        self._wall_offset = round(epoch_seconds(start, "start") * MICROS) - self._origin
        self._failure: BaseException | None = None  # of a callback, while time stood still
        self._fail: Callable[[str], NoReturn] | None = None  # fails the test with what no client catches
        self._wants_process_time = process_time
        self._process: ProcessTime | None = None
        self._entered = 0
        self._warned: set[object] = set()
        self._run_limit: float | None = None
        self._background: Advance | None = None  # moves time whenever no `advance` or `run` does
        self.stall_timeout = stall_timeout

    def __enter__(self) -> Self:
        if self._wants_process_time and not self._entered:
            self._process = ProcessTime(self)
        self._entered += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._entered -= 1
        if self._process is not None and not self._entered:
            process, self._process = self._process, None
            process.close()

    @staticmethod
    def current() -> "TestClock | None":
        """The test clock that the running loop is on."""
        loop = running_attached()
        return loop.scheduler.clock if loop else None

    @property
    def stall_timeout(self) -> float:
        """The real seconds without progress after which a wait fails with `WaitTimeout`."""
        return self._scheduler.stall_timeout

    @stall_timeout.setter
    def stall_timeout(self, value: Duration) -> None:
        limit = seconds(value, "stall_timeout")
        if limit == 0:
            raise UsageError(f"stall_timeout must be positive, got {value!r}")
        self._scheduler.stall_timeout = limit

    @property
    def run_limit(self) -> float | None:
        """The seconds on the clock that one `run`, or the blocking waits between two advances, may take.

        Without it, they may take `stall_timeout` seconds of real time.
        """
        return self._run_limit

    @run_limit.setter
    def run_limit(self, value: Duration | None) -> None:
        self._run_limit = None if value is None else seconds(value, "run_limit")

    @property
    def elapsed(self) -> float:
        """The seconds that have passed on the clock. A `jump` does not count."""
        return (self._scheduler.micros - self._origin) / MICROS

    def now(self) -> float:
        return self._wall_micros() / MICROS

    def monotonic(self) -> float:
        return self._scheduler.seconds

    def advance(self, duration: Duration) -> Any:
        """Move time forward, firing each timer at its due time and letting its loopback I/O settle.

        In async code, await the result. Where no loop is running, the call blocks until it is done.
        An error in a callback of `after` or `every` is raised here, and time stays at that timer.
        """
        micros = round(seconds(duration, "duration") * MICROS)
        return self._advance(lambda: micros)

    def advance_to(self, moment: Moment) -> Any:
        """Like `advance`, until `now()` is `moment`. For a moment in the past, time stays where it is."""
        micros = round(epoch_seconds(moment, "moment") * MICROS)
        return self._advance(lambda: max(0, micros - self._wall_micros()))

    def jump(self, duration: Duration) -> None:
        """Step the wall clock either way, as NTP does. Nothing fires; timers keep their remaining delay."""
        micros = round(signed_seconds(duration, "duration") * MICROS)
        with self._scheduler.lock:
            self._wall_offset += micros
            if self._process is not None:
                self._process.wall.shift_frozen(micros)
            self._scheduler.tell_participants()

    async def run(self, awaitable: Awaitable[T]) -> T:
        """Await `awaitable`, moving time as far as it needs and no further."""
        if not inspect.isawaitable(awaitable):
            raise UsageError(f"clock.run takes an awaitable, such as client.get(), got {awaitable!r}")
        task = asyncio.ensure_future(awaitable, loop=self._running_loop())
        try:
            await self._advance_on_loop(task)
        except BaseException:
            if task is not awaitable:
                task.cancel()
            raise
        return task.result()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Keep time still for a `with` block, around work that the clock can't see.

        Any thread may hold. Meanwhile its `time.sleep` is real.
        """
        caller = sys._getframe(2)  # past contextlib
        release = self._scheduler.hold(f"clock.hold() at {caller.f_code.co_filename}:{caller.f_lineno}")
        try:
            yield
        finally:
            release()

    def attach(self, loop: asyncio.AbstractEventLoop) -> Callable[[], None]:
        """Put `loop` on this clock until every attachment is undone. Its timers keep their remaining delay.

        Call it on the loop's own thread, or before the loop runs.
        """
        own = self._attached(loop)
        own.attachments += 1
        undone = False

        def undo() -> None:
            nonlocal undone
            if runs_elsewhere(loop):
                loop.call_soon_threadsafe(undo)
            elif not undone:
                undone = True
                own.attachments -= 1
                if not own.attachments:
                    leave_clock(own)

        return undo

    def _join(self, participant: Participant) -> Callable[[], None]:
        """Have `participant` follow the clock until the returned call."""
        scheduler = self._scheduler

        def leave() -> None:
            with scheduler.lock:
                if participant in scheduler.participants:
                    scheduler.participants.remove(participant)

        with scheduler.lock:
            scheduler.participants.append(participant)
            participant.moved(self.monotonic(), self.now())
        return leave

    def _wall_micros(self) -> int:
        process = self._process
        frozen = None if process is None else process.wall.frozen_micros()
        return self._scheduler.micros + self._wall_offset if frozen is None else frozen

    def _skip_to(self, monotonic: int) -> None:
        """Catch up with the process's monotonic time, which has gone on since the clock was made."""
        if (behind := math.ceil(monotonic - self.monotonic())) > 0:
            self._scheduler.skip(behind)
            self._origin += behind * MICROS
            self._wall_offset -= behind * MICROS

    def _attached(self, loop: asyncio.AbstractEventLoop) -> AttachedLoop:
        """`loop` on this clock, put there if it is not."""
        scheduler, own = self._scheduler, attached(loop)
        if own is not None and own.scheduler is scheduler:
            own.loop.time = scheduler.monotonic  # Home Assistant's fixtures put their own in its place
            return own
        check_loop(loop)
        if runs_elsewhere(loop):
            raise UsageError("attach a running loop from its own thread")
        if own is not None:
            if own.attachments or own.scheduler.advance:
                raise UsageError("this loop is already on another TestClock: use one clock for a test")
            leave_clock(own)
        with scheduler.lock:
            own = AttachedLoop(scheduler, loop)
            scheduler.loops.append(own)
        if loop.is_running() and threading.current_thread() is threading.main_thread():
            own.on_stall = self._raise_stall
        return own

    def _raise_stall(self, is_certain: bool) -> None:
        raise stalled_test(self._scheduler, is_certain)

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        _refuse_trio()
        loop = super()._running_loop()
        self._attached(loop)
        return loop

    def _callback_failed(self, loop: asyncio.AbstractEventLoop, error: BaseException) -> None:
        with self._scheduler.lock:
            if (advance := self._scheduler.advance) is not None:
                self._scheduler.end(advance, error)
                return
        if self._failure is None and loop.get_exception_handler() is None:
            self._failure = error  # asyncio would only log it, and the test would pass
        super()._callback_failed(loop, error)

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _advance(self, micros: Callable[[], int]) -> Awaitable[None] | None:
        if asyncio._get_running_loop() is not None:
            return self._advance_on_loop(micros)
        _refuse_trio()
        over = Sleeper()
        advance = self._plan(micros, over.fire)
        with self._blocking(advance):
            while not over.wait(POLL_SECONDS):
                self._scheduler.check_progress(advance)
                self._scheduler.step()
        self._finish(advance)
        return None

    async def _advance_on_loop(self, goal: Callable[[], int] | asyncio.Future[Any]) -> None:
        loop, scheduler = asyncio.get_running_loop(), self._scheduler
        over = asyncio.Event()
        # An attached loop stays on the clock until the advance ends, even if its owner lets go meanwhile.
        detach = self.attach(loop) if self._attached(loop).attachments else None
        try:
            with scheduler.lock:
                advance = scheduler.advance = self._plan(goal, lambda: loop.call_soon_threadsafe(over.set))
                advance.loop = self._attached(loop)
            try:
                await over.wait()
            finally:
                with scheduler.lock:
                    scheduler.end(advance)
                    scheduler.advance = scheduler.advance or self._background
        finally:
            if detach is not None:
                detach()
        self._finish(advance)

    def _plan(self, goal: Callable[[], int] | asyncio.Future[Any], notify: Callable[[], object]) -> Advance:
        """An advance by so many microseconds, or until a future is done."""
        self._raise_failure()
        if self._scheduler.advance not in (None, self._background):
            raise UsageError("the clock is already moving: advance and run can't overlap or nest")
        if self._process is not None:
            self._process.waits.forget_waits()
        advance = Advance("clock.advance", Watchdog(self.stall_timeout), notify, began=self._scheduler.micros)
        if not asyncio.isfuture(goal):
            advance.until = advance.began + goal()
            return advance
        advance.name, advance.is_done, advance.must_finish = "clock.run", goal.done, True
        if self.run_limit is None:
            advance.budget = self._scheduler.budget()
        else:
            advance.until = advance.began + micros_of(self.run_limit)
        return advance

    @contextmanager
    def _blocking(self, advance: Advance) -> Iterator[None]:
        """Have `advance` under way while this thread blocks. One that is under way already goes on after it."""
        scheduler = self._scheduler
        with scheduler.lock:
            before = scheduler.advance, scheduler.workers.driver
            scheduler.advance, scheduler.workers.driver = advance, threading.get_ident()
        try:
            scheduler.step()
            yield
        finally:
            with scheduler.lock:
                scheduler.end(advance)
                scheduler.advance, scheduler.workers.driver = before

    def _finish(self, advance: Advance) -> None:
        __tracebackhide__ = True
        if self._scheduler.micros > advance.began:
            self._scheduler.workers.note_multiprocessing()
        for subject, text in list(self._scheduler.workers.unseen.items()):
            if subject not in self._warned:
                self._warned.add(subject)
                warnings.warn(text, RuntimeWarning, stacklevel=3)
        if advance.error is not None:
            raise advance.error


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
