"""Lets tests in a row that use `lan` share its thread. pytest loads this module in every suite, and the rest on use.

The thread starts before their fixtures and ends after them. So no other test sees it, and nor does a check that
compares the threads before and after a test. Home Assistant allows no thread to outlive a test,
so there each LAN has its own.
"""

import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from .._intercept.pytest_reach import sockets_are_disabled, uses_lan


def _shares_loop(item: Any) -> bool:
    return uses_lan(item) and "clock" not in item.fixturenames and "homeassistant" not in sys.modules


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(
    item: pytest.Item, nextitem: pytest.Item | None
) -> Generator[None, object, object]:
    if not _shares_loop(item):
        return (yield)
    from .._net.loop_thread import LoopThread

    if not sockets_are_disabled():
        with suppress(OSError):  # the LAN will meet it too, and report it
            LoopThread.keep()
    try:
        return (yield)
    finally:
        if not _shares_loop(nextitem):
            LoopThread.let_go()


def pytest_sessionfinish() -> None:
    """A run may end before its next test."""
    if module := sys.modules.get("fakelan._net.loop_thread"):
        module.LoopThread.let_go()
