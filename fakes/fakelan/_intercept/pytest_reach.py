"""Holds reach and the guard from a test's first fixture to its last, and makes room beside pytest-socket.

pytest loads this module in every suite, so it imports the rest only for a test that uses `lan`.
"""

import sys
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .reach import Reach

_HOLD: "pytest.StashKey[Reach]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "fakelan_reach",
        "lead clients to the devices' real ports and names, and block the real network (default: true)",
        type="bool",
        default=True,
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "fakelan(reach=True, allow=[], journal_limit=10000): fakelan's settings for one test; allow adds hosts",
    )


def _uses_lan(item: pytest.Item) -> bool:
    """Whether a test asks for our `lan`, and not for a project's own fixture of that name."""
    info = getattr(item, "_fixtureinfo", None)
    definitions = info and info.name2fixturedefs.get("lan")
    return bool(definitions and definitions[-1].func.__module__ == "fakelan.pytest_plugin")


def _sockets_are_disabled() -> bool:
    import socket

    return socket.socket.__module__ == "pytest_socket"


def _settings(item: pytest.Item, markers: list[pytest.Mark]) -> dict[str, Any]:
    """The project's, with those of the test's markers over them."""
    setting = item.config.getini
    reach, allow = setting("fakelan_reach"), setting("fakelan_allow")
    for given in (each.kwargs for each in reversed(markers) if each.name == "fakelan"):
        more = given.get("allow", [])
        reach, allow = given.get("reach", reach), [*allow, *([more] if isinstance(more, str) else more)]
    return {"reach": reach, "allow": allow}


def _disables_sockets_itself(request: pytest.FixtureRequest, markers: list[pytest.Mark]) -> bool:
    return "socket_disabled" in request.fixturenames or "disable_socket" in [each.name for each in markers]


def _hold(item: pytest.Item, settings: dict[str, Any]) -> None:
    if _HOLD in item.stash or not settings["reach"]:
        return
    from .._errors import TrafficError
    from .reach import Reach

    if _sockets_are_disabled():  # for the whole suite; in this test, the guard takes over
        sys.modules["pytest_socket"].enable_socket()
    hold = item.stash[_HOLD] = Reach(allow=settings["allow"])

    def release() -> None:
        __tracebackhide__ = True
        del item.stash[_HOLD]
        hold.close()
        if problems := hold.guard.take_problems():
            raise TrafficError("\n".join(problems))

    item.addfinalizer(release)


def lan_arguments(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The `reach`, `allow` and `journal_limit` for the `lan` fixture."""
    from .._errors import UsageError

    __tracebackhide__ = True
    markers = list(request.node.iter_markers())
    ours = [each for each in markers if each.name == "fakelan"]
    if any(each.args or each.kwargs.keys() - {"reach", "allow", "journal_limit"} for each in ours):
        raise UsageError("the fakelan marker takes reach=, allow= and journal_limit=, and nothing else")
    if _disables_sockets_itself(request, markers):
        raise UsageError("lan needs sockets: take disable_socket or socket_disabled off this test")
    _hold(request.node, settings := _settings(request.node, ours))
    if _sockets_are_disabled():
        raise UsageError(
            "lan needs sockets, and pytest-socket has disabled them. Turn fakelan_reach on, replace "
            "--disable-socket with --allow-hosts=127.0.0.1, or give the test the socket_enabled fixture"
        )
    if hold := request.node.stash.get(_HOLD, None):
        hold.lend_guard()
    return {**settings, "journal_limit": _journal_limit(request.config, ours)}


def _journal_limit(config: pytest.Config, markers: list[pytest.Mark]) -> Any:
    """The nearest marker's, or the setting's."""
    from .._limits import JOURNAL_ENTRIES

    for marker in markers:
        if (limit := marker.kwargs.get("journal_limit")) is not None:
            return limit
    setting = str(config.getini("fakelan_journal_limit") or JOURNAL_ENTRIES).replace("_", "")
    return int(setting) if setting.isdecimal() else setting


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> None:
    """A fixture that comes before `lan` may already open the client."""
    item = request.node
    if _HOLD not in item.stash and _uses_lan(item) and fixturedef.scope == "function":
        markers = list(item.iter_markers())
        if not _disables_sockets_itself(request, markers):
            _hold(item, _settings(item, markers))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if hold := item.stash.get(_HOLD, None):
        item.addfinalizer(hold.renew)
