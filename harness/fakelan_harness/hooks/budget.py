"""Runs one hook within its budget."""

import asyncio
import copy
from collections.abc import Awaitable, Callable
from typing import Any

import fakelan

from .._errors import PluginError
from ..plugin.owner import resolved

BUDGET = 10


class _Budget:
    """The time that a hook has left. It stands still inside `next`, or one slow hook would skip all above it."""

    def __init__(self, clock: fakelan.Clock, timeout: asyncio.Timeout) -> None:
        self._clock = clock
        self._timeout = timeout
        self._left: float = BUDGET
        self._pauses = 1  # calls of `next` may overlap; the first pause ends when the hook begins

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses and not self._timeout.expired():
            self._since = self._clock.monotonic()
            self._cancel = self._clock.after(self._left, lambda: self._timeout.reschedule(0))

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._cancel()
            self._left = max(0, self._left - (self._clock.monotonic() - self._since))


async def run_hook(
    hook: Callable[..., Any], event: object, descend: Callable[..., Awaitable[Any]], clock: fakelan.Clock
) -> Any:
    async def next(event: object, *, tier: str | None = None) -> Any:
        budget.pause()
        try:
            return copy.deepcopy(await asyncio.shield(descend(event, tier)))
        finally:
            budget.resume()

    try:
        async with asyncio.timeout(None) as timeout:
            budget = _Budget(clock, timeout)
            budget.resume()
            try:
                return await resolved(hook(event, next))
            finally:
                budget.pause()
    except TimeoutError:
        if timeout.expired():
            raise PluginError(f"it passed its budget of {BUDGET} s") from None
        raise
