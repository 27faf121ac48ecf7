"""Ends a blocking read that waits for a reply which a frozen clock will never release."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from .stall import stalled_read
from .timeline import Timeline
from .timeout import Watchdog

# A function that has or uses one of these names reads a socket.
_READS = {"recv", "recv_into", "recvfrom", "_sslobj"}


@contextmanager
def watching_reads(timeline: Timeline, fail: Callable[[str], NoReturn]) -> Iterator[None]:
    """Call `fail` on the main thread if it sits in one socket read while timers are pending.

    Only a signal interrupts a read. SIGURG is ignored by default, so a late one does no harm. Where there is
    none, or the program handles it, or off the main thread, nothing is watched.
    """
    main = threading.main_thread()
    if (
        sys.platform == "win32"
        or threading.current_thread() is not main
        or signal.getsignal(signal.SIGURG) is not signal.SIG_DFL
    ):
        yield
        return
    ident, over, stuck = threading.get_ident(), threading.Event(), threading.Event()

    def watch() -> None:
        watchdog, last = Watchdog(timeline.stall_timeout), None
        while not over.wait(min(watchdog.tick, 0.1)):
            place = _reading(ident)
            if place is None or place != last or timeline.drive or not timeline.timers():
                watchdog, last = Watchdog(timeline.stall_timeout), place
            elif watchdog.expired():
                watchdog.reset()
                stuck.set()
                signal.pthread_kill(ident, signal.SIGURG)

    def interrupt(number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        if stuck.is_set() and not over.is_set():
            stuck.clear()
            fail(str(stalled_read(timeline)))

    watcher = threading.Thread(target=watch, name="fakelan-stall", daemon=True)
    signal.signal(signal.SIGURG, interrupt)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        signal.signal(signal.SIGURG, signal.SIG_DFL)


def _reading(thread: int) -> tuple[FrameType, int] | None:
    """Where a thread is, if that is in a function that reads a socket."""
    frame = sys._current_frames().pop(thread)
    names = frame.f_code.co_name, *frame.f_code.co_names
    return None if _READS.isdisjoint(names) else (frame, frame.f_lasti)
