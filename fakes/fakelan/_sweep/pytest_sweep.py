"""The sweep's marker, options and summary. pytest loads this module in every suite, and the rest on use."""

from collections import Counter
from typing import Any

import pytest

_TIMEOUT = pytest.StashKey[Any]()
_SWEEPER = "fakelan-sweeper"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fakelan").addoption
    add(
        "--fakelan-sweep",
        action="store_true",
        help="run each test that uses lan again, for each exchange and each trouble that fits it",
    )
    add("--fakelan-no-sweep", action="store_true", help="run tests with the fakelan_sweep marker only once")
    add(
        "--fakelan-raises",
        action="append",
        metavar="NAME",
        help="an error that the client may raise in a sweep, such as wled.WLEDError (default: its package's own)",
    )
    add("--fakelan-fields", action="store_true", help="in a sweep, also spoil each field of each JSON reply")
    add("--fakelan-budget", type=int, metavar="N", help="the most cases in one test's sweep (default: 1000)")
    add("--fakelan-case", metavar="CASE", help="sweep only this case, and show its traceback and traffic")
    parser.addini("fakelan_raises", "the errors that the client may raise in a sweep", type="args")
    parser.addini("fakelan_accept", "findings that don't fail a sweep, one on each line", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "fakelan_sweep(raises=None, fields=False, strict=False, accept=[], budget=1000, repeats=2, "
        "run_limit=3600): run the test again for each exchange and each trouble that fits it",
    )


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> None:
    if not settings.func_only and _is_swept(item):
        item.stash[_TIMEOUT] = settings


def _is_swept(item: pytest.Item) -> bool:
    option = item.config.getoption
    if option("fakelan_no_sweep"):
        return False
    is_asked_for = option("fakelan_sweep") or option("fakelan_case")
    # With `request`, only the first run can tell whether the test gets `lan` through `getfixturevalue`.
    may_use_lan = {"lan", "request"} & set(getattr(item, "fixturenames", ()))
    return bool(item.get_closest_marker("fakelan_sweep") or (is_asked_for and may_use_lan))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if not (isinstance(item, pytest.Function) and _is_swept(item)):
        return None
    from .session import Sweeper

    plugins = item.config.pluginmanager
    if (sweeper := plugins.get_plugin(_SWEEPER)) is None:
        plugins.register(sweeper := Sweeper(item.config), _SWEEPER)
    sweeper.run(item, nextitem, item.stash.get(_TIMEOUT, None))
    return True


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [each for outcome in ("passed", "failed") for each in terminalreporter.stats.get(outcome, ())]
    swept = {each.nodeid: each.fakelan_sweep for each in reports if hasattr(each, "fakelan_sweep")}
    lines = [
        f"{test}: " + "\n  ".join(notes["lines"]) for test, notes in sorted(swept.items()) if notes["lines"]
    ]
    if sum(bool(notes["findings"]) for notes in swept.values()) > 1:
        findings = Counter(tuple(each) for notes in swept.values() for each in notes["findings"])
        lines += ["", "the findings of all tests, with the number of tests that have each:"]
        lines += [f"{count:4}  {name}: {place}" for (name, place), count in sorted(findings.items())]
    if lines:
        terminalreporter.section("fakelan sweep")
        terminalreporter.write_line("\n".join(lines))
