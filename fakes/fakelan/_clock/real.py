"""The real time, which the test clock, freezegun and time-machine can't change.

fakelan's own waits, the order of the journal, file stamps and the validity of certificates use these.
"""

import sys
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec

# A second instance of the `time` module. Its functions are new objects, which nobody else knows to replace.
_SPEC = ModuleSpec("time", BuiltinImporter)  # type: ignore[arg-type]
_time = module_from_spec(_SPEC)
BuiltinImporter.exec_module(_time)

monotonic: Callable[[], float] = _time.monotonic
perf_counter: Callable[[], float] = _time.perf_counter
perf_counter_ns: Callable[[], int] = _time.perf_counter_ns
sleep: Callable[[float], None] = _time.sleep


def time_ns() -> int:
    """Nanoseconds since the epoch."""
    # time-machine changes the C function behind every instance of the module.
    hatch = getattr(sys.modules.get("time_machine"), "escape_hatch", None)
    return int((hatch.time if hatch and hatch.is_travelling() else _time).time_ns())


def time() -> float:
    """Seconds since the epoch."""
    return time_ns() / 1e9
