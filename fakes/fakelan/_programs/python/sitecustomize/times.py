"""Makes `time` and `datetime` read the test clock."""

from __future__ import annotations

import ctypes
import datetime
import gc
import mmap
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

from .channel import wraps


def install(path: str) -> None:
    with open(path, "rb") as file:
        shared = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def monotonic() -> float:
        return float(struct.unpack_from("d", shared)[0])

    def now() -> float:
        return float(struct.unpack_from("d", shared, 8)[0])

    wraps(time, "time")(lambda real: now())
    wraps(time, "time_ns")(lambda real: round(now() * 1e6) * 1000)
    wraps(time, "monotonic", "perf_counter")(lambda real: monotonic())
    wraps(time, "monotonic_ns", "perf_counter_ns")(lambda real: round(monotonic() * 1e6) * 1000)
    wraps(time, "localtime", "gmtime", "ctime")(lambda real, when=None: real(now() if when is None else when))
    wraps(time, "strftime")(lambda real, format, when=None: real(format, when or time.localtime()))
    wraps(time, "asctime")(lambda real, when=None: real(when or time.localtime()))
    for module, name in (("threading", "_time"), ("subprocess", "_time"), ("queue", "time")):
        if module in sys.modules:  # it has copied the name already
            setattr(sys.modules[module], name, time.monotonic)

    utc = datetime.timezone.utc  # noqa: UP017
    _set(datetime.date, "today", lambda cls: cls.fromtimestamp(now()))
    _set(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _set(datetime.datetime, "utcnow", lambda cls: cls.fromtimestamp(now(), utc).replace(tzinfo=None))


def _set(cls: type, name: str, function: Callable[..., Any]) -> None:
    """Replace a class method of a built-in type. A subclass would break `type(x) is datetime` and C extensions."""
    gc.get_referents(vars(cls))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
