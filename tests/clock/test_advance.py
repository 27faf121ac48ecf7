"""How the test clock moves, with no sockets."""

import asyncio
import contextvars
import math
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from fakelan import TestClock, UsageError


@pytest.mark.parametrize(
    "start",
    [
        1767225600,
        "2026-01-01T00:00:00Z",
        "2026-01-01T02:00:00+02:00",
        "2026-01-01",
        date(2026, 1, 1),
        datetime(2026, 1, 1),
        datetime(2025, 12, 31, 23, tzinfo=timezone(timedelta(hours=-1))),
    ],
)
def test_starts_at_the_given_moment(start):
    assert TestClock(start).now() == datetime(2026, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("start", ["noon", math.nan, True, None, timedelta(1)])
def test_refuses_a_start_that_is_no_moment(start):
    with pytest.raises(UsageError, match="start must be epoch seconds, an ISO 8601 string or a datetime"):
        TestClock(start)


async def test_timers_fire_by_due_time_then_by_creation(clock):
    fired = []
    loop = asyncio.get_running_loop()

    def note(name):
        return lambda: fired.append((name, clock.elapsed))

    clock.after(3, note("last"))
    for number in range(20):
        (loop.call_later if number % 2 else clock.after)(2, note(number))
    clock.after(1, lambda: clock.after(0.5, note("nested")))
    clock.after(3.001, note("too late"))
    await clock.advance(timedelta(seconds=3))
    assert fired == [("nested", 1.5), *((number, 2) for number in range(20)), ("last", 3)]


async def test_small_steps_add_up_exactly(clock):
    ticks = []
    clock.every(0.1, lambda: ticks.append(clock.elapsed))
    for _ in range(1000):
        await clock.advance(0.01)
    assert ticks == [number / 10 for number in range(1, 101)]


async def test_a_period_that_is_no_whole_microsecond_does_not_drift(clock):
    ticks = []
    clock.every(2 / 3, lambda: ticks.append(clock.elapsed))
    await clock.advance(200)
    assert (len(ticks), ticks[-1]) == (300, 200)


async def test_delays_under_a_millisecond_become_one(clock):
    fired = []
    clock.after(0, lambda: fired.append(clock.elapsed))
    clock.every(1e-9, lambda: fired.append(clock.elapsed))
    await clock.advance(0)
    assert fired == []
    await clock.advance(0.002)
    assert fired == [0.001, 0.001, 0.002]


async def test_an_async_interval_overlaps_itself(clock):
    spans = []

    async def slow():
        began = clock.elapsed
        await asyncio.sleep(25)
        spans.append((began, clock.elapsed))

    cancel = clock.every(10, slow)
    await clock.advance(30)
    cancel()
    cancel()
    await clock.advance(100)
    assert spans == [(10, 35), (20, 45), (30, 55)]


async def test_an_interval_can_cancel_itself(clock):
    fired = []
    cancel = clock.every(1, lambda: (fired.append(clock.elapsed), cancel()))
    await clock.advance(5)
    assert fired == [1]


async def test_each_call_sees_the_context_in_which_the_timer_was_set(clock):
    cause, seen = contextvars.ContextVar("cause"), []

    def read():
        seen.append(cause.get())
        cause.set("changed by a call")

    async def read_later():
        read()

    cause.set("button")
    clock.every(1, read)
    clock.after(1, read_later)
    cause.set("later")
    await clock.advance(2)
    assert seen == ["button"] * 3


@pytest.mark.parametrize("kind", ["plain", "async", "pytest.fail"])
async def test_a_raising_callback_stops_time_at_its_timer(clock, kind):
    async def fail_async():
        await asyncio.sleep(0)
        raise ZeroDivisionError

    fail = {"plain": lambda: 1 / 0, "async": fail_async, "pytest.fail": lambda: pytest.fail("no")}[kind]
    fired = []
    clock.after(5, fail)
    clock.after(5, lambda: fired.append(clock.elapsed))
    with pytest.raises((ZeroDivisionError, pytest.fail.Exception)):
        await clock.advance(60)
    assert (clock.elapsed, fired) == (5, [])
    await clock.advance(1)
    assert (clock.elapsed, fired) == (6, [5])


async def test_a_callback_that_fails_between_advances_goes_to_the_loop(clock):
    loop = asyncio.get_running_loop()
    trigger, reported = loop.create_future(), loop.create_future()
    loop.set_exception_handler(lambda _, context: reported.set_result(context["exception"]))

    async def wait():
        await trigger

    clock.after(1, wait)
    await clock.advance(1)
    trigger.set_exception(KeyError("late"))
    assert isinstance(await reported, KeyError)


async def test_with_no_handler_such_a_failure_is_raised_by_the_next_advance(clock):
    asyncio.get_running_loop().set_exception_handler(None)
    trigger = asyncio.Future()
    clock.after(1, lambda: trigger)
    await clock.advance(1)
    trigger.set_exception(KeyError("late"))
    await asyncio.sleep(0)
    with pytest.raises(KeyError, match="late"):
        await clock.advance(1)
    await clock.advance(1)
    assert clock.elapsed == 2


@pytest.mark.parametrize("bad", [-1, timedelta(seconds=-1), math.inf, math.nan, "5", True, None])
async def test_refuses_bad_durations(clock, bad):
    for name, call in [("delay", clock.after), ("period", clock.every)]:
        with pytest.raises(UsageError, match=f"{name} must"):
            call(bad, print)
    with pytest.raises(UsageError, match="duration must"):
        await clock.advance(bad)
    assert clock.elapsed == 0


async def test_refuses_other_bad_arguments(clock):
    with pytest.raises(UsageError, match="period must be positive"):
        clock.every(0, print)
    with pytest.raises(UsageError, match="callback must be a function"):
        clock.after(1, None)
    with pytest.raises(UsageError, match="takes an awaitable"):
        await clock.run(asyncio.sleep)
    with pytest.raises(UsageError, match="stall_timeout must be positive"):
        clock.stall_timeout = 0


def test_timers_need_a_running_loop(clock):
    with pytest.raises(UsageError, match="needs a running asyncio loop"):
        clock.after(1, print)


async def test_advances_cannot_overlap(clock):
    first = asyncio.create_task(clock.advance(5))
    await asyncio.sleep(0)
    with pytest.raises(UsageError, match="already moving"):
        await clock.advance(1)
    with pytest.raises(UsageError, match="already moving"):
        await clock.run(asyncio.sleep(1))
    await first
    assert clock.elapsed == 5


async def test_a_cancelled_advance_stops_time(clock):
    moving = asyncio.create_task(clock.advance(60))
    clock.after(5, moving.cancel)
    with pytest.raises(asyncio.CancelledError):
        await moving
    await clock.advance(1)
    assert clock.elapsed == 6


async def test_advance_to_never_goes_back(clock):
    await clock.advance_to("2026-01-01T01:00:00Z")
    assert clock.elapsed == 3600
    await clock.advance_to(5)
    assert clock.elapsed == 3600


@pytest.mark.parametrize("step", [3600, -3600])
async def test_a_jump_moves_only_the_wall_clock(clock, step):
    fired, before, start = [], clock.monotonic(), clock.now()
    clock.after(10, lambda: fired.append(clock.now() - start))
    clock.jump(step)
    await clock.advance(0)
    assert (clock.now() - start, clock.elapsed, clock.monotonic(), fired) == (step, 0, before, [])
    await clock.advance_to(start + step + 10)
    assert fired == [step + 10]


async def test_run_moves_time_as_far_as_needed(clock):
    ticks = []
    clock.every(10, lambda: ticks.append(clock.elapsed))
    assert await clock.run(asyncio.sleep(0, "at once")) == "at once"
    assert clock.elapsed == 0
    with pytest.raises(TimeoutError):
        await clock.run(asyncio.wait_for(asyncio.sleep(math.inf), 30))
    assert (clock.elapsed, ticks) == (30, [10, 20, 30])


async def test_run_cancels_its_coroutine_when_a_timer_fails(clock):
    cancelled = asyncio.Event()

    async def wait():
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    clock.after(1, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await clock.run(wait())
    await cancelled.wait()
    assert clock.elapsed == 1


async def test_many_cancelled_timers_do_not_disturb_the_rest(clock):
    fired = []
    for number in range(5000, 0, -1):
        cancel = clock.after(number, lambda: fired.append(clock.elapsed))
        if number % 1000:
            cancel()
    await clock.advance(5000)
    assert fired == [1000, 2000, 3000, 4000, 5000]


def test_advance_blocks_where_no_loop_runs(clock):
    clock.advance(60)
    clock.advance_to("2026-01-01T00:01:30Z")
    assert clock.elapsed == 90
