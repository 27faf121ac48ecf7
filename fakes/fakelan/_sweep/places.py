"""Tells the client's lines from the test's, and picks the one line of a stack that a finding belongs to."""

import asyncio
import gc
import linecache
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .._clock.callers import is_tool

_INSTALLED = ("site-packages", "dist-packages")
# What clients are built on. A function of the tests that calls one of these is a client itself.
_TRANSPORTS = ("aiohttp", "httpx", "requests", "urllib3", "websockets")

# Awaitables of the interpreter's, which show only to the collector what they wrap.
_WRAPPERS = ("async_generator_asend", "async_generator_athrow", "anext_awaitable", "coroutine_wrapper")


class Line(NamedTuple):
    """One line of a stack."""

    code: CodeType
    number: int
    module: str

    @classmethod
    def of(cls, frame: FrameType, number: int | None = None) -> "Line":
        return cls(frame.f_code, number or frame.f_lineno or 0, frame.f_globals.get("__name__") or "")

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def source(self) -> str:
        return linecache.getline(self.code.co_filename, self.number).strip()


Stack = list[Line]  # outermost first


class Owner(Enum):
    NOBODY = auto()  # Python, pytest, fakelan and generated code
    TEST = auto()
    PROJECT = auto()
    LIBRARY = auto()


def frames_of(frame: FrameType | None) -> list[FrameType]:
    """The frames that lead to this one, from where its task or test began."""
    frames = []
    while frame is not None and frame.f_code.co_qualname not in ("Handle._run", "_multicall"):
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def stack_of(frame: FrameType | None) -> Stack:
    return [Line.of(each) for each in frames_of(frame)]


def raised_at(error: BaseException) -> Stack:
    """Its traceback, below the hooks of pytest's plugins, which are no client's."""
    lines: list[tuple[FrameType, int]] = []
    for line in traceback.walk_tb(error.__traceback__):
        if line[0].f_code.co_name == "_multicall" or line[0].f_code.co_name.startswith("pytest_"):
            lines.clear()
        else:
            lines.append(line)
    return [Line.of(*line) for line in lines]


def waiting_at(task: "asyncio.Future[Any]", seen: frozenset[object] = frozenset()) -> Stack:
    """Where a task is suspended, and on through the task that it waits for."""
    stack, awaited = [], [getattr(task, "_fut_waiter", None)]
    step = task.get_coro() if isinstance(task, asyncio.Task) else None
    for frame in _suspended(step):
        stack.append(Line.of(frame))
        if stack[-1].package in ("asyncio", "fakelan"):  # wait_for and its kin wait on a future of their own
            awaited += frame.f_locals.values()
    seen |= {task}
    inner = [waiting_at(each, seen) for each in _tasks_in(awaited) if not (each.done() or each in seen)]
    return stack + max(inner, key=lambda lines: [(each.module, each.number) for each in lines], default=[])


def _suspended(step: object) -> Iterator[FrameType]:
    """The frames of a coroutine or generator, and of those that it awaits in turn."""
    if type(step).__name__ in _WRAPPERS:
        for inner in gc.get_referents(step)[:1]:
            yield from _suspended(inner)
    for own, awaited in (("cr_frame", "cr_await"), ("ag_frame", "ag_await"), ("gi_frame", "gi_yieldfrom")):
        if frame := getattr(step, own, None):
            yield frame
            yield from _suspended(getattr(step, awaited))


def _tasks_in(values: Iterable[Any]) -> Iterator["asyncio.Task[Any]"]:
    for value in values:
        if isinstance(value, asyncio.TaskGroup):
            value = getattr(value, "_tasks", ())
        group = getattr(value, "_children", [value]) if asyncio.isfuture(value) else value
        if isinstance(group, list | set):
            yield from (each for each in group if isinstance(each, asyncio.Task))


def _unit(line: Line) -> tuple[str, str]:
    """The file and name of a method's class, or of any other function."""
    name = line.code.co_qualname
    owner = name.rpartition(".")[0]
    is_method = owner and not owner.endswith("<locals>") and not owner.startswith("Test")
    return line.code.co_filename, owner if is_method else name


class Places:
    """Whose each line is, in a project under `root`."""

    def __init__(self, root: Path, test_file: Path) -> None:
        self._root, self._test_file = root, test_file
        self._owner = cache(self._find_owner)
        self._inline: set[tuple[str, str]] = set()  # the classes and functions in test files that are clients

    def note_socket(self, origin: Stack) -> None:
        """Learn, from the stack that opens a socket, which of the tests' own functions are a client."""
        is_thread = bool(origin) and origin[0].package == "threading"
        client, helpers = self.in_client(origin), self.in_test(origin)[0 if is_thread else 1 :]
        if helpers and (client is None or client.package in _TRANSPORTS):
            self._inline.add(_unit(helpers[-1]))

    def owner(self, line: Line) -> Owner:
        return self._owner(line.code.co_filename, line.module)

    def _find_owner(self, file: str, module: str) -> Owner:
        path, package = Path(file), module.partition(".")[0]
        if path == self._test_file or path.name == "conftest.py" or path.name.startswith("test_"):
            return Owner.TEST
        is_ours = is_tool(package) or package == "fakelan_harness" or package.startswith("pytest")
        if is_ours or package in sys.stdlib_module_names or file.startswith("<"):
            return Owner.NOBODY
        if any(part in _INSTALLED for part in path.parts):
            return Owner.NOBODY if package == "anyio" else Owner.LIBRARY
        folders = path.relative_to(self._root).parts[:-1] if path.is_relative_to(self._root) else ()
        return Owner.TEST if {"test", "tests"} & set(folders) else Owner.PROJECT

    def in_client(self, stack: Stack) -> Line | None:
        """The client's innermost line, or None if the stack has only the test's own.

        The client is the project's code, or one that the tests define. Failing those, it is the library that
        the test called, and not the libraries which that one uses.
        """
        own, libraries = [], []
        for line in stack:
            owner = self.owner(line)
            if owner is Owner.LIBRARY:
                libraries.append(line)
            elif owner is Owner.PROJECT or (owner is Owner.TEST and _unit(line) in self._inline):
                own.append(line)
        if own or not libraries:
            return own[-1] if own else None
        # A closure around the call is a decorator, such as one that retries, and often from another library.
        called = next((line for line in libraries if "<locals>" not in line.code.co_qualname), libraries[0])
        return next(line for line in reversed(libraries) if line.package == called.package)

    def in_test(self, stack: Stack) -> Stack:
        return [line for line in stack if self.owner(line) is Owner.TEST]

    def shown(self, line: Line) -> str:
        path = Path(line.code.co_filename)
        for number, part in enumerate(path.parts):
            if part in _INSTALLED:
                return f"{'/'.join(path.parts[number + 1 :])}:{line.number}"
        return f"{str(path).removeprefix(f'{self._root}{os.sep}')}:{line.number}"
