"""Runs the benchmarks. `make bench` installs the peers first.

python benchmarks/run.py [NAME...]           prints the results of some or all
python benchmarks/run.py --write [NAME...]   then puts the latest results of all in docs/performance.md
"""

import argparse
import importlib
import json
import multiprocessing
import os
import socket
import sys
from pathlib import Path

import page

NAMES = [
    "whole_test",
    "replies",
    "many_rules",
    "messages",
    "registers",
    "mqtt",
    "starting",
    "clock",
    "programs",
    "captures",
    "learning",
    "growth",
    "control",
    "sweep",
]
RESULTS = Path(__file__).parents[1] / ".tools/results"


def measure(name: str) -> None:
    rows = []
    for row in importlib.import_module(name).run():
        rows.append(row)
        print(page.line(row), flush=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("zeroconf multicasts, so run this through tests/isolated.sh")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or a start would be the time to compile the source
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in options.names or NAMES:
        # A process for each, so that none inherits another's heap and threads.
        process = multiprocessing.get_context("spawn").Process(target=measure, args=[name])
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"the benchmark {name} failed")
    if options.write:
        page.write([row for file in sorted(RESULTS.glob("*.json")) for row in json.loads(file.read_text())])


if __name__ == "__main__":
    main()
