"""Putting loops on the clock, taking them off, and refusing those that it can't drive."""

import asyncio
import platform
import selectors
import time

import pytest
import trio

from fakelan import Clock, TestClock, UsageError, real_timeout
from fakelan._clock.participant import Participant
from support.needs import library


@pytest.fixture
def loop():
    loop = asyncio.SelectorEventLoop()
    yield loop
    loop.close()


def test_the_last_undo_restores_the_loop(loop):
    clock, before = TestClock(), (set(vars(loop)), set(vars(loop._selector)))
    first, second = clock.attach(loop), clock.attach(loop)
    first()
    first()
    clock.advance(5)
    assert loop.time() == clock.monotonic()
    second()
    assert (set(vars(loop)), set(vars(loop._selector))) == before
    assert time.monotonic() <= loop.time() <= time.monotonic()


async def test_timers_keep_their_remaining_delay_both_ways():
    clock, loop, fired = TestClock(), asyncio.get_running_loop(), []
    loop.call_later(1000, lambda: fired.append(clock.elapsed))
    undo = clock.attach(loop)
    await clock.advance(1000)
    assert fired == [pytest.approx(1000, abs=10)]
    sleeper = asyncio.create_task(asyncio.sleep(1000.01))
    await clock.advance(1000)
    undo()
    async with real_timeout(10):
        await sleeper


async def test_an_undo_during_an_advance_waits_for_its_end():
    clock, loop = TestClock(), asyncio.get_running_loop()
    clock.after(1, clock.attach(loop))
    await clock.advance(5)
    assert clock.elapsed == 5
    assert "time" not in vars(loop)


async def test_a_search_for_leaked_timers_finds_them(clock):
    loop = asyncio.get_running_loop()
    timer = loop.call_later(5, print)
    assert list(loop._scheduled) == [timer]


async def test_a_loop_has_one_clock(clock):
    with pytest.raises(UsageError, match="already on another TestClock"):
        await TestClock().advance(1)


async def test_a_clock_takes_over_a_loop_that_another_merely_used():
    for clock in TestClock(), TestClock():
        await clock.run(asyncio.sleep(5))
        assert clock.elapsed == 5


def test_refuses_a_loop_that_runs_on_another_thread(background):
    with pytest.raises(UsageError, match="from its own thread"):
        TestClock().attach(background.loop)


def test_refuses_a_closed_loop(loop):
    loop.close()
    with pytest.raises(UsageError, match="closed loop"):
        TestClock().attach(loop)


def test_refuses_uvloop():
    loop = library("uvloop").new_event_loop()
    with pytest.raises(UsageError, match=r"can't drive uvloop\.Loop: run this test on asyncio"):
        TestClock().attach(loop)
    loop.close()


@pytest.mark.parametrize("use", [lambda clock: clock.advance(1), lambda clock: clock.after(1, print)])
@pytest.mark.wine_defect("Trio needs SIO_BASE_HANDLE and its kin")
def test_refuses_trio(use):
    async def main():
        use(TestClock())

    with pytest.raises(UsageError, match="can't drive trio"):
        trio.run(main)


@pytest.mark.posix_only("poll")
def test_refuses_a_poll_selector():
    loop = asyncio.SelectorEventLoop(selectors.PollSelector())
    with pytest.raises(UsageError, match="PollSelector"):
        TestClock().attach(loop)
    loop.close()


def test_drives_the_portable_selector():
    clock = TestClock()
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        runner.run(clock.run(asyncio.sleep(60)))
    assert clock.elapsed == 60


@pytest.mark.parametrize("name", ["_selector", "_ready", "_scheduled", "_timer_cancelled_count"])
def test_names_what_this_python_lacks(loop, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(loop, name)
        with pytest.raises(UsageError) as refusal:
            TestClock().attach(loop)
    assert f".{name}, which this Python ({platform.python_version()}) lacks" in str(refusal.value)


def test_notices_timers_that_would_bypass_the_clock(loop):
    loop.call_later = lambda delay, callback: type(loop).call_at(loop, loop.time() + delay, callback)
    with pytest.raises(UsageError, match="relies on a call_later that goes through call_at"):
        TestClock().attach(loop)
    assert "time" not in vars(loop)


async def test_the_real_clock_has_the_same_timers():
    clock, fired, done = Clock(), [], asyncio.Event()

    async def tick():
        fired.append(clock.monotonic())
        if len(fired) == 3:
            cancel()
            done.set()

    began = clock.monotonic()
    cancel = clock.every(0.002, tick)
    clock.after(0, lambda: fired.append(0))()
    async with real_timeout(10):
        await done.wait()
    assert fired[0] > began
    assert fired[2] - began >= 0.0059
    assert time.time() <= clock.now() <= time.time()


@pytest.fixture
async def _replaced_loop_time():
    asyncio.get_running_loop().time = time.monotonic


@pytest.mark.usefixtures("_replaced_loop_time")
async def test_a_fixture_that_replaces_the_loops_time(clock):
    assert asyncio.get_running_loop().time() == clock.monotonic()


async def test_the_current_clock_is_the_running_loops():
    clock = TestClock()
    assert TestClock.current() is None
    undo = clock.attach(asyncio.get_running_loop())
    assert TestClock.current() is clock
    assert await asyncio.to_thread(TestClock.current) is None
    undo()
    assert TestClock.current() is None


class Program(Participant):
    """Has one timer, and is busy for a few looks after it."""

    name = "program"

    def __init__(self, when, events):
        self.when, self.events, self.work = when, events, 0

    def busy(self):
        self.work -= 1
        return self.work > 0

    def next_timer(self):
        return self.when

    def moved(self, monotonic, now):
        self.now = now

    def fire(self):
        self.events.append(("program", self.now))
        self.when, self.work = None, 5


async def test_a_participant_fires_in_order_and_is_waited_for(clock):
    events, start = [], clock.now()
    program = Program(clock.monotonic() + 2, events)
    leave = clock._join(program)
    for delay in 1, 3:
        clock.after(delay, lambda: events.append((program.work > 0, program.now)))
    await clock.advance(5)
    leave()
    await clock.advance(5)
    assert events == [(False, start + 1), ("program", start + 2), (False, start + 3)]
    assert program.now == start + 5
