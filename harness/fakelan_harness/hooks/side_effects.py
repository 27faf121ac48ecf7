"""Notices a hook that changes a file or starts a process by itself, from Python's audit events.

This is a check and no sandbox: the call goes ahead, and native code is not seen.
"""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

Report = Callable[[str], None]

_REPORT: ContextVar[Report | None] = ContextVar("fakelan_side_effects", default=None)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_FILES = {
    "open",
    "os.chmod",
    "os.link",
    "os.mkdir",
    "os.remove",
    "os.rename",
    "os.rmdir",
    "os.symlink",
    "os.truncate",
}
_PROCESSES = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.startfile", "os.fork"}


@contextmanager
def reporting(report: Report | None) -> Iterator[None]:
    """Tell `report`, or nobody, of the side effects of this block and of the tasks that it starts."""
    _install()
    token = _REPORT.set(report)
    try:
        yield
    finally:
        _REPORT.reset(token)


@cache
def _install() -> None:
    sys.addaudithook(_audit)  # Python has no way to remove one


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if (event not in _FILES and event not in _PROCESSES) or not (report := _REPORT.get()):
        return
    if event == "open" and (isinstance(args[0], int) or args[0] == os.devnull or not args[2] & _WRITING):
        return
    # An import writes its bytecode cache.
    if any(
        frame.f_code.co_filename.startswith("<frozen importlib") for frame, _ in traceback.walk_stack(None)
    ):
        return
    what = "changed the file" if event in _FILES else "started the process"
    report(f"{what} {args[0] if args else 'fork'}")
