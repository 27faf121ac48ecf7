"""What a clock does around one test: it reports a stall inside the test, and lets go of its loops after."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from .._errors import WaitTimeout
from .attached_loop import AttachedLoop, leave_clock, runs_elsewhere, timer_call
from .clock import Timer
from .stall import stalled_test
from .virtual import TestClock


@asynccontextmanager
async def watching(clock: TestClock) -> AsyncIterator[None]:
    """Raise a stall inside the block, instead of out of the loop, so that the task unwinds."""
    __tracebackhide__ = True
    own = clock._attached(asyncio.get_running_loop())
    stall: WaitTimeout | None = None

    def interrupt(is_certain: bool) -> None:
        nonlocal stall
        if stall is not None:  # it stalled again while unwinding
            raise stall
        stall = stalled_test(clock._scheduler, is_certain)
        timeout.reschedule(clock.monotonic())

    previous, own.on_stall = own.on_stall, interrupt
    try:
        async with asyncio.timeout(None) as timeout:
            yield
    except TimeoutError as error:
        if stall is None:
            raise
        raise stall from error.__cause__
    finally:
        own.on_stall = previous
    clock._raise_failure()


def end_test(clock: TestClock, detach: Callable[[], None]) -> None:
    """Undo a test's attachments, and restore the loops that came onto the clock by using it."""
    loops, timers = clock._scheduler.loops, clock._scheduler.timers()
    detach()
    for own in list(loops):
        if not own.attachments and not runs_elsewhere(own.loop):
            leave_clock(own)
    # An `every` would go on in real time, and start work while the test's fixtures close.
    for timer, owner in timers:
        if isinstance(owner, AttachedLoop) and owner not in loops:
            callback, _ = timer_call(timer)
            if isinstance(callback, Timer) and callback.repeats:
                timer.cancel()
