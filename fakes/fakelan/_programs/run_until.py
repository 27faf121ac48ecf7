"""Moves the test clock while a program is waited for, though several may be waited for at once."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from .._clock.timeout import real_timeout
from .._clock.virtual import TestClock

_moving = threading.Lock()  # each program waits on a thread of its own
_LOOK_SECONDS = 0.01


async def run_until(clock: TestClock, wait: Callable[[], Coroutine[Any, Any, None]], limit: float) -> None:
    """Like `clock.run(wait())`, but it can't stall within `limit`. While another call moves time, it only waits."""
    task = asyncio.create_task(wait())
    try:
        while clock._scheduler.advance is not None or not _moving.acquire(blocking=False):
            with suppress(TimeoutError):
                async with real_timeout(_LOOK_SECONDS):
                    return await asyncio.shield(task)
        before, clock.stall_timeout = clock.stall_timeout, max(clock.stall_timeout, limit + 1)
        try:
            await clock.run(task)
        finally:
            clock.stall_timeout = before
            _moving.release()
    finally:
        task.cancel()
