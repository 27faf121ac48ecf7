"""Makes a built-in function, such as those of `time`, call one of ours, whatever name it is called by.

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
from typing import Any, cast

from .._errors import UsageError

# By METH_VARARGS, METH_NOARGS and METH_O.
_CALLS = {0x1: "PyObject_CallObject", 0x4: "PyObject_CallObject", 0x8: "PyObject_CallOneArg"}
_NEW_FUNCTION = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class _MethodDef(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = [
        ("name", ctypes.c_void_p),
        ("call", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_void_p),
    ]


class Redirection:
    """A way from one built-in function to a handler, which can be turned on and off.

    `original` does what the function did before. Raises `TypeError` for a function that can't be redirected.
    """

    def __init__(self, function: Any, handler: Callable[..., Any], **attributes: object) -> None:
        if not isinstance(function, BuiltinFunctionType):
            raise TypeError(f"{function!r} is not built in")
        self._function = function
        # m_ml and m_self
        self._fields = cast(Any, ctypes.c_void_p * 2).from_address(id(function) + object.__basicsize__)
        self._before = self._fields[:]
        if (
            self._before[1] != id(function.__self__)
            or _MethodDef.from_address(self._before[0]).flags not in _CALLS
        ):
            raise TypeError(f"{function!r} is built in an unknown way")
        self.original: Callable[..., Any] = _NEW_FUNCTION(*self._before, None)
        definition = _MethodDef.from_buffer_copy(_MethodDef.from_address(self._before[0]))
        definition.call = ctypes.cast(ctypes.pythonapi[_CALLS[definition.flags]], ctypes.c_void_p)
        # A module, so that the function is still printed and pickled under its name.
        module = type("module", (ModuleType,), {"__call__": staticmethod(handler), **attributes})
        target = module(function.__module__)
        for kept in definition, target:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
        self._ours = [ctypes.addressof(definition), id(target)]

    def on(self) -> None:
        self._fields[:] = self._ours

    def off(self) -> None:
        self._fields[:] = self._before


def built_in(name: str) -> Any:
    """The function that the `time` module began with, also while freezegun has put its own there."""
    return getattr(sys.modules.get("freezegun.api"), f"real_{name}", None) or getattr(time, name)


def redirect(name: str, handler: Callable[..., Any], **attributes: object) -> None:
    """From now on `time.<name>` calls `handler`, and its `__self__` has `attributes`. A mock is left alone."""
    function = built_in(name)
    if not isinstance(function, BuiltinFunctionType) or type(function.__self__).__call__ is handler:
        return
    try:
        Redirection(function, handler, **attributes).on()
    except TypeError:
        raise UsageError(
            f"the test clock can't replace time.{name} on this Python ({platform.python_version()}): "
            "upgrade fakelan, or use TestClock(process_time=False)"
        ) from None
