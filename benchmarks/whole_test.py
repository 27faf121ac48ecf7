"""A whole small pytest test, beside the same test with aresponses and with pytest-httpserver.

    python benchmarks/whole_test.py [FORM...]   the wall and processor time of one test, for some forms or all

The test sets up three JSON replies, gets each with aiohttp, and checks it. Each form runs in a pytest process of
its own, with pytest-asyncio and that tool's plugins only. fakelan has its defaults: the journal, reach and the
guard are on. The time of a test is the mean of 500, with all of pytest's work on them, after a first test in
which each tool loads what it needs. A run of that first test alone is timed from outside, as a whole process.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from servers import interleaved, row, timed

import fakelan
from fakelan._format.sources import bundled

ROUNDS, TESTS, TLS_TESTS, ADDS = 4, 500, 100, 50
REPLIES = {
    "/info": {"name": "Desk lamp", "model": "L1", "firmware": "1.4.2", "features": ["dim", "colour"]},
    "/state": {"on": True, "brightness": 80, "colour": {"hue": 30, "saturation": 55}},
    "/sensors": {"sensors": [{"id": n, "name": f"sensor {n}", "value": n * 1.5} for n in range(4)]},
}
TEST = """
import aiohttp, pytest

REPLIES = {replies!r}


@pytest.mark.parametrize("number", range({count}))
async def test_lamp({fixture}, number):
    {setup}
    async with aiohttp.ClientSession() as session:
        for path, body in REPLIES.items():
            async with session.get({get}) as response:
                assert await response.json() == body
"""
STOPWATCH = """
import json, time
marks = []

def pytest_runtest_logfinish():
    marks.append((time.perf_counter(), time.process_time()))

def pytest_sessionfinish(session):
    each = [1000 * (last - first) / max(1, len(marks) - 1) for first, last in zip(marks[0], marks[-1])]
    (session.config.rootpath / "times.json").write_text(json.dumps(each))
"""
RULES = 'rules = [{"when": f"GET {path}", "reply": {"json": body}} for path, body in REPLIES.items()]\n'
OURS = "lan", ["fakelan", "fakelan_harness"]
# The fixture and its plugins, the lines that set the replies up, and the arguments of a GET.
FORMS = {
    "folder": (*OURS, 'lamp = lan.add("lamp")', "lamp.url + path"),
    "mapping": (*OURS, RULES + 'lamp = lan.add({"http": rules})', "lamp.url + path"),
    "new mapping": (
        *OURS,
        RULES + 'lamp = lan.add({"http": rules, "state": {"n": number}})',
        "lamp.url + path",
    ),
    "on": (
        *OURS,
        'lamp = lan.add()\nfor path, body in REPLIES.items(): lamp.on(f"GET {path}").reply(json=body)',
        "lamp.url + path",
    ),
    "tls": (
        *OURS,
        'lamp = lan.add("lamp", tls=True)\ntrust = lamp.tls.context',
        "lamp.url + path, ssl=trust",
    ),
    "aresponses": (
        "aresponses",
        ["aresponses"],
        'for path, body in REPLIES.items(): aresponses.add("lamp.example", path, "GET", body)',
        '"http://lamp.example" + path',
    ),
    "pytest-httpserver": (
        "httpserver",
        ["pytest_httpserver"],
        'for path, body in REPLIES.items(): httpserver.expect_request(path, "GET").respond_with_json(body)',
        "httpserver.url_for(path)",
    ),
}
WAYS = {
    "folder": "a folder",
    "mapping": "a mapping",
    "new mapping": "a mapping that differs in each test",
    "on": "`on()`",
}
PEERS = ("aresponses", "pytest-httpserver")


@contextmanager
def project() -> Iterator[Path]:
    """A user's project, with the device's folder."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (lamp := root / "fixtures/lamp").mkdir(parents=True)
        for path, body in REPLIES.items():
            (lamp / f"{path[1:]}.json").write_text(json.dumps(body))
        (root / "conftest.py").write_text(STOPWATCH)
        (root / "pytest.ini").write_text(
            "[pytest]\nasyncio_mode = auto\nasyncio_default_fixture_loop_scope = function\n"
        )
        time.sleep(2)  # a folder that was written just now is read again for each device
        yield root


def pytest_run(root: Path, form: str, count: int) -> tuple[float, float]:
    """The milliseconds of wall and processor time in each of `count` tests, which follow a first one."""
    fixture, plugins, setup, get = FORMS[form]
    test = root / f"test_{re.sub('[- ]', '_', form)}_{count}.py"
    if not test.exists():
        lines = setup.replace("\n", "\n    ")
        test.write_text(TEST.format(replies=REPLIES, count=count + 1, fixture=fixture, setup=lines, get=get))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        test.name,
        *(f"-p{name}" for name in ["asyncio", *plugins]),
    ]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"the test with {form} failed:\n{done.stdout[-3000:]}{done.stderr}")
    return tuple(json.loads((root / "times.json").read_text()))


def _compared(root: Path, forms: list[str]) -> dict[str, tuple[float, float]]:
    counts = {form: TLS_TESTS if form == "tls" else TESTS for form in forms}
    return interleaved(ROUNDS, **{form: partial(pytest_run, root, form, counts[form]) for form in forms})


def _add(name: str) -> float:
    with fakelan.Lan(reach=True) as lan:
        return timed(partial(lan.add, name))


def run() -> Iterator[dict]:
    with project() as root:
        each = _compared(root, list(FORMS))
        alone = {form: partial(timed, partial(pytest_run, root, form, 0)) for form in ("folder", *PEERS)}
        alone = interleaved(ROUNDS, **alone)
    for form, way in WAYS.items():
        for peer in PEERS:
            yield row(f"A whole test, with a device from {way}", each[form][0], "ms", peer, each[peer][0])
    for peer in PEERS:
        yield row("A pytest process with one such test", alone["folder"], "ms", peer, alone[peer])
    yield row("A whole test, with a device from a folder and TLS", each["tls"][0], "ms")
    for name, milliseconds in interleaved(ADDS, **{name: partial(_add, name) for name in bundled()}).items():
        yield row(f'`lan.add("{name}")`', milliseconds, "ms")


if __name__ == "__main__":
    with project() as folder:
        for form, (wall, processor) in _compared(folder, sys.argv[1:] or list(FORMS)).items():
            print(f"{form}: {wall:.2f} ms, and {processor:.2f} ms of processor time")
