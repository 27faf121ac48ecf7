"""The report of a stall: why time could not move, and what was pending."""

import asyncio
import functools
import os
from typing import TYPE_CHECKING, Any

from .._errors import WaitTimeout
from .clock import Timer
from .lane import awaited_by, timer_call

if TYPE_CHECKING:
    from .timeline import Drive, Timeline

LISTED = 8
_ASYNCIO = os.path.dirname(asyncio.__file__)
_LONGER = "If it only needs longer, raise clock.stall_timeout."


def stalled_drive(timeline: "Timeline", drive: "Drive") -> WaitTimeout:
    if timeline.holds:
        cause = f"the clock is held, and time can't move until the hold ends. {_LONGER}"
    elif isinstance(drive.goal, int) or drive.goal.done():
        cause = f"a loop never went idle: a task spins or blocks, or traffic never stops. {_LONGER}"
    elif timeline.timers():
        cause = f"the awaitable did not wake, though other timers or tasks went on. {_LONGER}"
    else:
        cause = "the awaitable is not done, and no timer is left that could finish it."
    return _report(timeline, f"clock.{'advance' if isinstance(drive.goal, int) else 'run'}", cause)


def stalled_test(timeline: "Timeline") -> WaitTimeout:
    return _report(
        timeline,
        "the test",
        "it is waiting while the clock stands still. "
        f"Move time with `await clock.run(...)` or `await clock.advance(...)`. {_LONGER}",
    )


def stalled_read(timeline: "Timeline") -> WaitTimeout:
    return _report(
        timeline,
        "the test",
        "a blocking client is waiting while the clock stands still, so no delayed reply can reach it. "
        "Test it without the clock fixture, or use an async client inside `clock.run(...)`.",
    )


def _report(timeline: "Timeline", what: str, cause: str) -> WaitTimeout:
    with timeline.lock:
        tasks = [task for lane in timeline.lanes for task in asyncio.all_tasks(lane.loop)]
        sections = {
            "hold": [
                holder if isinstance(holder, str) else f"executor job {_name(holder)}"
                for holder in timeline.holds.values()
            ],
            "timer": [
                f"in {timer.when() - timeline.monotonic():g} s, {_purpose(timer, tasks)}"
                for timer, _ in timeline.timers()
            ],
            "task": sorted(_position(task) for task in tasks),
        }
    lines = [f"{what} stalled for {timeline.stall_timeout:g} s of real time: {cause}"]
    for label, entries in sections.items():
        lines += [f"  {label}: {entry}" for entry in entries[:LISTED]]
        if len(entries) > LISTED:
            lines.append(f"  and {len(entries) - LISTED} more {label}s")
    return WaitTimeout("\n".join(lines))


def _name(function: Any) -> str:
    if isinstance(function, Timer):
        return _name(function.callback)
    if isinstance(function, functools.partial):
        # asyncio.to_thread wraps its function as partial(context.run, function).
        wrapped = function.args and _name(function.func) == "Context.run"
        return _name(function.args[0] if wrapped else function.func)
    return getattr(function, "__qualname__", None) or repr(function)


def _purpose(timer: asyncio.TimerHandle, tasks: list[asyncio.Task[Any]]) -> str:
    callback, args = timer_call(timer)
    if args and isinstance(args[0], asyncio.Future):
        for task in tasks:
            if awaited_by(task) is args[0]:
                return f"wakes {_position(task)}"
    return f"calls {_name(callback)}"


def _position(task: asyncio.Task[Any]) -> str:
    """The innermost line outside asyncio and this package at which a task waits."""
    position = task.get_name()
    step: Any = task.get_coro()
    while (frame := getattr(step, "cr_frame", None)) is not None:
        code = frame.f_code
        if os.path.dirname(code.co_filename) not in (_ASYNCIO, os.path.dirname(__file__)):
            position = f"{code.co_qualname} at {code.co_filename}:{frame.f_lineno}"
        step = step.cr_await
    return position
