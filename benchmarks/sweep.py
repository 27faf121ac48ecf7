"""The cases that a sweep runs in a second, on the unmodified wled client.

    python benchmarks/sweep.py            by the wall clock and by processor time
    python benchmarks/sweep.py --profile  also where the processor time of the test's thread goes

The time is that of the whole swept test in a warm process: its first run, its cases and its report.
For a large sweep, the same test is swept with `fields=True`.
"""

import argparse
import cProfile
import pstats
import re
import statistics
import tempfile
import time
from pathlib import Path

import pytest
from servers import row

from fakelan._clock import real

ROUNDS = 5
TEST = """
import pytest
from wled import WLED, WLEDError


@pytest.mark.parametrize("round", range({rounds}))
@pytest.mark.fakelan_sweep(raises=WLEDError{more})
async def test_update(lan, clock, round):
    strip = lan.add("wled")
    async with WLED(strip.host) as client:
        assert (await client.update()).state.on
"""


class Stopwatch:
    """A pytest plugin that keeps the cases, seconds and processor seconds of each test."""

    def __init__(self, profile: cProfile.Profile | None) -> None:
        self.rounds: list[tuple[int, float, float]] = []
        self._profile, self._cases = profile, 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        if self._profile and self.rounds:
            self._profile.enable()
        began, used = real.perf_counter(), time.process_time()
        result = yield
        self.rounds.append((self._cases, real.perf_counter() - began, time.process_time() - used))
        if self._profile:
            self._profile.disable()
        return result

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self._cases = int(re.match(r"\d+", report.fakelan_sweep["lines"][0])[0])


def _sweeps(
    rounds: int, more: str = "", profile: cProfile.Profile | None = None
) -> list[tuple[int, float, float]]:
    watch = Stopwatch(profile)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"test_wled_{rounds}.py").write_text(TEST.format(rounds=rounds, more=more))
        Path(folder, "pytest.ini").write_text(
            "[pytest]\nasyncio_mode = auto\nasyncio_default_fixture_loop_scope = function\n"
        )
        quiet = ["-qq", "--tb=no", "--no-summary", "-p", "no:cacheprovider", "-p", "no:looptime_plugin"]
        pytest.main([folder, *quiet], plugins=[watch])
    return watch.rounds


def _rows(rounds: list[tuple[int, float, float]]) -> list[dict]:
    work = f"Sweep of the wled client's update, {rounds[0][0]:,} cases"
    return [
        row(work, statistics.median(n / wall for n, wall, _ in rounds), "cases/s"),
        row(f"{work}, by CPU time", statistics.median(n / cpu for n, _, cpu in rounds), "cases/s"),
    ]


def run() -> list[dict]:
    usual = _sweeps(ROUNDS + 1)[1:]
    return _rows(usual) + _rows(_sweeps(1, ", fields=True"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--profile", action="store_true")
    profile = cProfile.Profile(time.thread_time) if parser.parse_args().profile else None
    for each in _rows(_sweeps(2, profile=profile)[1:]) if profile else run():
        print(f"{each['work']}: {each['ours']:.0f} {each['unit']}")
    if profile:
        pstats.Stats(profile).sort_stats("cumulative").print_stats(120)
