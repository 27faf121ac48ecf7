"""Threads, blocking waits and child processes on the clock."""

import asyncio
import hashlib
import multiprocessing
import queue
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import aiosqlite
import anyio
import pytest
import requests
from requests.adapters import HTTPAdapter, Retry

from fakelan import TestClock, WaitTimeout, _system

PLUG = {"http": [{"when": "GET /", "reply": {"text": "ok"}}]}
linux = pytest.mark.linux_only("no other system says whether a process is blocked")


def work():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2000)  # without the GIL
    return sum(range(20_000))  # with it


async def on_a_plain_thread(function):
    loop = asyncio.get_running_loop()
    result = loop.create_future()
    threading.Thread(target=lambda: loop.call_soon_threadsafe(result.set_result, function())).start()
    return await result


@pytest.mark.parametrize("offload", [anyio.to_thread.run_sync, asyncio.to_thread, on_a_plain_thread])
async def test_work_on_another_thread_takes_no_time(clock, offload):
    for _ in range(20):
        assert await clock.run(asyncio.wait_for(offload(work), 1)) == 199_990_000
    assert clock.elapsed == 0


async def test_a_database_thread_keeps_up_with_a_poller(clock):
    async with aiosqlite.connect(":memory:") as db:
        await db.execute("create table polls(at)")
        clock.every(60, lambda: write())

        async def write():
            await db.execute("select 1")
            await db.execute("insert into polls values (?)", [clock.elapsed])

        await clock.advance(6000)
        assert await db.execute_fetchall("select at from polls") == [(60 * n,) for n in range(1, 101)]


def test_work_that_threads_hand_to_each_other_takes_no_time(clock):
    first, second, done = queue.SimpleQueue(), queue.SimpleQueue(), []

    def relay(source, put):
        while source.get():
            put(work())
        put(None)

    threads = [
        threading.Thread(target=relay, args=[first, second.put]),
        threading.Thread(target=relay, args=[second, lambda _: done.append(clock.elapsed)]),
    ]
    for thread in threads:
        thread.start()
    for _ in range(30):
        first.put(True)
        clock.advance(1)
    first.put(None)
    for thread in threads:
        thread.join()
    assert done == list(range(31))


def test_a_blocking_clients_backoff_costs_nothing(lan, clock):
    plug, start = lan.add(PLUG), clock.now()
    plug.on("GET /", times=4).reply(status=503)
    with requests.Session() as session:
        session.mount("http://", HTTPAdapter(max_retries=Retry(5, status_forcelist=[503], backoff_factor=10)))
        assert session.get(plug.url, timeout=10).text == "ok"
    assert [entry.time - start for entry in plug.journal] == [0, 0, 20, 60, 140]


def wait_on_a_queue(stop):
    try:
        queue.Queue().get(timeout=60)
    except queue.Empty:
        return stop.is_set()


@pytest.mark.parametrize(
    "pause", [lambda stop: time.sleep(60) or stop.is_set(), lambda stop: stop.wait(60), wait_on_a_queue]
)
def test_a_polling_thread_follows_the_clock(lan, clock, pause):
    plug, stop, start = lan.add(PLUG), threading.Event(), clock.now()

    def poll():
        while not pause(stop):
            requests.get(plug.url)

    thread = threading.Thread(target=poll)
    thread.start()
    clock.advance(1200)
    stop.set()
    thread.join()
    assert [entry.time - start for entry in plug.journal] == [60 * n for n in range(1, 21)]


def test_waiting_for_a_thread_that_sleeps_moves_the_clock(clock):
    fired = threading.Event()
    threading.Timer(600, fired.set).start()
    assert (fired.wait(100), clock.elapsed) == (False, 100)
    assert (fired.wait(), clock.elapsed) == (True, 600)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: time.sleep(30) or clock.elapsed).result() == 630


def test_any_other_wait_of_the_test_is_real(clock):
    assert not threading.Event().wait(0.01)
    with clock.hold():
        time.sleep(0.001)
    assert clock.elapsed == 0


def test_a_loop_that_a_thread_runs_is_on_the_clock(clock):
    async def wait():
        await asyncio.sleep(3600)
        return time.monotonic() - before

    before = time.monotonic()
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: asyncio.run(wait())).result() == 3600


async def test_an_executor_job_sleeps_on_the_clock(clock):
    with pytest.raises(TimeoutError):
        await clock.run(
            asyncio.wait_for(job := asyncio.shield(asyncio.to_thread(lambda: time.sleep(60))), 45)
        )
    assert (job.cancelled(), clock.elapsed) == (True, 45)
    await clock.advance(15)


async def test_a_short_sleep_in_a_job_ends_although_nobody_moves_the_clock(clock):
    await asyncio.to_thread(lambda: time.sleep(0.001))
    assert clock.elapsed == 0


async def test_a_sleep_that_blocks_the_loop_makes_its_timers_late(clock):
    fired = []
    clock.after(1, lambda: time.sleep(5))
    clock.after(2, lambda: fired.append(clock.elapsed))
    await clock.advance(10)
    assert (fired, clock.elapsed) == ([6], 10)


