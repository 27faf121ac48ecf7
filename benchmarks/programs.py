"""A day of polling, with hung replies, by unmodified Node and Python programs on the test clock.

python benchmarks/programs.py           the time that it takes, and that of ten programs and of a bare start
python benchmarks/programs.py --load 50 how many of 50 such days are exact while every core is busy
"""

import argparse
import asyncio
import functools
import subprocess
import sys
from pathlib import Path

from servers import interleaved, row, timed

import fakelan
from clock import exact_days_under_load

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pollers import POLLERS, command_for, poll

GREETERS = {"node": "console.log('ready')", "python": "print('ready')"}


def polling(poller: str, hours: int = 24, copies: int = 1) -> float:
    """The seconds from the programs' start to their end. Fails unless each poll was exact."""
    clock = fakelan.TestClock()
    with fakelan.Lan(clock=clock, reach=True) as lan:
        return timed(lambda: asyncio.run(poll(lan, clock, poller, hours, copies))) / 1000


def is_exact(poller: str, number: int) -> bool:
    try:
        polling(poller)
    except AssertionError:
        return False
    return True


def starting(language: str) -> dict:
    command = command_for(language, GREETERS[language])

    def hosted() -> None:
        with fakelan.Program(command) as program:
            program.start()
            assert (program.wait(), program.output) == (0, ["ready"])

    def alone() -> None:
        subprocess.run(command, check=True, capture_output=True)

    with fakelan.Lan(clock=fakelan.TestClock(), reach=True):
        took = interleaved(7, ours=lambda: timed(hosted), alone=lambda: timed(alone))
    return row(f"Run a one-line program on the clock: {language}", took["ours"], "ms", "alone", took["alone"])


def run() -> list[dict]:
    days = interleaved(3, **{poller: functools.partial(polling, poller) for poller in POLLERS})
    return [
        *(row(f"A day of polling by another process ({each})", days[each], "s") for each in days),
        *(
            row(f"An hour of polling by Node processes: {count}", polling("node", 1, count), "s")
            for count in (1, 10)
        ),
        *map(starting, GREETERS),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--load", type=int, metavar="DAYS")
    if count := parser.parse_args().load:
        exact = {
            poller: exact_days_under_load(count, False, functools.partial(is_exact, poller))
            for poller in POLLERS
        }
        print(
            *(f"{poller}: {each} of {count} days were exact under load" for poller, each in exact.items()),
            sep="\n",
        )
        sys.exit(set(exact.values()) != {count})
    for each in run():
        print(
            "{work}: {ours:.2f} {unit}".format(**each),
            f"(alone {each['peer']:.2f})" if "peer" in each else "",
        )
