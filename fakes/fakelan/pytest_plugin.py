"""The pytest plugin. Every suite that has fakelan installed loads it, so it imports the rest only on use."""

import os
import sys
from collections.abc import Generator, Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ._lan.lan import Lan

_PARTS = ("_unawaited", "_clock.pytest_clock", "_intercept.pytest_reach", "_sweep.pytest_sweep")
_LAN = pytest.StashKey["Lan"]()
_TAKES = pytest.StashKey[dict[Any, Any]]()
_TESTS = ("fakelan.protocol.contract", "fakelan.protocol._fault_checks")
pytest.register_assert_rewrite(*_TESTS)


class _AsWritten:
    """Keeps pytest from rewriting the asserts in fakelan's own modules, as it does for a plugin's package.

    They load on first use, on any thread, and rewriting parses them: that is slow, and Python 3.11 raises
    SystemError if two threads parse at once.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_ours = name.startswith(("fakelan.", "fakelan_harness.")) and name not in _TESTS
        return PathFinder.find_spec(name, path) if is_ours else None


sys.meta_path.insert(0, _AsWritten)


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    """For each name in `pytest_plugins`, pytest would search all installed packages."""
    if getattr(plugin, "__name__", None) == __name__:
        for name in (f"fakelan.{part}" for part in _PARTS):
            manager.register(import_module(name), name)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("fakelan").addoption(
        "--fakelan-seed",
        type=int,
        default=0,
        metavar="N",
        help="the seed for faults that go by chance (default: 0)",
    )
    parser.getgroup("fakelan").addoption(
        "--fakelan-record",
        choices=("none", "once", "new_episodes", "all"),
        default="none",
        help="when lan.add(name, record=URL) talks to the real device (default: none)",
    )
    parser.addini("fakelan_fixtures", "folders in which lan.add looks for a device's name", type="paths")
    parser.addini("fakelan_journal_limit", "how many entries each device's journal keeps (default: 10000)")
    parser.addini("fakelan_allow", "hosts and networks outside loopback that tests may reach", type="args")


@pytest.fixture
def lan(request: pytest.FixtureRequest) -> Iterator["Lan"]:
    """A `fakelan.Lan` of this test's own. An unmatched message or a failed rule fails the test."""
    from ._clock.clock import Clock
    from ._clock.pytest_clock import LAN_KEEPS_REAL_TIME
    from ._format.sources import FOLDERS
    from ._intercept.pytest_reach import lan_arguments
    from ._lan.lan import Lan

    config = request.config
    clock = request.getfixturevalue("clock") if "clock" in request.fixturenames else None
    request.node.stash[LAN_KEEPS_REAL_TIME] = clock is None
    folders = config.getini("fakelan_fixtures") or [
        os.path.join(os.path.dirname(request.path), "fixtures"),
        *(os.path.join(config.rootpath, folder) for folder in FOLDERS),
    ]
    with Lan(
        clock=clock if isinstance(clock, Clock) else None,
        seed=config.getoption("fakelan_seed"),
        **lan_arguments(request),
        folders=list(dict.fromkeys(folders)),
        record_mode=config.getoption("fakelan_record"),
    ) as network:
        network._takes = config.stash.setdefault(_TAKES, {})
        network._has_failed = True  # until the test's report says otherwise; an interrupted one has none
        request.node.stash[_LAN] = network
        yield network


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """Fails the test itself, and not its teardown. If it failed anyway, the problems join its error."""
    __tracebackhide__ = True
    network = item.stash.get(_LAN, None)
    if network is None:
        return (yield)
    from ._errors import TrafficError

    try:
        result = yield
    except BaseException as error:
        try:
            network.check()
        except TrafficError as problems:
            error.add_note(str(problems))
        raise
    try:
        network.check()
    except TrafficError as problems:
        raise pytest.fail.Exception(str(problems), pytrace=False) from None
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    network = item.stash.get(_LAN, None)
    if network and report.failed:
        report.sections.append(("fakelan traffic", network.report()))
    if network and report.when == "call":
        network._has_failed = not (report.passed or hasattr(report, "wasxfail"))
    if network and report.when == "teardown":
        del item.stash[_LAN]  # pytest keeps its items to the end of the run
    return report


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if summaries := [take.summary for take in config.stash.get(_TAKES, {}).values() if take.summary]:
        terminalreporter.section("fakelan recordings")
        terminalreporter.write_line("\n".join(summaries))
