"""The `start_program`, `start_host` and `hook_chain` fixtures, and a plugin's part of a failure report.

pytest loads this module in every suite, so the harness itself is imported only for a test that uses it.
"""

import inspect
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import pytest

from . import _report

if TYPE_CHECKING:
    from ._cleanup import HostCleanup
    from ._programs import ProgramStarter
    from .hooks.chain import HookChain
    from .host.api import PluginTestHost

_PROGRAMS = pytest.StashKey["ProgramStarter"]()
_AS_IT_IS = nullcontext()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("fakelan_events", "the events that plugins may hook", type="args")
    parser.addini("fakelan_operations", "the host operations that plugins may call", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "hook_chain(events, operations, tier, timeout): settings of the hook_chain fixture"
    )


def _clock_and_lan_first(request: pytest.FixtureRequest) -> object:
    """Whatever the order of the test's arguments, these two begin earlier and end later. Gives the clock."""
    clock, _ = (request.getfixturevalue(n) if n in request.fixturenames else None for n in ("clock", "lan"))
    return clock


@pytest.fixture
def _host_cleanup(request: pytest.FixtureRequest) -> "Iterator[HostCleanup]":
    import fakelan

    from ._cleanup import HostCleanup

    clock = _clock_and_lan_first(request)
    cleanup = HostCleanup(clock if isinstance(clock, fakelan.Clock) else None)
    yield cleanup
    cleanup.close()


@pytest.fixture
def start_host(_host_cleanup: "HostCleanup") -> "Callable[..., Awaitable[PluginTestHost]]":
    """`await start_host(Plugin, config)`: `PluginTestHost.start` on the test's clock, stopped with the test."""
    return _host_cleanup.start_host


@pytest.fixture
def start_program(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> "Iterator[ProgramStarter]":
    """`start_program(command, env=, files=, ready=)`: a `fakelan.Program` that is started, and ends with the test."""
    from ._programs import ProgramStarter

    starter = ProgramStarter(_clock_and_lan_first(request), request.path.parent, tmp_path_factory.mktemp)
    request.node.stash[_PROGRAMS] = starter
    yield starter
    del request.node.stash[_PROGRAMS]
    starter.close()


@pytest.fixture
def hook_chain(request: pytest.FixtureRequest, _host_cleanup: "HostCleanup") -> "HookChain":
    """A `HookChain` that is stopped with the test, which it gives 5 s of real time."""
    from ._cleanup import FixtureChain

    settings: dict[str, Any] = {
        "events": request.config.getini("fakelan_events"),
        "operations": request.config.getini("fakelan_operations"),
    }
    names = {*settings, "tier", "timeout"}
    for marker in reversed(list(request.node.iter_markers("hook_chain"))):
        if marker.args or not marker.kwargs.keys() <= names:
            pytest.fail(f"the hook_chain marker takes the keywords {', '.join(sorted(names))}", pytrace=False)
        settings |= marker.kwargs
    return FixtureChain(_host_cleanup, **settings)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol() -> Generator[None, object, object]:
    outer, report = _report.current, _report.Report()
    _report.current = report
    # The host of a fixture with a wider scope can fail each test that it lives through.
    report.hosts, _report.outliving = _report.outliving, []
    try:
        return (yield)
    finally:
        _report.outliving = [host for host in report.hosts if not host.stopped]
        _report.current = outer


@contextmanager
def _cleaning(item: pytest.Item, cleanup: "HostCleanup") -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        if isinstance(item, pytest.Function) and inspect.iscoroutinefunction(item.obj):
            patch.setattr(item, "obj", cleanup.around(item.obj))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    cleanup = getattr(item, "funcargs", {}).get("_host_cleanup")
    hosts = _report.current.hosts if _report.current else []
    starter = item.stash.get(_PROGRAMS, None)
    try:
        with _cleaning(item, cleanup) if cleanup else _AS_IT_IS, starter.checking() if starter else _AS_IT_IS:
            result = yield
    finally:
        problems = [problem for host in hosts for problem in host.unreported()]
    if problems:  # of a host that the test did not stop
        from ._errors import PluginFailure

        raise PluginFailure("\n".join(problems))
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    # With the `lan` fixture, the lines stand in its report, beside the traffic.
    alone = "lan" not in getattr(item, "fixturenames", ())
    if report.failed and alone and _report.current and _report.current.lines:
        report.sections.append(("plugin host", _report.current.text()))
    if report.failed and alone and (starter := item.stash.get(_PROGRAMS, None)):
        report.sections += [
            (f"output of {each.name}", "\n".join(each.output[-200:])) for each in starter.programs
        ]
    return report
