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


def _settings(item: pytest.Item) -> dict[str, Any]:
    settings = {"reach": item.config.getini("fakelan_reach"), "allow": item.config.getini("fakelan_allow")}
    for marker in reversed(list(item.iter_markers("fakelan"))):
        more = marker.kwargs.get("allow", [])
        settings["allow"] = [*settings["allow"], *([more] if isinstance(more, str) else more)]
        settings["reach"] = marker.kwargs.get("reach", settings["reach"])
    return settings


def _sockets_are_disabled() -> bool:
    import socket

    return socket.socket.__module__ == "pytest_socket"


def _disables_sockets_itself(request: pytest.FixtureRequest) -> bool:
    return "socket_disabled" in request.fixturenames or bool(
        request.node.get_closest_marker("disable_socket")
    )


def _hold(request: pytest.FixtureRequest) -> None:
    item = request.node
    if _HOLD in item.stash or _disables_sockets_itself(request) or not (settings := _settings(item))["reach"]:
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
    """The `reach` and `allow` for the `lan` fixture."""
    from .._errors import UsageError

    __tracebackhide__ = True
    if any(
        each.args or each.kwargs.keys() - {"reach", "allow", "journal_limit"}
        for each in request.node.iter_markers("fakelan")
    ):
        raise UsageError("the fakelan marker takes reach=, allow= and journal_limit=, and nothing else")
    if _disables_sockets_itself(request):
        raise UsageError("lan needs sockets: take disable_socket or socket_disabled off this test")
    _hold(request)
    if _sockets_are_disabled():
        raise UsageError(
            "lan needs sockets, and pytest-socket has disabled them. Turn fakelan_reach on, replace "
            "--disable-socket with --allow-hosts=127.0.0.1, or give the test the socket_enabled fixture"
        )
    if hold := request.node.stash.get(_HOLD, None):
        hold.lend_guard()
    return _settings(request.node)


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> None:
    """A fixture that comes before `lan` may already open the client."""
    if fixturedef.scope == "function" and "lan" in request.fixturenames:
        definitions = request.node._fixtureinfo.name2fixturedefs.get("lan")
        if definitions and definitions[-1].func.__module__ == "fakelan.pytest_plugin":
            _hold(request)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if hold := item.stash.get(_HOLD, None):
        item.addfinalizer(hold.renew)
