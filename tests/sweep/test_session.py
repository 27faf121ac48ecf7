"""The sweep within a pytest session: its options, other plugins, and cases that are stopped."""

import pytest

from support.meter_project import PLAIN, project
from support.projects import run_project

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
    is_cut_off = False

    async def open(self, device):
        self.reader, self.writer = await asyncio.open_connection(device.host, device.port)
        self.answered = asyncio.Event()

    async def ask(self):
        self.writer.write(b"power\\n")
        if not await self.reader.readline():
            self.is_cut_off = True
        self.answered.set()

    async def close(self):
        self.writer.close()
        await self.answered.wait()
        if self.is_cut_off:
            raise asyncio.CancelledError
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
    stuck = {"endless wait in Meter.ask", "endless wait in Meter.close", "CancelledError in Meter.close"}
    assert outcome.findings == {"test_ask": stuck}, outcome.output
    assert "come about" not in outcome.output
