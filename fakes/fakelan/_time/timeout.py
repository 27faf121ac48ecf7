"""A timeout in real time, so that a frozen clock can't hang a test."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def real_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but counts real seconds whatever clock the loop is on."""
    loop = asyncio.get_running_loop()
    inside = True

    def expire() -> None:
        if inside:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = threading.Timer(seconds, loop.call_soon_threadsafe, [expire])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            inside = False
            timer.cancel()
            timer.join()
