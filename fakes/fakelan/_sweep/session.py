"""The sweep's part in a pytest session. It is loaded only once a test is to be swept."""

import inspect
import os
import sys
import unittest
from collections.abc import Generator
from typing import Any

import pytest

from .._clock import real
from .._errors import UsageError
from . import report, twins
from .settings import settings_of
from .sweep import NotSwept, Sweep

_PROGRESS_SECONDS = 10
_GOT_LAN = pytest.StashKey[bool]()


class Sweeper:
    """Takes a test through its first run and its sweep, and reports both as that one test."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def run(self, item: pytest.Function, nextitem: pytest.Item | None, timeout: Any) -> None:
        """`timeout` is pytest-timeout's setting for the whole test, which each run then gets anew."""
        twins.require_private_names(item)
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = twins.run_as_it_is(item)
        calls = [each for each in reports if each.when == "call" and not hasattr(each, "wasxfail")]
        is_meant = _uses_lan(item) or item.get_closest_marker("fakelan_sweep")
        if is_meant and calls and all(each.passed for each in reports):
            began = real.monotonic()
            self._sweep(item, calls[0], timeout)
            calls[0].duration += real.monotonic() - began
        last = twins.finish(item, nextitem)
        for each in [*reports[:-1], last] if last.failed and not reports[-1].failed else reports:
            item.ihook.pytest_runtest_logreport(report=each)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _sweep(self, item: pytest.Function, call: pytest.TestReport, timeout: Any) -> None:
        only, progress = self._config.getoption("fakelan_case"), _Progress(item)

        def before_run(done: int, known: int) -> None:
            progress.show(done, known)
            if timeout is not None:
                item.ihook.pytest_timeout_cancel_timer(item=item)
                item.ihook.pytest_timeout_set_timer(item=item, settings=timeout)

        notes: dict[str, Any] = {"lines": [], "findings": []}
        call.fakelan_sweep = notes  # type: ignore[attr-defined]  # xdist sends it along with the report
        try:
            settings = settings_of(item)
            self._check(item)
            result = Sweep(item, settings, before_run).run(only)
        except UsageError as error:
            call.outcome, call.longrepr = "failed", str(error)
        except NotSwept as why:
            notes["lines"] = [f"not swept: {why}"]
            is_marked = any(each.name == "fakelan_sweep" for each in item.own_markers)
            if (is_marked or only) and not self._is_recording:
                call.outcome, call.longrepr = "failed", f"this test can't be swept: {why}"
        else:
            notes["lines"] = report.summary(result, settings)
            groups = report.new_findings(result, settings)
            notes["findings"] = [[each.name, each.place] for each, _ in groups]
            if groups:
                call.outcome = "failed"
                call.longrepr = report.failure(result, settings, self._command(item), bool(only))
            elif only and result.not_reached:
                call.outcome, call.longrepr = "failed", f"the case {only!r} did not come about"
        finally:
            progress.clear()

    @property
    def _is_recording(self) -> bool:
        return bool(self._config.getoption("fakelan_record") != "none")

    def _check(self, item: pytest.Function) -> None:
        if self._is_recording:
            raise NotSwept("with --fakelan-record, each case could reach the real device")
        if not _uses_lan(item):
            raise NotSwept("it does not use the `lan` fixture")
        if hasattr(item.obj, "hypothesis"):
            raise NotSwept("Hypothesis runs it many times already")
        if item.cls and issubclass(item.cls, unittest.TestCase):
            raise NotSwept("unittest keeps the errors of a TestCase to itself")

    def _command(self, item: pytest.Item) -> list[str]:
        option = self._config.getoption
        return [
            "pytest",
            f"{os.path.relpath(item.path, self._config.invocation_params.dir)}::{item.nodeid.partition('::')[2]}",
            *(f"--fakelan-raises={name}" for name in option("fakelan_raises") or ()),
            *([f"--fakelan-seed={option('fakelan_seed')}"] if option("fakelan_seed") else []),
        ]

    # Registered last, this is the outermost wrapper. So the async plugins get the wrapped function.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if fixturedef.argname == "lan":
            request.node.stash[_GOT_LAN] = True
        run = request.node.stash.get(twins.RUN, None)
        if run is None:
            return (yield)
        with pytest.MonkeyPatch.context() as patch:
            if inspect.iscoroutinefunction(fixturedef.func) or inspect.isasyncgenfunction(fixturedef.func):
                patch.setattr(fixturedef, "func", run.wrap(fixturedef.func))
            value = yield
        run.take(value, request.addfinalizer)
        return value

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        """Innermost. So the run sees what other plugins put around a test, and its end while the clock is on."""
        __tracebackhide__ = True
        run = item.stash.get(twins.RUN, None)
        if run is None or not isinstance(item, pytest.Function):
            return (yield)
        with pytest.MonkeyPatch.context() as patch:
            if inspect.iscoroutinefunction(item.obj):
                patch.setattr(item, "obj", run.wrap(item.obj, is_test=True))
            try:
                return (yield)
            finally:
                run.end_of_test()


def _uses_lan(item: pytest.Function) -> bool:
    """Whether a test that has run named `lan`, or got it through `getfixturevalue`."""
    return "lan" in item.fixturenames or _GOT_LAN in item.stash


class _Progress:
    """A counter that overwrites itself on a terminal. In a log, or from a worker, a line now and then."""

    def __init__(self, item: pytest.Item) -> None:
        self._name = item.nodeid
        self._is_live = sys.stderr.isatty() and not hasattr(item.config, "workerinput")
        self._is_live &= item.config.getoption("capture") != "no"
        self._shown_at, self._width = real.monotonic(), 0

    def show(self, done: int, known: int) -> None:
        if known and real.monotonic() - self._shown_at > (0.1 if self._is_live else _PROGRESS_SECONDS):
            self._shown_at, text = real.monotonic(), f"case {done + 1} of {known}"
            self.clear()
            self._width = len(text) + 1 if self._is_live else 0
            print(
                f" {text}" if self._is_live else f"\n{self._name}: {text}",
                end="",
                file=sys.stderr,
                flush=True,
            )

    def clear(self) -> None:
        back, self._width = "\b" * self._width, 0
        print(back + " " * len(back) + back, end="", file=sys.stderr, flush=True)
