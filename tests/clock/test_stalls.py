"""A wait that time can't end fails in real time, and says what was pending."""

import asyncio
import math
import queue
import select
import socket
import threading
import time
from datetime import timedelta

import pytest
import requests

from fakelan import TestClock, UsageError, WaitTimeout, real_timeout
from fakelan._clock import timeout


@pytest.fixture
def clock():
    return TestClock(stall_timeout=0.1)


async def wait_for_ever():
    await asyncio.Event().wait()


async def test_run_with_no_timer_left(clock):
    with pytest.raises(WaitTimeout, match=r"clock.run .* no timer is left") as stall:
        await clock.run(wait_for_ever())
    assert f"task: wait_for_ever at {__file__}:" in str(stall.value)
    await clock.advance(1)
    assert clock.elapsed == 1


async def test_run_while_other_timers_tick_for_ever(clock):
    def heartbeat():
        pass

    clock.every(60, heartbeat)
    with pytest.raises(WaitTimeout, match=r"(?s)waiting for ever.*timer: in 60 s, calls \S*heartbeat"):
        await clock.run(wait_for_ever())


async def test_a_spinning_task(clock):
    async def spin():
        while True:
            await asyncio.sleep(0)

    spinner = asyncio.create_task(spin())
    with pytest.raises(WaitTimeout, match=r"(?s)clock.advance stalled.*never went idle.*task: \S*spin at"):
        await clock.advance(1)
    spinner.cancel()
    assert clock.elapsed == 0


async def test_an_executor_job_that_never_ends(clock):
    gate = threading.Event()
    try:
        with pytest.raises(WaitTimeout, match=r"hold: executor job Event\.wait"):
            await clock.run(asyncio.to_thread(gate.wait))
    finally:
        gate.set()


def test_a_hold_that_never_ends(clock):
    with clock.hold(), pytest.raises(WaitTimeout, match="the clock is held") as stall:
        clock.advance(1)
    assert f"hold: clock.hold() at {__file__}:" in str(stall.value)
    clock.advance(1)
    assert clock.elapsed == 1


def test_a_sleep_that_nobody_advances_without_the_fixtures_help():
    async def main():
        TestClock(stall_timeout=0.1).attach(asyncio.get_running_loop())
        await asyncio.sleep(5)

    with (
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner,
        pytest.raises(WaitTimeout, match=r"(?s)stands still.*timer: in 5 s, wakes \S*main at"),
    ):
        runner.run(main())


async def test_a_long_report_is_cut(clock):
    with clock.hold():
        for delay in range(1, 21):
            clock.after(delay, print)
        with pytest.raises(WaitTimeout, match=r"in 8 s, calls print\n  and 12 more timers"):
            await clock.advance(1)


async def test_a_real_timeout_ends_a_wait_on_a_frozen_clock_and_is_no_stall(clock):
    with pytest.raises(TimeoutError) as caught:
        async with real_timeout(timedelta(seconds=0.3)):
            await asyncio.sleep(1)
    assert not isinstance(caught.value, WaitTimeout)
    assert clock.elapsed == 0


async def test_virtual_time_does_not_end_a_real_timeout(clock):
    clock.stall_timeout = 10
    async with real_timeout(10):
        await clock.advance(3600)
    assert clock.elapsed == 3600


@pytest.mark.parametrize("bad", [None, "5", math.nan])
async def test_a_real_timeout_refuses_what_is_no_duration(bad):
    with pytest.raises(UsageError, match="timeout must be a finite number of seconds or a timedelta"):
        async with real_timeout(bad):
            pass


async def test_a_real_timeout_may_be_endless():
    async with real_timeout(math.inf):
        assert await asyncio.to_thread(int) == 0


def test_a_pause_in_a_debugger_is_no_stall(monkeypatch):
    real = TestClock()
    monkeypatch.setattr(timeout, "real", real)
    watchdog = timeout.Watchdog(10)
    real.advance(3600)
    verdicts = []
    for _ in range(10):
        verdicts.append(watchdog.expired())
        real.advance(1)
    assert verdicts == [False] * 9 + [True]


