"""Fuzzes one target of the test suite with atheris, guided by coverage.

    pip install atheris
    tests/isolated.sh python benchmarks/fuzz.py TARGET [SECONDS]

The targets are in tests/support/fuzz_targets.py. A finding is saved in the current folder; give it a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["fakelan"]):
    from support.fuzz_targets import TARGETS

    seeds, make = TARGETS[sys.argv[1]]
    with make() as target:  # the parts that load on first use
        for seed in seeds:
            target(seed)

with tempfile.TemporaryDirectory() as corpus, make() as target:
    for number, seed in enumerate(seeds):
        Path(corpus, str(number)).write_bytes(seed)
    seconds = sys.argv[2] if len(sys.argv) > 2 else "60"
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=1024", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], corpus, *limits], target)
    atheris.Fuzz()
