"""One run of a test under the sweep's eyes: its trouble, its clock, and what it leaves."""

import asyncio
import functools
import gc
import inspect
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import MethodType
from typing import Any

from .._clock.virtual import TestClock
from .._intercept.patches import Call, Patches
from .._lan.lan import Lan
from .._lan.troublemaker import Troublemaker
from .findings import Stopped, Verdict
from .leftovers import Leftovers
from .spinning import stopping_spins
from .waits import Waits


class Run:
    """One run. `limit` is the seconds that it may wait on the clock, and `spin` those of the processor.

    `elapsed` and `traffic` are there once the test's body has ended.
    """

    def __init__(
        self, maker: Troublemaker, verdict: Verdict, limit: float | None, spin: float | None
    ) -> None:
        self.maker, self.verdict = maker, verdict
        self.elapsed = 0.0
        self.traffic = ""
        self.keeps_traffic = False
        self._limit, self._spin = limit, spin
        self._lan: Lan | None = None
        self._waits: Waits | None = None
        self._patches = Patches()
        self._open_fixtures = 0  # the async ones that have yet to be torn down
        self.leftovers = Leftovers(verdict, self._patches)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around all three phases. The collector rests, so that it has no say in what is left behind."""
        with ExitStack() as stack:
            stack.callback(self._patches.undo)
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            if self._spin is not None:
                stack.enter_context(stopping_spins(self.verdict, self._now, self._spin, self._switch_off))
            yield
            for name in ("last_type", "last_value", "last_traceback", "last_exc"):
                vars(sys).pop(name, None)  # pytest keeps an error there, with all that its frames hold
            self.leftovers.check_last()

    def take(self, fixture: object, on_teardown: Callable[[Callable[[], None]], None]) -> None:
        """Take in the value of one of the test's fixtures."""
        if isinstance(fixture, TestClock) and self._waits is None:
            self._waits = Waits(fixture, self.verdict, self._limit, lambda: self.maker.hits > 0, self._relent)
        elif isinstance(fixture, Lan) and self._lan is None:
            self._lan = fixture
            fixture._server.trouble_source = self.maker.source
            if self._waits:
                patches = Patches()  # over those of reach, and gone before them
                on_teardown(patches.undo)
                self._waits.patch_reads(patches)
                self._patches.wrap(asyncio.BaseEventLoop, "run_until_complete", self._run_until_complete)

    @property
    def has_clock(self) -> bool:
        return self._waits is not None

    def end_of_test(self) -> None:
        """The body has ended or will never run. Teardown meets no new trouble."""
        if self.maker.is_on and self.keeps_traffic and self._lan:
            self.traffic = self._lan.report()
        self._switch_off()
        if self._waits:
            self.elapsed = self._waits.clock.elapsed
            self._waits.end_reads()

    def _now(self) -> float:
        return self._waits.clock.elapsed if self._waits else 0

    def _switch_off(self) -> None:
        self.maker.is_on = False

    def _relent(self) -> None:
        assert self._lan
        if self.maker.is_on and self.keeps_traffic:
            self.traffic = self._lan.report()
        self._switch_off()
        for device in self._lan.devices.values():
            device.disconnect()

    def _run_until_complete(self, run: Call, loop: asyncio.AbstractEventLoop, work: Any) -> Any:
        """A loop that sync code runs, as with `asyncio.run`, is on the moving clock too."""
        __tracebackhide__ = True
        caller = sys._getframe(2)
        while caller.f_back and caller.f_globals.get("__name__", "").startswith("asyncio"):
            caller = caller.f_back
        is_plugins = caller.f_globals.get("__name__", "").startswith(("pytest", "anyio"))
        is_main = threading.current_thread() is threading.main_thread()
        if is_plugins or not is_main or not self.maker.is_on or asyncio._get_running_loop():
            return run(loop, work)
        return run(loop, self._step(lambda: work))

    async def _step(self, step: Callable[[], Awaitable[Any]]) -> Any:
        __tracebackhide__ = True
        return await (self._waits.run(step) if self._waits else step())

    async def _last_step(self, step: Callable[[], Awaitable[Any]]) -> Any:
        """The test's body, or a fixture's teardown. After the last of them the loop may close at any time."""
        __tracebackhide__ = True
        try:
            return await self._step(step)
        finally:
            self.end_of_test()
            if not self._open_fixtures and self._waits:
                await self._waits.run(self.leftovers.check_loop)

    @contextmanager
    def _as_outcome(self) -> Iterator[None]:
        """Judge the errors at which pytest or anyio would give up the fixtures, and raise `Stopped` instead."""
        __tracebackhide__ = True
        try:
            yield
        except (asyncio.CancelledError, SystemExit) as error:
            if (task := asyncio.current_task()) and task.cancelling():  # as by Ctrl-C
                raise
            self.verdict.ended(error)
            raise Stopped from None

    def wrap(self, function: Callable[..., Any], is_test: bool = False) -> Callable[..., Any]:
        """An async test or fixture, with each of its parts on the moving clock."""
        if isinstance(function, MethodType):
            return MethodType(self.wrap(function.__func__, is_test), function.__self__)

        @functools.wraps(function)
        async def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with self._as_outcome():
                return await (self._last_step if is_test else self._step)(lambda: function(*args, **kwargs))

        @functools.wraps(function)
        async def generate(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            __tracebackhide__ = True
            steps = function(*args, **kwargs)
            with self._as_outcome():
                value = await self._step(steps.__anext__)
            self._open_fixtures += 1
            yield value
            self._open_fixtures -= 1
            with self._as_outcome():
                await self._last_step(lambda: anext(steps, None))

        return generate if inspect.isasyncgenfunction(function) else call
