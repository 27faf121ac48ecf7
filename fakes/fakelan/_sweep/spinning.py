"""Stops a client that loops without waiting, such as one that keeps reading a closed connection.

Only a signal can. Its timer counts processor time, so a busy machine makes no difference.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FrameType

from .._system.processes import processor_ticks
from .findings import Stopped, Verdict
from .places import Line, frames_of

SPINS = "busy loop"
_TICK_SECONDS = 0.01


def stopping_spins(
    verdict: Verdict, now: Callable[[], float], seconds: float, relent: Callable[[], None]
) -> AbstractContextManager[None]:
    """Raise `Stopped` in the client once it has used `seconds` of processor time while `now` stood still."""
    used, then = 0.0, now()
    early: set[FrameType] = set()

    def tick(number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        nonlocal used, then
        used += _TICK_SECONDS
        if now() != then:
            used, then = 0, now()
            early.clear()
        elif seconds / 2 < used < seconds * 0.8:
            early.update(frames_of(frame))
        elif used > seconds:
            # The loop is in the innermost call that has lasted all along. Its line differs from tick to tick.
            lasting = [
                Line.of(each, each.f_code.co_firstlineno) for each in frames_of(frame) if each in early
            ]
            if verdict.places.in_client(lasting):
                used = 0
                verdict.add(SPINS, "the client loops without ever waiting", lasting)
                relent()
                raise Stopped

    return processor_ticks(_TICK_SECONDS, tick)
