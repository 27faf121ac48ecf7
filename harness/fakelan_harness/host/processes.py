"""Finds the child processes that a plugin started, with `subprocess` or asyncio, and left running."""

import asyncio
import functools
import subprocess
from contextlib import suppress
from typing import Any

import fakelan

from ..plugin.context import SCOPE

_started: dict[object, list["subprocess.Popen[Any]"]] = {}  # by scope, for the scopes that are open
_original = subprocess.Popen.__init__


@functools.wraps(_original)
def _recording(process: "subprocess.Popen[Any]", *args: Any, **kwargs: Any) -> None:
    _original(process, *args, **kwargs)
    if (processes := _started.get(SCOPE.get())) is not None:
        processes[:] = [*(each for each in processes if each.returncode is None), process]


def watch(scope: object) -> None:
    """Record the processes that start in `scope`, until `forget`."""
    _started[scope] = []
    if subprocess.Popen.__init__ is _original:
        subprocess.Popen.__init__ = _recording  # type: ignore[assignment,method-assign]


def forget(scope: object) -> None:
    del _started[scope]
    if not _started and subprocess.Popen.__init__ is _recording:
        subprocess.Popen.__init__ = _original  # type: ignore[method-assign]


async def kill_leftovers(scope: object, timeout: float) -> list[str]:
    """Kill and name the processes that still run after `timeout`. One that was told to end needs a moment."""
    running = [process for process in _started[scope] if process.poll() is None]
    if not running:
        return []
    ended = asyncio.gather(*(asyncio.to_thread(process.wait) for process in running))
    with suppress(TimeoutError):
        async with fakelan.real_timeout(timeout):
            await asyncio.shield(ended)
    left = [process for process in running if process.returncode is None]
    for process in left:
        process.kill()
    await ended
    return [f"a child process: {process.args!r:.200}, pid {process.pid}" for process in left]
