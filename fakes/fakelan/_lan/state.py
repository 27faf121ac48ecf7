"""Ties the views of a state to the device that holds it."""

import weakref
from collections.abc import Callable
from typing import Any

from .device_server import DeviceServer
from .state_views import DictView, Home, View, tree_lock


class DeviceHome(Home):
    """A device's state. Handlers have a tree of views apart from the test's.

    So to the test, a value that a handler replaces has been changed by the device, and its views follow.
    """

    def __init__(self, server: DeviceServer) -> None:
        self._server = server
        self._roots: weakref.WeakValueDictionary[bool, View] = weakref.WeakValueDictionary()
        server.engine.on_state = self._show

    def root(self) -> Any:
        """The view of the whole state."""
        is_handler = self._server.lan.loop.is_current
        with tree_lock:
            if (view := self._roots.get(is_handler)) is None:
                view = self._roots[is_handler] = DictView(self, None, self._server.engine.state)
            return view

    def _show(self, state: dict[str, Any]) -> None:
        with tree_lock:
            for is_handler in (False, True):
                if (view := self._roots.get(is_handler)) is not None:
                    view._show(state)

    def settle(self) -> None:
        self._server.lan.call_here(lambda: None)

    def write(self, change: Callable[[Any], Any]) -> None:
        self._server.lan.loop.call(lambda: self._server.write(change))
