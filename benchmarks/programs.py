"""A day of polling, with hung replies, by unmodified Node and Python programs on the test clock.

python benchmarks/programs.py           the time that it takes, from the program's start to its end
python benchmarks/programs.py --load 50 how many of 50 such days are exact while every core is busy
"""

import argparse
import asyncio
import functools
import statistics
import sys
import time
from pathlib import Path

import fakelan
from clock import exact_days_under_load

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pollers import POLLERS, poll

ROUNDS = 3


def day(poller: str, number: int) -> tuple[float, None, bool]:
    began = time.perf_counter()
    clock = fakelan.TestClock()
    with fakelan.Lan(clock=clock, reach=True) as lan:
        try:
            asyncio.run(poll(lan, clock, poller, hours=24))
        except AssertionError:
            return 0, None, False
    return time.perf_counter() - began, None, True


def run() -> list[dict]:
    rows = []
    for poller in POLLERS:
        days = [day(poller, number) for number in range(ROUNDS)]
        assert all(exact for _, _, exact in days), f"a day of {poller} was not exact"
        work = f"24 hours of polling every 60 s by another process: {poller}"
        rows.append({"work": work, "ours": statistics.median(seconds for seconds, _, _ in days), "unit": "s"})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--load", type=int, metavar="DAYS")
    if count := parser.parse_args().load:
        exact = {
            poller: exact_days_under_load(count, False, functools.partial(day, poller)) for poller in POLLERS
        }
        print(
            *(f"{poller}: {each} of {count} days were exact under load" for poller, each in exact.items()),
            sep="\n",
        )
        sys.exit(set(exact.values()) != {count})
    for row in run():
        print("{work}: {ours:.2f} {unit}".format(**row))
