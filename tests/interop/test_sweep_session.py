"""Whole sweeps within a pytest session: the report, fixtures, budgets, and xdist."""

import re
import shlex

from support.meter_project import CLIENT, PLAIN, project
from support.projects import run_project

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
