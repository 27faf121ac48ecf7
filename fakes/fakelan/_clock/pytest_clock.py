"""The `clock` fixture, and the hooks that put a test's loop on it.

pytest loads this module in every suite, so it imports the clock, and asyncio, only for a test that uses it.
The hooks wrap the test's own coroutines, which works alike under every async plugin.
"""

import functools
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import ExitStack
from types import MethodType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .virtual import TestClock


LAN_KEEPS_REAL_TIME = pytest.StashKey[bool]()  # the test's `lan` was made without a clock


@pytest.fixture
def clock(request: pytest.FixtureRequest) -> "TestClock":
    """A `fakelan.TestClock` that is the time of the process, the test's loop and the devices of `lan`."""
    from .._errors import UsageError
    from .virtual import TestClock

    if request.node.stash.get(LAN_KEEPS_REAL_TIME, False):
        raise UsageError("this test's `lan` exists already, in real time: ask for `clock` before it")
    return TestClock()


class _OnClock:
    """One test's use of its clock: the process's time and the test's loop are on it until the last line."""

    def __init__(self, clock: "TestClock") -> None:
        self.clock = clock
        self.attachments = ExitStack()
        clock._fail = pytest.fail  # it raises no Exception, so a client can't mistake it for a network error
        self.process_time = ExitStack()
        self.process_time.enter_context(clock)

    def close(self) -> None:
        from .in_test import end_test

        self.process_time.close()  # first, so that the loops go back to the time that they will then read
        end_test(self.clock, self.attachments.close)

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from .in_test import watching

        if isinstance(function, MethodType):
            return MethodType(self.wrap(function.__func__), function.__self__)

        async def on_clock(step: Callable[[], Awaitable[Any]]) -> Any:
            __tracebackhide__ = True
            self.attachments.callback(self.clock.attach(self.clock._running_loop()))
            async with watching(self.clock):
                return await step()

        @functools.wraps(function)
        async def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return await on_clock(functools.partial(function, *args, **kwargs))

        @functools.wraps(function)
        async def generate(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            steps = function(*args, **kwargs)
            yield await on_clock(steps.__anext__)
            async for value in steps:  # a fixture's teardown, which runs in real time
                yield value

        return generate if inspect.isasyncgenfunction(function) else call


_ON_CLOCK = pytest.StashKey[_OnClock]()


def _is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if "clock" not in request.fixturenames or fixturedef.scope != "function":
        return (yield)
    item = request.node
    # Whatever the order of the test's arguments, our clock comes first, so that no fixture reads another
    # time. A project's own fixture of that name keeps its place.
    definitions = item._fixtureinfo.name2fixturedefs.get("clock")
    if fixturedef.argname != "clock" and definitions and definitions[-1].func.__module__ == __name__:
        request.getfixturevalue("clock")
    with pytest.MonkeyPatch.context() as patch:
        if _is_async(fixturedef.func) and _ON_CLOCK in item.stash:
            patch.setattr(fixturedef, "func", item.stash[_ON_CLOCK].wrap(fixturedef.func))
        value = yield
    virtual = sys.modules.get(f"{__package__}.virtual")
    if fixturedef.argname == "clock" and virtual and isinstance(value, virtual.TestClock):
        on_clock = item.stash[_ON_CLOCK] = _OnClock(value)
        request.addfinalizer(functools.partial(_forget, item, on_clock))
    return value


def _forget(item: pytest.Item, on_clock: _OnClock) -> None:
    on_clock.close()
    if item.stash.get(_ON_CLOCK, None) is on_clock:
        del item.stash[_ON_CLOCK]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    on_clock = item.stash.get(_ON_CLOCK, None)
    if on_clock is None or not isinstance(item, pytest.Function):
        return (yield)
    from .blocked import watching_reads

    owner, name = (item.obj.hypothesis, "inner_test") if hasattr(item.obj, "hypothesis") else (item, "obj")
    with pytest.MonkeyPatch.context() as patch, watching_reads(on_clock.clock._scheduler, pytest.fail):
        if inspect.iscoroutinefunction(test := getattr(owner, name)):
            patch.setattr(owner, name, on_clock.wrap(test))
        try:
            return (yield)
        finally:
            on_clock.close()  # teardown runs in real time
