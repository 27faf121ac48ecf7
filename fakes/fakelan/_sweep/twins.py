"""Runs a test again, as a twin: a new pytest item for the same function, with fresh fixtures.

All that the sweep needs of pytest's private names is here, and `require_private_names` checks for it first.
"""

import dataclasses
from functools import partial
from typing import Any

import pytest
from _pytest import runner

from .._clock import pytest_clock
from .run import Run

RUN = pytest.StashKey[Run]()


def require_private_names(item: pytest.Function) -> None:
    info, manager = getattr(item, "_fixtureinfo", None), getattr(item.session, "_fixturemanager", None)
    needs = {
        "runner.runtestprotocol": hasattr(runner, "runtestprotocol"),
        "FixtureManager.getfixturedefs": hasattr(manager, "getfixturedefs"),
        "Function._fixtureinfo": dataclasses.is_dataclass(info)
        and {"names_closure", "name2fixturedefs"} <= {field.name for field in dataclasses.fields(info)},
    }
    if gone := [name for name, is_there in needs.items() if not is_there]:
        pytest.exit(
            f"the sweep relies on {', '.join(gone)}, which pytest {pytest.__version__} lacks: upgrade fakelan",
            pytest.ExitCode.USAGE_ERROR,
        )


def run_as_it_is(item: pytest.Function) -> list[pytest.TestReport]:
    """The first run. It reports nothing yet, and leaves the fixtures of wider scopes standing."""
    return runner.runtestprotocol(item, log=False, nextitem=_twin(item, []))


def rerun(item: pytest.Function, run: Run) -> None:
    """Run a twin through pytest's three phases, and hand what they raise to the verdict."""
    twin = _twin(item, item.fixturenames)
    twin.stash[RUN] = run
    with run.watching():
        if _phase(twin, "setup", run):
            _phase(twin, "call", run)
        run.end_of_test()
        _phase(twin, "teardown", run, nextitem=item)
        twin.funcargs.clear()


def _phase(twin: pytest.Function, when: Any, run: Run, **arguments: Any) -> bool:
    is_fine = False
    try:
        getattr(twin.ihook, f"pytest_runtest_{when}")(item=twin, **arguments)
        is_fine = True
    except (KeyboardInterrupt, pytest.exit.Exception):
        raise
    except BaseException as error:
        run.verdict.ended(error)
    # Fixtures such as tmp_path read the report. It leaves the error out, since printing one takes long.
    twin.ihook.pytest_runtest_makereport(item=twin, call=pytest.CallInfo.from_call(lambda: None, when))
    return is_fine


def finish(item: pytest.Function, nextitem: pytest.Item | None) -> pytest.TestReport:
    """Tear down the wider scopes that the next test doesn't share, by way of a twin with no fixtures."""
    twin = _twin(item, [])
    hook = twin.ihook
    pytest.CallInfo.from_call(partial(hook.pytest_runtest_setup, item=twin), "setup", KeyboardInterrupt)
    hook.pytest_runtest_makereport(item=twin, call=pytest.CallInfo.from_call(lambda: None, "setup"))
    teardown = partial(hook.pytest_runtest_teardown, item=twin, nextitem=nextitem)
    call = pytest.CallInfo.from_call(teardown, "teardown", (KeyboardInterrupt, pytest.exit.Exception))
    report: pytest.TestReport = hook.pytest_runtest_makereport(item=twin, call=call)
    return report


def _twin(item: pytest.Function, fixtures: list[str]) -> pytest.Function:
    """With any fixtures at all, it has fakelan's clock among them."""
    definitions = dict(item._fixtureinfo.name2fixturedefs)
    if fixtures and "clock" not in fixtures:
        clocks = item.session._fixturemanager.getfixturedefs("clock", item) or ()
        definitions["clock"] = [each for each in clocks if each.func.__module__ == pytest_clock.__name__]
        fixtures = ["clock", *fixtures]
    assert item.parent
    twin: pytest.Function = type(item).from_parent(
        item.parent,
        name=item.name,
        originalname=item.originalname,
        callspec=getattr(item, "callspec", None),
        fixtureinfo=dataclasses.replace(
            item._fixtureinfo, names_closure=list(fixtures), name2fixturedefs=definitions
        ),
    )
    twin.own_markers = list(item.own_markers)
    return twin
