"""The clock is the time of the whole process, but not of the tools that run the test."""

import asyncio
import multiprocessing
import pickle
import time
from datetime import UTC, date, datetime, timedelta
from time import monotonic, perf_counter_ns

import freezegun
import pytest
import requests
import time_machine

from fakelan import Lan, TestClock, UsageError

PLUG = {"http": [{"when": "GET /", "reply": {"json": "{{ now }}"}}]}
JUNE = datetime(2025, 6, 1, tzinfo=UTC)
FREEZERS = {
    "freezegun": lambda: freezegun.freeze_time(JUNE),
    "time-machine": lambda: time_machine.travel(JUNE.timestamp(), tick=False),
}


def age(since, timer=time.monotonic):
    """Keeps the function from before any test, as cachetools does."""
    return timer() - since


async def test_every_way_to_read_the_time_gives_the_clocks(clock):
    before, counter = monotonic(), perf_counter_ns()
    await clock.advance(timedelta(days=1, seconds=1.5))
    assert datetime.now(UTC) == datetime(2026, 1, 2, 0, 0, 1, 500_000, tzinfo=UTC)
    assert time.time() == time.time_ns() / 1e9 == clock.now()
    assert time.gmtime()[:3] == (2026, 1, 2)
    assert date.today() == date.fromtimestamp(clock.now())
    assert age(before) == clock.elapsed == 86401.5
    assert perf_counter_ns() - counter == pytest.approx(86401.5e9, abs=1000)
    assert time.monotonic() == asyncio.get_running_loop().time()


def test_the_functions_keep_their_names_and_their_refusals(clock):
    assert pickle.loads(pickle.dumps(time.monotonic)) is time.monotonic
    with pytest.raises(ValueError, match="non-negative"):
        time.sleep(-1)
    with pytest.raises(TypeError):
        time.sleep("1")


def test_monotonic_time_never_runs_backwards():
    def read():
        readings.append((time.monotonic(), time.perf_counter()))

    readings, first, second = [], TestClock(), TestClock()
    for clock in first, second:
        read()
        with clock:
            read()
            clock.advance(1000)
            read()
        assert clock.elapsed == 1000
    read()
    assert all(list(each) == sorted(each) for each in zip(*readings, strict=True))
    assert asyncio.run(loop_time()) <= time.monotonic() <= asyncio.run(loop_time())
    assert time.time() != second.now()


async def loop_time():
    return asyncio.get_running_loop().time()


def test_a_timer_keeps_its_delay_when_the_clock_catches_up():
    late, loop, fired = TestClock(), asyncio.SelectorEventLoop(), []
    late.attach(loop)
    loop.call_later(5, lambda: fired.append(late.elapsed))
    with TestClock() as other:
        other.advance(1000)
    with late:
        loop.run_until_complete(late.run(asyncio.sleep(10)))
    loop.close()
    assert fired == [5]


def test_it_can_be_turned_off():
    with TestClock(start=0, process_time=False) as clock:
        time.sleep(0.001)
        assert (clock.now(), time.time() > 1e9) == (0, True)


def test_the_process_has_one_clock(clock):
    with pytest.raises(UsageError, match="another TestClock is the process's time"), TestClock():
        pass


@pytest.fixture
def read_in_setup():
    return time.time()


def test_a_fixture_named_before_the_clock_reads_its_time(read_in_setup, clock):
    assert read_in_setup == clock.now()


def sleeps_really():
    before = time.monotonic()
    time.sleep(0.001)
    assert time.monotonic() - before >= 0.001


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.posix_only("fork")
def test_a_forked_child_goes_on_in_real_time(clock):
    with clock.hold():  # the child's copy of which is never released
        child = multiprocessing.get_context("fork").Process(target=sleeps_really)
        child.start()
        child.join()
    assert child.exitcode == 0


@pytest.mark.posix_only("on Windows, pytest-timeout ends the whole process")
def test_pytest_and_its_timeouts_keep_real_time(pytester):
    pytester.makeconftest("""
        def pytest_runtest_logreport(report):
            assert report.duration < 600 and report.stop - report.start < 600 and report.start > 1e9
    """)
    pytester.makepyfile("""
        import fakelan, pytest, socket, time

        @pytest.fixture
        def clock():
            return fakelan.TestClock(0)

        @pytest.mark.timeout(60, method="thread", func_only=True)
        def test_a_day(clock):
            time.sleep(86400)
            assert time.time() == 86400

        @pytest.mark.timeout(0.05, func_only=True)
        def test_hangs(clock):
            one, other = socket.socketpair()
            with one, other:
                one.recv(1)
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest", timeout=60)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["FAILED *test_hangs*"])


@pytest.mark.parametrize("freeze", FREEZERS.values(), ids=FREEZERS)
def test_without_the_clock_devices_have_a_freezers_date_and_real_delays(freeze):
    with freeze(), Lan() as lan:
        plug = lan.add(PLUG)
        plug.fault("delay", seconds=0.01)
        assert requests.get(plug.url, timeout=10).json() == pytest.approx(JUNE.timestamp())


@pytest.mark.parametrize("freeze", FREEZERS.values(), ids=FREEZERS)
@pytest.mark.parametrize("clock_first", [True, False])
def test_the_clock_takes_a_freezers_date_and_moves_it(freeze, clock_first):
    clock = TestClock()
    first, second = (clock, freeze()) if clock_first else (freeze(), clock)
    with first as one, second as other, Lan(clock=clock) as lan:
        plug, before = lan.add(PLUG), time.monotonic()
        clock.advance(60)
        time.sleep(5)
        assert datetime.now(UTC) == JUNE + timedelta(seconds=65)
        (other if clock_first else one).move_to(
            JUNE.timestamp() + 1000 if freeze is FREEZERS["time-machine"] else "2025-06-01T00:16:40"
        )
        clock.jump(-100)
        assert requests.get(plug.url, timeout=10).json() == time.time() == JUNE.timestamp() + 900
        assert time.monotonic() == clock.monotonic() == before + 65
    assert time.time() != clock.now()


def test_a_freezer_may_outlast_the_clock():
    travel = FREEZERS["time-machine"]()
    with TestClock():
        travel.start()
    assert time.time() == JUNE.timestamp()
    travel.stop()
    assert not time_machine.escape_hatch.is_travelling()
