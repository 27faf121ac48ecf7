"""The report of a stall: why time could not move, or the wait did not end, and what was pending."""

import asyncio
import functools
import os
from types import FrameType
from typing import TYPE_CHECKING, Any

from .._errors import WaitTimeout
from .attached_loop import awaited_by, timer_call
from .callers import place_of
from .clock import Timer
from .sleeper import Sleeper
from .timer_queue import MICROS
from .workers import Child, Job, name_of

if TYPE_CHECKING:
    from .advance import Advance
    from .scheduler import Scheduler

LISTED = 8
_ASYNCIO = os.path.dirname(asyncio.__file__)
_LONGER = "If it only needs longer, raise clock.stall_timeout."
_MOVE = "Move time with `await clock.run(...)` or `await clock.advance(...)`."


def stalled(scheduler: "Scheduler", advance: "Advance") -> WaitTimeout:
    if scheduler.holds or any(isinstance(each, Job) for each in scheduler.workers.busy):
        cause = f"the clock is held, and time can't move until the hold ends. {_LONGER}"
    elif scheduler.workers.busy or any(each.busy() for each in scheduler.participants):
        cause = f"a thread or process never went idle. {_LONGER}"
    elif advance.must_finish and not scheduler.timers() and not (advance.loop and advance.loop.loop._ready):
        cause = "the awaitable is not done, and no timer is left that could finish it."
    else:
        cause = f"a loop never went idle: a task spins or blocks, or traffic never stops. {_LONGER}"
    return _report(scheduler, f"{_stalled(scheduler, advance.name)}: {cause}")


def stuck(scheduler: "Scheduler", name: str) -> WaitTimeout:
    return _report(scheduler, f"{name} would wait for ever: all is idle, and no timer is left.")


def endless(scheduler: "Scheduler", name: str, began: float) -> WaitTimeout:
    return _report(
        scheduler,
        f"{name} has not ended after {(scheduler.micros - began) / MICROS:.0f} s on the clock and "
        f"{scheduler.stall_timeout:g} s of real time: the client may be retrying or waiting for ever. "
        "If it only needs longer, set clock.run_limit to the seconds that it may take on the clock.",
    )


def over_limit(scheduler: "Scheduler", name: str) -> WaitTimeout:
    return _report(
        scheduler,
        f"{name} has not ended after {scheduler.clock.run_limit:g} s on the clock, which is clock.run_limit: "
        "the client may be retrying or waiting for ever.",
    )


def stalled_test(scheduler: "Scheduler", is_certain: bool) -> WaitTimeout:
    if not is_certain:
        start = _stalled(scheduler, "the test")
        return _report(scheduler, f"{start}: it is waiting while the clock stands still. {_MOVE} {_LONGER}")
    if not scheduler.timers():
        return stuck(scheduler, "the test")
    return _report(
        scheduler, f"the test would wait for ever: it is waiting while the clock stands still. {_MOVE}"
    )


def stalled_read(scheduler: "Scheduler") -> WaitTimeout:
    return _report(
        scheduler,
        f"{_stalled(scheduler, 'the test')}: "
        "a blocking client is waiting while the clock stands still, so no delayed reply can reach it. "
        "Test it without the clock fixture, or use an async client inside `clock.run(...)`.",
    )


def watching_the_time(scheduler: "Scheduler", frame: FrameType) -> WaitTimeout:
    return _report(
        scheduler,
        f"{_stalled(scheduler, 'the test')}: {place_of(frame)} keeps reading the time while the clock stands "
        "still. If it waits for a deadline with a socket's timeout, which is real, test it without the clock "
        f"or with TestClock(process_time=False). {_LONGER}",
    )


def _stalled(scheduler: "Scheduler", name: str) -> str:
    return f"{name} stalled for {scheduler.stall_timeout:g} s of real time"


def _report(scheduler: "Scheduler", summary: str) -> WaitTimeout:
    with scheduler.lock:
        tasks = [task for each in scheduler.loops for task in asyncio.all_tasks(each.loop)]
        busy = scheduler.workers.busy
        sections = {
            "hold": [name for name, _ in scheduler.holds.values()]
            + [f"executor job {_name(each.function)}" for each in busy if isinstance(each, Job)],
            "busy thread": [name_of(each) for each in busy if not isinstance(each, Job | Child)],
            "busy program": [name_of(each) for each in busy if isinstance(each, Child)]
            + [each.name for each in scheduler.participants if each.busy()],
            "timer": [
                f"in {timer.when() - scheduler.seconds:g} s, {_purpose(timer, tasks)}"
                for timer, _ in scheduler.timers()
            ],
            "task": sorted(_position(task) for task in tasks),
        }
    lines = [summary]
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


def _purpose(timer: asyncio.TimerHandle | Sleeper, tasks: list[asyncio.Task[Any]]) -> str:
    if isinstance(timer, Sleeper):
        return f"wakes thread {timer.thread.name!r}, in {timer.place}"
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
        if os.path.dirname(frame.f_code.co_filename) not in (_ASYNCIO, os.path.dirname(__file__)):
            position = place_of(frame)
        step = step.cr_await
    return position
