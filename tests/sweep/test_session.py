"""The sweep within a pytest session: its report, its options, fixtures, and other plugins."""

import re
import shlex

import pytest

from support.projects import run_project

CLIENT = """
import json
import socket


def power(device):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(5)
        sock.sendto(b"power", (device.host, device.port))
        try:
            data = sock.recv(100)
        except TimeoutError:
            return None
    return json.loads(data.decode("latin-1"))["watts"]
"""
HEAD = """
import asyncio
import time

import pytest
from meter import power

sweep = pytest.mark.fakelan_sweep
METER = {"udp": [{"when": "power", "reply": {"json": {"watts": 5}}}]}
"""
PLAIN = """
def test_power(lan):
    meter = lan.add(METER, name="meter")
    # here
    assert power(meter) == 5
"""
REPORT = """\
the sweep has 1 finding in 12 cases

1. JSONDecodeError: Unterminated string starting at: line 1 column 2 (char 1)
   meter.py:14, in power
       return json.loads(data.decode("latin-1"))["watts"]
   case:    meter udp: cut body (and 4 more)
   paste:   lan.devices["meter"].trouble("udp: cut body")
   rerun:   pytest test_meter.py::test_power --fakelan-case='meter udp: cut body'
   accept:  "JSONDecodeError in power HASH"\
"""


def project(tests, **files):
    return {"meter.py": CLIENT, "test_meter.py": HEAD + tests, **files}


def test_the_switch_gives_a_report_whose_lines_do_what_they_say():
    report = run_project(project(PLAIN), "--fakelan-sweep").failures["test_power"]
    assert re.sub(r'\w{4}"$', 'HASH"', report) == REPORT
    line = dict(re.findall(r"^   (\w+): +(.*)", report, re.MULTILINE))

    rerun = run_project(project(PLAIN), *shlex.split(line["rerun"])[1:]).failures["test_power"]
    assert rerun.startswith("the sweep has 1 finding in 1 case\n")
    assert "assert power(meter) == 5" in rerun
    assert 'meter udp power -> {"wat [fault: cut body]' in rerun

    pasted = PLAIN.replace("# here", line["paste"]).replace("test_power", "test_pasted")
    accepted = f"@sweep(fields=True, accept=[{line['accept']}])" + PLAIN.replace("test_power", "test_more")
    moved = project(PLAIN + pasted + accepted, **{"meter.py": f"\n\n{CLIENT}"})
    outcome = run_project(moved)
    assert (outcome.failures["test_power"], outcome.summary("test_power")) == ("", "")
    assert "JSONDecodeError: Unterminated string" in outcome.failures["test_pasted"]
    assert re.findall(r"accept:  .(\w+)", outcome.failures["test_more"]) == ["TypeError", "KeyError"]
    assert "gave 3 findings (1 accepted)" in outcome.summary("test_more")


FIXTURES = """
pytestmark = sweep(raises=ValueError)
made = []


@pytest.fixture(scope="module")
def wide():
    made.append("wide")
    yield
    print("made:", made.count("wide"), made.count("narrow"), made.count("failing"))
    raise RuntimeError("in the last teardown")


@pytest.fixture
def meter(lan, wide):
    return lan.add(METER, name="meter")


class TestFresh:
    @pytest.mark.parametrize("number", [1])
    def test_fresh(self, meter, tmp_path, caplog, number):
        made.append("narrow")
        assert not vars(self) and not list(tmp_path.iterdir()) and not meter.journal
        self.used = (tmp_path / "used").mkdir()
        power(meter)


def test_failing(meter):
    made.append("failing")
    assert power(meter) == 6


@sweep
def test_once_only(meter):
    made.append("once")
    assert power(meter) and made.count("once") == 1


@sweep
def test_no_lan():
    pass


def test_no_traffic(meter):
    pass


@sweep(rises=KeyError)
def test_typo(meter):
    pass


@sweep(budget=3)
def test_budget(meter):
    for _ in range(5):
        power(meter)


@pytest.mark.skip
def test_last(meter):
    pass
"""


def test_fixtures_budgets_and_tests_that_are_not_swept():
    outcome = run_project(project(FIXTURES))
    failures = outcome.failures
    assert failures["test_fresh[1]"] == failures["test_no_traffic"] == failures["test_budget"] == ""
    assert "own checks" not in outcome.summary("TestFresh::test_fresh[1]")
    assert "made: 1 14 1" in outcome.output
    assert "in the last teardown" in failures["test_last"]
    assert "assert 5 == 6" in failures["test_failing"]
    assert "can't be swept: run again on the clock, with no trouble, it fails" in failures["test_once_only"]
    assert failures["test_no_lan"] == "this test can't be swept: it does not use the `lan` fixture"
    assert outcome.summary("test_no_traffic") == "not swept: it has no exchange with a device of `lan`"
    assert failures["test_typo"] == "the fakelan_sweep marker has no rises; did you mean 'raises'?"
    assert outcome.summary("test_budget").splitlines()[1:] == [
        "  skipped, over the budget of 3: 22 cases (22 at meter udp)",
        "  skipped, over repeats=2: 3 exchanges",
    ]


