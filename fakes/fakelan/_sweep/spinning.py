"""Stops a client that loops without waiting, such as one that keeps reading a closed connection.

Only a signal can. Its timer counts processor time, so a busy machine makes no difference.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from .findings import Stopped, Verdict
from .places import Line, frames_of

SPINS = "busy loop"
_TICK_SECONDS = 0.01


@contextmanager
def stopping_spins(
    verdict: Verdict, now: Callable[[], float], seconds: float, relent: Callable[[], None]
) -> Iterator[None]:
    """Raise `Stopped` in the client once it has used `seconds` of processor time while `now` stood still."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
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

    before = signal.signal(signal.SIGVTALRM, tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