@pytest.fixture
def joined_in_teardown():
    threads = []
    yield threads
    threads[0].join(10)
    assert not threads[0].is_alive()


def test_a_sleep_goes_on_in_real_time_after_the_test(clock, joined_in_teardown):
    joined_in_teardown.append(threading.Thread(target=lambda: time.sleep(3600.01)))
    joined_in_teardown[0].start()
    clock.advance(3600)
    assert joined_in_teardown[0].is_alive()


def test_a_thread_from_before_the_clock_sleeps_in_real_time():
    def tick():
        while not stop.is_set():
            time.sleep(0.02)

    stop = threading.Event()
    thread = threading.Thread(target=tick)
    thread.start()
    with TestClock() as clock:
        clock.advance(86400)
        stop.set()
        thread.join()
    assert clock.elapsed == 86400


@pytest.mark.parametrize("later_looks_miss_it", [False, True])
def test_a_thread_that_never_rests_is_named(clock, monkeypatch, later_looks_miss_it):
    def spin():
        while not stop:
            pass

    if later_looks_miss_it:  # as when it waits for the GIL, which a tool's thread has
        marks = iter([None])
        monkeypatch.setattr("fakelan._clock.workers.Workers._observe", lambda *_: {thread: next(marks, 1)})
        monkeypatch.setattr("fakelan._clock.workers.Workers._stay_blocked", lambda *_: False)
    clock.stall_timeout, stop = 0.1, False
    thread = threading.Thread(target=spin, name="spinner")
    thread.start()
    try:
        with pytest.raises(WaitTimeout, match=r"busy thread: 'spinner', in \S*spin at"):
            clock.advance(1)
    finally:
        stop = True
    clock.stall_timeout = 10
    thread.join()


def test_a_real_timeout_that_the_clock_passes_is_named(clock):
    def listen():
        one.recv(1)

    one, other = socket.socketpair()
    with one, other:
        one.settimeout(30)
        thread = threading.Thread(target=listen, name="listener")
        thread.start()
        clock.advance(29)
        with pytest.warns(RuntimeWarning, match=r"a wait of 30 s .* thread 'listener', in \S*listen at"):
            clock.advance(2)
        other.send(b"x")
        thread.join()


@linux
async def test_the_work_of_a_child_process_takes_no_time(clock):
    async def child():
        process = await asyncio.create_subprocess_exec(sys.executable, "-S", "-c", "sum(range(10**6))")
        return await process.wait()

    assert await clock.run(asyncio.wait_for(child(), 1)) == 0
    assert clock.elapsed == 0


def test_a_child_process_that_keeps_real_time_is_named(clock):
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
        with pytest.warns(RuntimeWarning, match=rf"keeps real time .*input\(\).* \(pid {child.pid}\)"):
            clock.advance(1)
        child.communicate(b"\n")


def test_a_child_of_multiprocessing_is_named(clock):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=theirs.recv, name="decoder")
    child.start()
    with ours, theirs:
        try:
            with pytest.warns(RuntimeWarning, match=rf"keeps real time .*decoder \(pid {child.pid}\)"):
                clock.advance(1)
        finally:
            ours.send(None)
            child.join()


def test_a_job_that_a_sleeping_thread_hands_on_runs_at_that_time(clock):
    """The worker waits for the GIL then, which the kernel shows as blocked."""

    def schedule():
        while not stop.wait(1):
            pool.submit(lambda: ran.append(clock.elapsed))

    stop, ran = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        thread = threading.Thread(target=schedule)
        thread.start()
        clock.advance(200)
        stop.set()
        thread.join()
    assert ran == list(range(1, 201))


@pytest.fixture
def left_over():
    """Idle threads, such as the earlier tests of a long suite leave."""
    work = queue.SimpleQueue()
    threads = [threading.Thread(target=work.get) for _ in range(20)]
    for thread in threads:
        thread.start()
    yield threads
    for _ in threads:
        work.put(None)
    for thread in threads:
        thread.join()


async def tick(count):
    for _ in range(count):
        await asyncio.sleep(1)


@linux
def test_an_idle_thread_is_looked_at_once_for_each_timer(left_over, monkeypatch):
    looks, times_blocked = [], _system.times_blocked
    monkeypatch.setattr(
        _system, "times_blocked", lambda thread: looks.append(thread) or times_blocked(thread)
    )
    with TestClock() as clock:
        clock.advance(0)
        looks.clear()
        asyncio.run(clock.run(tick(200)))
    assert 200 <= looks.count(left_over[0].native_id) < 300


@linux
def test_the_cost_of_idle_threads_does_not_make_a_run_endless(left_over, monkeypatch):
    def slowly(thread):
        until = time.thread_time() + 0.001
        while time.thread_time() < until:
            pass
        return times_blocked(thread)

    times_blocked = _system.times_blocked
    monkeypatch.setattr(_system, "times_blocked", slowly)
    with TestClock(stall_timeout=0.5) as clock:
        asyncio.run(clock.run(tick(30)))
    assert clock.elapsed == 30
