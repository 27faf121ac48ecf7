"""Stops the hosts of one test on their own loop, however the test ends and whichever plugin runs it."""

import asyncio
import functools
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from types import MethodType
from typing import Any

import fakelan

from ._errors import raise_problems, stop_after
from .hooks.chain import HookChain
from .host.api import PluginTestHost


class HostCleanup:
    """The hosts and chains that a test's fixtures made, which must stop when the test ends."""

    def __init__(self, clock: fakelan.Clock | None) -> None:
        self.clock = clock
        self.limit: float | None = None  # real seconds for the whole test
        self.hosts: list[PluginTestHost | HookChain] = []
        self._problems: list[str] = []
        self._guard: asyncio.Task[None] | None = None

    async def start_host(
        self, plugin: object, config: Mapping[str, Any] | None = None, **options: Any
    ) -> PluginTestHost:
        host = await PluginTestHost.start(plugin, config, **options)
        self.hosts.append(host)
        self.guard_loop()
        return host

    def guard_loop(self) -> None:
        """Start a task that stops every host if the loop closes first, as it may if the test's body never runs."""
        if not self._guard or self._guard.done():
            self._guard = asyncio.create_task(
                self._stop_when_cancelled(), name="stops the test's plugin hosts"
            )

    def around(self, test: Callable[..., Any]) -> Callable[..., Any]:
        """Make stopping a part of the async `test`, so that what it finds fails the test itself."""
        if isinstance(test, MethodType):
            return MethodType(self.around(test.__func__), test.__self__)

        @functools.wraps(test)
        async def run(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            async with AsyncExitStack() as stack:
                stack.push_async_exit(lambda kind, error, traceback: stop_after(self._finish(), error))
                if self.limit is None:
                    return await test(*args, **kwargs)
                return await _within(self.limit, test(*args, **kwargs))

        return run

    def close(self) -> None:
        """The fixture's teardown."""
        if self._guard and not self._guard.done() and not (loop := self._guard.get_loop()).is_closed():
            loop.run_until_complete(self._finish())
        raise_problems(self._problems)

    async def _stop_when_cancelled(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await self._stop_all()

    async def _finish(self) -> None:
        await self._stop_all()
        if self._guard:
            self._guard.cancel()
            await asyncio.wait([self._guard])
        problems, self._problems = self._problems, []
        raise_problems(problems)

    async def _stop_all(self) -> None:
        while self.hosts:
            host = self.hosts.pop()
            clock = host.clock
            try:
                # The test is over, so nobody else will move time for a plugin that waits as it stops.
                await (clock.run(host.stop()) if isinstance(clock, fakelan.TestClock) else host.stop())
            except Exception as error:
                self._problems.append("\n".join([str(error), *getattr(error, "__notes__", ())]))


class FixtureChain(HookChain):
    """The chain of the `hook_chain` fixture."""

    def __init__(self, cleanup: HostCleanup, **settings: Any) -> None:
        super().__init__(**settings, clock=cleanup.clock)
        self._cleanup = cleanup
        cleanup.limit = self.timeout
        cleanup.hosts.append(self)

    async def load(self, *args: Any, **kwargs: Any) -> PluginTestHost:
        self._cleanup.guard_loop()
        return await super().load(*args, **kwargs)


async def _within(limit: float, test: Any) -> Any:
    __tracebackhide__ = True
    try:
        async with fakelan.real_timeout(limit):
            try:
                return await test
            except TimeoutError as error:
                own = error  # the test's, which must not pass for the limit
    except TimeoutError as error:
        raise fakelan.WaitTimeout(
            f"the test passed its limit of {limit:g} s: ask for more with @pytest.mark.hook_chain(timeout=...)"
        ) from error.__cause__
    raise own