def test_a_blocking_client_that_waits_for_a_delayed_reply(clock, background):
    async def answer_late(reader, writer):
        await asyncio.sleep(7)

    host, port = background.serve(answer_late)
    with pytest.raises(pytest.fail.Exception, match=r"(?s)a blocking client is waiting.*timer: in 7 s"):
        requests.get(f"http://{host}:{port}", timeout=10)


async def retry_for_ever():
    while True:
        await asyncio.sleep(30)


async def test_a_client_that_retries_for_ever(clock):
    with pytest.raises(
        WaitTimeout, match=r"(?s)retrying.*run_limit.*timer: in 30 s, wakes retry_for_ever at"
    ):
        await clock.run(retry_for_ever())


async def test_the_run_limit_ends_a_run_at_an_exact_time(clock):
    clock.stall_timeout, clock.run_limit = 1000, timedelta(seconds=100)
    await clock.run(asyncio.sleep(100))
    with pytest.raises(
        WaitTimeout, match=r"(?s)has not ended after 100 s.*timer: in 20 s, wakes retry_for_ever"
    ):
        await clock.run(retry_for_ever())
    assert clock.elapsed == 200
    with pytest.raises(UsageError, match="run_limit must not be negative"):
        clock.run_limit = -1


@pytest.mark.parametrize("limit", [None, 100])
def test_a_blocking_client_that_retries_for_ever_and_swallows_errors(clock, limit):
    def connect():
        while True:
            try:
                time.sleep(30)
            except OSError as error:
                swallowed.append(error)

    clock.run_limit, swallowed = limit, []
    with pytest.raises(pytest.fail.Exception, match=r"the wait in \S*connect at .* may be retrying"):
        connect()
    assert [type(error) for error in swallowed] == [WaitTimeout]


def test_a_loop_that_watches_for_a_deadline(clock):
    def discover():
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            select.select([sock], [], [], 0.005)

    with (
        socket.socket(type=socket.SOCK_DGRAM) as sock,
        pytest.raises(WaitTimeout, match=r"discover at \S+ keeps reading the time"),
    ):
        discover()


@pytest.mark.linux_only("no other system lists the threads that Python didn't start")
def test_a_wait_that_nothing_can_end_fails_at_once(pytester):
    pytester.makepyfile("""
        import asyncio, fakelan, pytest, socket, threading

        @pytest.fixture
        async def reply(lan, clock):
            clock.stall_timeout = 1000
            plug = lan.add({"http": [{"when": "GET /", "reply": {"text": "ok"}}]})
            plug.fault("hang")
            reader, writer = await asyncio.open_connection("localhost", plug.port)
            writer.write(b"GET / HTTP/1.1\\r\\nHost: plug\\r\\n\\r\\n")
            yield reader.read
            writer.close()

        async def test_in_run(clock, reply):
            with pytest.raises(fakelan.WaitTimeout, match="clock.run would wait for ever"):
                await clock.run(reply())

        @pytest.mark.xfail(raises=fakelan.WaitTimeout, strict=True)
        async def test_bare(clock, reply):
            await reply()

        async def test_a_peer_elsewhere_may_still_answer(clock):
            clock.stall_timeout = 0.1
            with socket.create_server(("127.0.0.1", 0)) as server:
                reader, writer = await asyncio.open_connection(*server.getsockname())
                with pytest.raises(fakelan.WaitTimeout, match="stalled for 0.1 s"):
                    await clock.run(reader.read())
                writer.close()
    """)
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:hypothesispytest", timeout=60)
    result.assert_outcomes(passed=2, xfailed=1)


@pytest.mark.parametrize("kind", ["Queue", "SimpleQueue"])
def test_a_blocking_client_that_waits_on_a_queue_for_a_devices_timer(lan, clock, kind):
    lan.add({"websocket": {}, "timers": {"every": 45, "push": {"text": "tick"}}})
    with pytest.raises((WaitTimeout, pytest.fail.Exception), match=r"(?s)a blocking client.*timer: in 45 s"):
        getattr(queue, kind)().get()
