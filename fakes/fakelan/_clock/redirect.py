"""Makes a function of the `time` module call one of ours, whatever name it is called by.

Replacing `time.monotonic` would miss `from time import monotonic`, and default arguments such as the
`timer=time.monotonic` of cachetools. So the function object itself is changed, much as time-machine does for
the wall clock; no library does it for the monotonic one. A built-in function calls `ml_meth(m_self, argument)`.
With CPython's own "call this object" as `ml_meth`, and our function as `m_self`, that is a call of ours.
"""

import ctypes
import platform
import sys
import time
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
from typing import Any

from .._errors import UsageError

_CALLS = {0x4: "PyObject_CallObject", 0x8: "PyObject_CallOneArg"}  # by METH_NOARGS and METH_O


class _MethodDef(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = [
        ("name", ctypes.c_void_p),
        ("call", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_void_p),
    ]


def built_in(name: str) -> Any:
    """The function that the `time` module began with, also while freezegun has put its own there."""
    return getattr(sys.modules.get("freezegun.api"), f"real_{name}", None) or getattr(time, name)


def redirect(name: str, handler: Callable[..., Any], **attributes: object) -> None:
    """From now on `time.<name>` calls `handler`, and its `__self__` has `attributes`. A mock is left alone."""
    function = built_in(name)
    if not isinstance(function, BuiltinFunctionType) or type(function.__self__).__call__ is handler:
        return
    fields: Any = (ctypes.c_void_p * 2).from_address(id(function) + object.__basicsize__)  # m_ml and m_self
    if fields[1] != id(function.__self__) or _MethodDef.from_address(fields[0]).flags not in _CALLS:
        raise UsageError(
            f"the test clock can't replace time.{name} on this Python ({platform.python_version()}): "
            "upgrade fakelan, or use TestClock(process_time=False)"
        )
    definition = _MethodDef.from_buffer_copy(_MethodDef.from_address(fields[0]))
    definition.call = ctypes.cast(ctypes.pythonapi[_CALLS[definition.flags]], ctypes.c_void_p)
    # A module, so that the function is still printed and pickled as `time.<name>`.
    target = type("module", (ModuleType,), {"__call__": staticmethod(handler), **attributes})("time")
    for kept in definition, target:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
    fields[:] = [ctypes.addressof(definition), id(target)]