PLUGINS = """
@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def meter(lan):
    yield lan.add(METER, name="meter")


@pytest.mark.anyio
@pytest.mark.parametrize("number", [1, 2])
async def test_anyio(meter, number):
    await asyncio.to_thread(power, meter)
"""


def test_under_xdist_and_anyio():
    files = project(PLUGINS, **{"pytest.ini": "[pytest]\nfakelan_raises = KeyError"})
    options = ["--fakelan-sweep", "--fakelan-fields", "-n1"]
    outcome = run_project(files, *options, plugins=["anyio.pytest_plugin", "xdist.plugin"])
    assert outcome.failures["test_anyio[1]"].replace("[1]", "[2]") == outcome.failures["test_anyio[2]"], (
        outcome.output
    )
    assert re.findall(r"^ +2  (\w+) in power", outcome.output, re.MULTILINE) == [
        "JSONDecodeError",
        "TypeError",
    ]


TIMED = ["pytest_timeout", "pytest_asyncio.plugin"]
TIMEOUT = """
@pytest.mark.timeout(600)
@sweep(raises=ValueError, budget=2)
def test_power(lan):
    power(lan.add(METER))
"""
TIMERS = """
def pytest_timeout_set_timer(settings):
    print("timer of", settings.timeout)
"""


def test_each_run_has_the_whole_timeout():
    outcome = run_project(
        project(TIMEOUT, **{"conftest.py": TIMERS}), plugins=["pytest_timeout", "pytest_asyncio.plugin"]
    )
    assert outcome.output.count("timer of 600") == 4


@pytest.mark.parametrize("option", ["--fakelan-no-sweep", "--fakelan-record=all"])
def test_options_that_keep_a_marked_test_to_one_run(option):
    assert run_project(project(f"@sweep{PLAIN}"), option).failures == {"test_power": ""}


def test_a_missing_private_name_of_pytest_is_named(pytester, monkeypatch):
    from fakelan._sweep import twins

    item = pytester.getitem("def test_func(): pass")
    monkeypatch.delattr(twins.runner, "runtestprotocol")
    with pytest.raises(pytest.exit.Exception, match=r"relies on runner\.runtestprotocol"):
        twins.require_private_names(item)


BY_REQUEST = """
def test_late(request):
    power(request.getfixturevalue("lan").add(METER))


def test_never(request):
    pass
"""


def test_the_switch_sweeps_a_test_that_asks_for_lan_as_it_runs():
    outcome = run_project(project(BY_REQUEST), "--fakelan-sweep")
    assert outcome.findings == {"test_late": {"JSONDecodeError in power"}}, outcome.output
    assert outcome.failures["test_never"] == outcome.summary("test_never") == ""


STUCK_CLIENT = """
import asyncio


class Meter:
    async def open(self, device):
        self.reader, self.writer = await asyncio.open_connection(device.host, device.port)
        self.answered = asyncio.Event()

    async def ask(self):
        self.writer.write(b"power\\n")
        await self.reader.readline()
        self.answered.set()

    async def close(self):
        self.writer.close()
        await self.answered.wait()
"""
STUCK = """
import pytest
from meter import Meter

pytestmark = pytest.mark.MARK


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def meter(lan):
    meter = Meter()
    await meter.open(lan.add({"tcp": [{"when": "power", "reply": {"text": "5"}}]}, name="meter"))
    yield meter
    await meter.close()


@pytest.mark.fakelan_sweep(raises=OSError)
async def test_ask(meter):
    await meter.ask()


async def test_next(meter):
    await meter.ask()
"""


@pytest.mark.parametrize(
    ("mark", "plugin"), [("anyio", "anyio.pytest_plugin"), ("asyncio", "pytest_asyncio.plugin")]
)
def test_a_case_that_is_stopped_in_the_test_or_its_teardown_spoils_no_later_run(mark, plugin):
    files = {"meter.py": STUCK_CLIENT, "test_meter.py": STUCK.replace("MARK", mark)}
    outcome = run_project(files | {"pytest.ini": "[pytest]\nasyncio_mode = auto"}, plugins=[plugin])
    stuck = {"endless wait in Meter.ask", "endless wait in Meter.close"}
    assert outcome.findings == {"test_ask": stuck}, outcome.output
    assert "come about" not in outcome.output
