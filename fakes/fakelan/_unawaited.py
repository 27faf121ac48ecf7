"""Fails a test that drops one of our coroutines without awaiting it. Python itself would only warn."""

import os
import sys
import warnings
from collections.abc import Generator
from types import CoroutineType
from typing import Any

import pytest

_PACKAGE = os.path.dirname(__file__)
_OURS = (f"{_PACKAGE}{os.sep}", f"{os.sep}fakelan_harness{os.sep}")
_LIBRARIES = (os.path.dirname(os.__file__), "site-packages", *_OURS)


def _describe(coroutine: "CoroutineType[Any, Any, Any]") -> str:
    """A result that is not kept is dropped at the very line that made it."""
    frame = sys._getframe(2)
    file = frame.f_code.co_filename
    if any(part in file for part in _LIBRARIES):
        return f"{coroutine.__qualname__}() was never awaited, so it did nothing"
    place = f"{file.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"
    return f"the call at {place} was never awaited, so it did nothing"


def _watch() -> Generator[None, object, object]:
    __tracebackhide__ = True
    forgotten = []
    # The interpreter calls this by name. Unlike the warning that it gives, no filter can switch it off.
    warn = warnings._warn_unawaited_coroutine  # type: ignore[attr-defined]

    def dropped(coroutine: "CoroutineType[Any, Any, Any]") -> None:
        if any(part in coroutine.cr_code.co_filename for part in _OURS):
            forgotten.append(_describe(coroutine))
        else:
            warn(coroutine)

    warnings._warn_unawaited_coroutine = dropped  # type: ignore[attr-defined]
    try:
        result = yield
    except BaseException as error:
        for line in forgotten:
            error.add_note(line)
        raise
    finally:
        warnings._warn_unawaited_coroutine = warn  # type: ignore[attr-defined]
    if forgotten:
        pytest.fail("\n".join(dict.fromkeys(forgotten)), pytrace=False)
    return result


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = pytest.hookimpl(wrapper=True)(_watch)
