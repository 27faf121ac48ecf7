"""Ends a blocking read that waits for a reply which a frozen clock will never release."""

import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from .._system import INTERRUPT, interrupt_read
from .callers import THREADING, is_debugger, keeps_real_time, names_in, outside, package_of
from .scheduler import Scheduler
from .stall import stalled_read
from .timeout import Watchdog

# A function that has or uses one of these names reads a socket.
_READS = {"recv", "recv_into", "recvfrom", "_sslobj"}
_WAITS = {"get", "acquire", "select", "poll"}


@contextmanager
def watching_reads(scheduler: Scheduler, fail: Callable[[str], NoReturn]) -> Iterator[None]:
    """Call `fail` on the main thread if it sits in one blocking read while timers are pending.

    Only a signal interrupts a read. Where the program handles that one, or off the main thread,
    nothing is watched.
    """
    main = threading.main_thread()
    if threading.current_thread() is not main or signal.getsignal(INTERRUPT) is not signal.SIG_DFL:
        yield
        return
    ident, over, stuck = threading.get_ident(), threading.Event(), threading.Event()

    def watch() -> None:
        watchdog, last = Watchdog(scheduler.stall_timeout), None
        while not over.wait(min(watchdog.tick, 0.1)):
            place = _reading(ident)
            if place is None or place != last or scheduler.advance or not scheduler.timers():
                watchdog, last = Watchdog(scheduler.stall_timeout), place
            elif watchdog.expired():
                watchdog.reset()
                stuck.set()
                interrupt_read(_sockets_in(place[0]))

    def interrupt(number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        if stuck.is_set() and not over.is_set():
            stuck.clear()
            fail(str(stalled_read(scheduler)))

    watcher = threading.Thread(target=watch, name="fakelan-stall", daemon=True)
    signal.signal(INTERRUPT, interrupt)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        signal.signal(INTERRUPT, signal.SIG_DFL)


def _sockets_in(frame: FrameType) -> Iterator[int]:
    return (each.fileno() for each in dict(frame.f_locals).values() if isinstance(each, socket.SocketType))


def _reading(thread: int) -> tuple[FrameType, int] | None:
    """Where a thread is, if that is in a function that reads a socket, or a client's wait for one that does."""
    frame = sys._current_frames().pop(thread)
    place, names = (frame, frame.f_lasti), names_in(frame)
    if not _READS.isdisjoint(names):
        return place
    waiter = package_of(outside(frame, THREADING | {"selectors"}))
    if _WAITS.isdisjoint(names) or waiter == "asyncio" or keeps_real_time(waiter):
        return None
    is_debugged = any(is_debugger(package_of(each)) for each, _ in traceback.walk_stack(frame))
    return None if is_debugged else place
