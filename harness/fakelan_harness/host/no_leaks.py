"""The host's check for leaks, for a block of any async test."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

from .._errors import raise_problems, stop_after, unhandled
from ..plugin.context import SCOPE
from .channel import timeout_seconds
from .lifecycle import chosen_clock
from .scope import Scope


@asynccontextmanager
async def no_leaks(timeout: float | timedelta = 2) -> AsyncIterator[None]:
    """A block that must end every task, timer, connection and child process that it starts.

    What it leaves is ended, and raised as `PluginFailure`, as is a background error that nothing caught.
    `timeout` is the real time that things which are already ending may take.
    """
    limit = timeout_seconds(timeout)
    problems: list[str] = []
    scope = Scope(chosen_clock(None), lambda error: problems.append(unhandled(error)))

    async def check() -> None:
        left = await scope.close(limit)  # which may add to `problems`
        raise_problems(problems + left)

    async with AsyncExitStack() as stack:
        stack.push_async_exit(lambda kind, error, traceback: stop_after(check(), error))
        stack.callback(SCOPE.reset, SCOPE.set(scope))
        yield
