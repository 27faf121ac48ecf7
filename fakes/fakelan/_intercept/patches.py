"""Replaces attributes and variables, and puts them back, among other tools that replace the same ones."""

import os
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import MethodDescriptorType
from typing import Any

Call = Callable[..., Any]

_INHERITED = object()


@cache
def library(name: str) -> Any:
    """A module to patch, or None if it is not installed. It is imported now, since a client may do so later."""
    try:
        return import_module(name)
    except ImportError:
        return None


class Patches:
    """One set of replacements, which are undone together.

    A handler gets the function that it replaced, then that function's arguments.
    """

    def __init__(self) -> None:
        self._active = True
        self._lock = threading.Lock()
        self._made: dict[tuple[Any, str], tuple[Call, Call, Any]] = {}
        self._variables: dict[str, str | None] = {}
        self._undoing: list[Callable[[], None]] = []

    def wrap(self, owner: Any, name: str, handler: Call) -> None:
        """Does nothing if the platform has no such function, or it is wrapped already."""
        original = getattr(owner, name, None)
        if original is None or (owner, name) in self._made:
            return

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # Someone may have kept a reference, or may put it back after we have gone.
            __tracebackhide__ = True
            return handler(original, *args, **kwargs) if self._active else original(*args, **kwargs)

        with self._lock:
            if self._active and (owner, name) not in self._made:
                self._made[owner, name] = handler, wrapper, vars(owner).get(name, _INHERITED)
                setattr(owner, name, wrapper)

    def on_undo(self, undo: Callable[[], None]) -> None:
        """For a change that was made in some other way."""
        self._undoing.append(undo)

    def set_variable(self, name: str, value: str) -> None:
        self._variables.setdefault(name, os.environ.get(name))
        os.environ[name] = value

    def renew(self, owner: Any, name: str) -> None:
        """Wrap again what another tool has set back to the base class's method."""
        method = getattr(owner, name)
        is_reset = isinstance(method, MethodDescriptorType) or method is getattr(owner.__base__, name, None)
        if is_reset and (owner, name) in self._made:
            self.wrap(owner, name, self._made.pop((owner, name))[0])

    def undo(self) -> None:
        """What has been replaced again since is left to whoever did that."""
        with self._lock:
            self._active = False
            for (owner, name), (_, wrapper, before) in self._made.items():
                if vars(owner).get(name) is not wrapper:
                    continue
                if before is _INHERITED:
                    delattr(owner, name)
                else:
                    setattr(owner, name, before)
            self._made.clear()
            while self._undoing:
                self._undoing.pop()()
            while self._variables:  # last first, since Windows takes two spellings for one name
                name, value = self._variables.popitem()
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
