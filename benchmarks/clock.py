"""A day of polling with an unmodified aiohttp client, on the test clock and on looptime.

    python benchmarks/clock.py            the time that it takes
    python benchmarks/clock.py --load 200 how many of 200 such days are exact while every core is busy
    --as-macos                            either, on the path that systems other than Linux take

looptime can't wait for another thread, so its device is a server on the client's own loop.
aiohttp drops a connection after 15 idle seconds by `time.monotonic`, which looptime leaves real. So the day runs
twice, with the same work for both: once with that function real, and once with it on each tool's time.
"""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import looptime
from aiohttp import web

import fakelan
from fakelan import _system
from fakelan._clock import delivery, real

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.slow_device import LATE, POLLS_A_DAY, answers_of, expected, poll, slow_plug

ROUNDS = 5
now = real.perf_counter


def day_on_fakelan(seed: int, process_time: bool = True) -> tuple[float, list[str], bool]:
    """The seconds that it took, from starting the LAN to closing it, the answers, and whether it was exact."""
    began = now()
    with fakelan.TestClock(process_time=process_time) as clock, fakelan.Lan(clock=clock, seed=seed) as lan:
        plug = slow_plug(lan)
        polls = asyncio.run(clock.run(poll(plug.url)))
        answers = answers_of(plug)
    return now() - began, answers, len(polls) == POLLS_A_DAY and polls == expected(answers)


def is_exact(seed: int) -> bool:
    return day_on_fakelan(seed)[2]


def day_on_looptime(answers: list[str], process_time: bool) -> float:
    remaining = iter(answers)

    async def status(request: web.BaseRequest) -> web.Response:
        answer = next(remaining)
        if answer == "hang":
            await asyncio.Event().wait()
        if answer == "late":
            await asyncio.sleep(LATE)
        return web.json_response({"ok": True})

    async def day() -> list[tuple[float, str, float]]:
        runner = web.ServerRunner(web.Server(status, handler_cancellation=True, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        monotonic = asyncio.get_running_loop().time if process_time else real.monotonic
        with mock.patch("aiohttp.connector.monotonic", monotonic):
            polls = await poll(f"http://127.0.0.1:{runner.addresses[0][1]}")
        await runner.cleanup()
        return polls

    began = now()
    with asyncio.Runner(loop_factory=looptime.new_event_loop) as runner:
        polls = runner.run(day())
    seconds = now() - began
    assert polls == expected(answers), "looptime did not do the same work"
    return seconds


def compare(work: str, process_time: bool) -> dict:
    ours, peer = [], []
    for seed in range(ROUNDS):
        seconds, answers, exact = day_on_fakelan(seed, process_time)
        assert exact, f"the day with seed {seed} was not exact"
        ours.append(seconds)
        peer.append(day_on_looptime(answers, process_time))
    medians = {"ours": statistics.median(ours), "peer": statistics.median(peer)}
    return {"work": work, **medians, "peer_name": "looptime", "unit": "s"}


def beside_idle_threads(count: int) -> dict:
    """The clock looks at each thread of the process before each timer."""
    with ThreadPoolExecutor(count) as pool:
        all_started = threading.Barrier(count)
        list(pool.map(lambda _: all_started.wait(), range(count)))
        days = [day_on_fakelan(seed) for seed in range(3)]
    assert all(exact for _, _, exact in days), "a day beside idle threads was not exact"
    seconds = statistics.median(seconds for seconds, _, _ in days)
    return {"work": f"A day of polling, beside {count} idle threads", "ours": seconds, "unit": "s"}


def run() -> list[dict]:
    return [
        compare("A day of polling", process_time=False),
        compare("A day of polling, in which idle connections expire", process_time=True),
        beside_idle_threads(10),
    ]


def as_macos() -> None:
    _system.which.NAME = "darwin"
    delivery.start()


def spin(parent: int) -> None:
    while os.getppid() == parent:
        sum(range(100_000))


def exact_days_under_load(days: int, on_macos: bool, is_exact: Callable[[int], bool]) -> int:
    """Each core runs one worker and one busy loop."""
    cores = os.cpu_count() or 1
    processes = multiprocessing.get_context("spawn")
    spinners = [processes.Process(target=spin, args=[os.getpid()], daemon=True) for _ in range(cores)]
    for spinner in spinners:
        spinner.start()
    try:
        with processes.Pool(cores, as_macos if on_macos else None) as pool:
            return sum(pool.imap_unordered(is_exact, range(days)))
    finally:
        for spinner in spinners:
            spinner.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--load", type=int, metavar="DAYS")
    parser.add_argument("--as-macos", action="store_true")
    arguments = parser.parse_args()
    if arguments.as_macos:
        as_macos()
    if days := arguments.load:
        exact = exact_days_under_load(days, arguments.as_macos, is_exact)
        print(f"{exact} of {days} days were exact under load")
        sys.exit(exact != days)
    for row in run():
        print(
            "{work}: {ours:.3f} s".format(**row), f"(looptime {row['peer']:.3f} s)" if "peer" in row else ""
        )
