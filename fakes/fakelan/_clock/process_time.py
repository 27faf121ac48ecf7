"""Makes a clock the time of the whole process, for every caller but the tools that run the test.

Monotonic time must not run backwards when the test ends. So its functions stay redirected for good, and
between tests they give the real time plus the lead that the clocks have gained.
"""

import math
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from .. import _system
from .._errors import UsageError
from . import real, stall
from .callers import THREADING, is_tool, keeps_real_time, outside, package_of
from .redirect import built_in, redirect
from .timeout import Watchdog
from .waits import Waits, countdown

if TYPE_CHECKING:
    from .virtual import TestClock

_FREEZEGUN = frozenset(("freezegun",))
_TIME_MACHINE = frozenset(("time_machine",))
# It is kept with the redirected functions, since they outlive this module when pytester unloads it.
_lead = getattr(getattr(built_in("monotonic"), "__self__", None), "lead", None) or SimpleNamespace(
    seconds=0.0
)
_active: "ProcessTime | None" = None


def next_whole_second() -> int:
    """Where a clock's monotonic time may start. aiohttp rounds its deadlines up to a whole second."""
    return math.ceil(real.monotonic() + float(_lead.seconds))


class ProcessTime:
    """The replacements that make `clock` the process's time, until `close`."""

    def __init__(self, clock: "TestClock") -> None:
        global _active
        from .wall import WallTime  # time-machine is slow to import

        if _active is not None:
            raise UsageError("another TestClock is the process's time already: use one clock for a test")
        for name, handler in _HANDLERS.items():
            redirect(name, handler, lead=_lead)
        self._clock, self.scheduler = clock, clock._scheduler
        self._readers: dict[tuple[CodeType, int], tuple[FrameType, Watchdog]] = {}
        self.counter_lead = max(0, math.ceil(real.perf_counter() - real.monotonic()))
        with ExitStack() as undo:
            self.waits = Waits(clock, undo)
            self.wall = WallTime(self._wall_ns)
            undo.callback(self.wall.close)
            # freezegun would count monotonic time from the epoch, far from the scale of the loops' timers.
            if hasattr(api := sys.modules.get("freezegun.api"), "_get_fake_monotonic_ns"):
                self.waits.replace(api, "_get_fake_monotonic", _HANDLERS["monotonic"])
                self.waits.replace(api, "_get_fake_monotonic_ns", _HANDLERS["monotonic_ns"])
            self._undo = undo.pop_all()
        clock._skip_to(next_whole_second())
        self.scheduler.on_move = self.wall.shift_frozen
        _active = self

    def close(self) -> None:
        with self.scheduler.lock:
            self.scheduler.on_move = None
            _leave()
        self._readers.clear()
        self._undo.close()

    def serves(self, frame: FrameType) -> bool:
        """Whether the calling thread gets the clock's time. Fails a loop that waits for that to change."""
        if threading.get_ident() != self.waits.test_thread:
            return not self.waits.is_tool_thread()
        limit = self.scheduler.stall_timeout
        if real.monotonic() - self.scheduler.moved_at < limit / 10:
            self._readers.clear()
            return True
        reader = self._readers.get(key := (frame.f_code, frame.f_lasti))
        if reader is None or reader[0] is not frame:
            self._readers[key] = frame, Watchdog(limit)
        elif reader[1].expired():
            del self._readers[key]
            self.waits.give_up(stall.watching_the_time(self.scheduler, frame))
        return True

    def _wall_ns(self) -> int:
        frame = outside(sys._getframe().f_back or sys._getframe(), _TIME_MACHINE)
        package = package_of(frame)
        if _active is not self or is_tool(package) or package in _FREEZEGUN or not self.serves(frame):
            return real.time_ns()
        return self._clock._wall_micros() * 1000


def _leave() -> None:
    global _active
    if _active is not None:
        now = _active.scheduler.seconds
        _lead.seconds = max(
            _lead.seconds, now - real.monotonic(), now + _active.counter_lead - real.perf_counter()
        )
        _active = None


def _reader(read_real: Callable[[], float], *, in_ns: bool) -> Callable[[], float]:
    is_counter = read_real is real.perf_counter

    def read() -> float:
        frame, active = sys._getframe().f_back or sys._getframe(), _active
        if (package := package_of(frame)) in _FREEZEGUN:
            package = package_of(frame := outside(frame, _FREEZEGUN))
        if package in THREADING:
            seconds = read_real() + countdown.skipped if active is None else active.waits.count_down()
        elif keeps_real_time(package):
            seconds = read_real()
        elif (
            active is None
            or frame.f_globals.get("__name__") == "asyncio.base_events"
            or not active.serves(frame)
        ):
            seconds = read_real() + _lead.seconds  # a loop that asks is not attached, so its timers are real
        else:
            seconds = active.scheduler.seconds + is_counter * active.counter_lead
        return round(seconds * 1e9) if in_ns else seconds

    return read


def _sleep(seconds: float) -> None:
    __tracebackhide__ = True
    frame, active = sys._getframe().f_back, _active
    is_valid = isinstance(seconds, int | float) and 0 < seconds < math.inf
    if not (active and frame and is_valid and active.waits.sleep(seconds, frame)):
        real.sleep(seconds)


_HANDLERS: dict[str, Callable[..., Any]] = {
    "monotonic": _reader(real.monotonic, in_ns=False),
    "monotonic_ns": _reader(real.monotonic, in_ns=True),
    "perf_counter": _reader(real.perf_counter, in_ns=False),
    "perf_counter_ns": _reader(real.perf_counter, in_ns=True),
    "sleep": _sleep,
}


def _leave_in_child() -> None:
    """Nobody moves the clock in a forked child, so it goes on in real time."""
    if (active := _active) is not None:
        _leave()
        active.waits.is_open = False


_system.after_fork(_leave_in_child)
