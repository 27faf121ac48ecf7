"""Decides what the end of one run means: nothing, a failure of the test's own checks, or a finding."""

import ast
import linecache
import re
import traceback
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import pytest

from .._errors import FakelanError, ProgramError, WaitTimeout
from .places import Line, Owner, Places, Stack, raised_at

WAITS = "endless wait"
_CLEANS_UP = re.compile(
    "close|stop|shut|disconnect|cancel|unload|unsub|exit|clean|abort|terminate|release|dispose|tear", re.I
)


class Finding(NamedTuple):
    """One thing that went wrong, at one line. It holds only text, so that it keeps nothing of a run alive.

    `name` is what `accept` takes. It stays the same while the line does, wherever the line moves.
    """

    name: str
    place: str
    summary: str
    source: str
    details: str = ""


class Stopped(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """Ends a run whose finding is noted already. It is no `Exception`, so no client catches it by mistake.

    It is one of pytest's outcomes, because at any other `BaseException` pytest abandons the teardown, and
    anyio its runner. The next run would then get this one's fixtures.
    """


class Verdict:
    """What one run came to. `failure` says how the test's own checks failed, if they did.

    With `raises` None, the client may raise the errors that its own package defines.
    """

    def __init__(self, places: Places, raises: tuple[type[BaseException], ...] | None, strict: bool) -> None:
        self.places = places
        self.findings: list[Finding] = []
        self.failure = ""
        self.raised = ""  # the declared error that ended the run
        self.skipped_cleanup = False
        self.timed_out_at: Stack = []  # the last blocking read that timed out
        self._raises, self._strict = raises, strict

    def add(self, kind: str, summary: str, stack: Stack, details: str = "") -> None:
        line = self.places.in_client(stack) or next(reversed(self.places.in_test(stack) or stack), None)
        if line is None:
            self.findings.append(Finding(kind, "", summary, "", details))
            return
        function = line.code.co_qualname.replace(".<locals>", "")
        function = re.sub(r"\.<(list|dict|set)comp>", "", function)  # Python 3.12 has no frames for these
        name = f"{kind} in {function} {sha256(line.source.encode()).hexdigest()[:4]}"
        place = f"{self.places.shown(line)}, in {function}"
        self.findings.append(Finding(name, place, summary, line.source, details))

    def waited(self, stack: Stack, summary: str) -> None:
        """The run was stopped here. A test that waits for something itself has only missed what it expects."""
        if self.places.in_client(stack):
            self.add(WAITS, summary, stack)
        else:
            self._failed("endless wait", "the test waits for ever", stack)

    def ended(self, error: BaseException) -> None:
        """Take in an error that left the test or a fixture."""
        stack = raised_at(error)
        self.skipped_cleanup |= any(map(_skips_cleanup, self.places.in_test(stack)))
        for each, at in _leaves(error, []):
            self._judge(each, at)

    def died(self, error: BaseException, what: str, origin: Stack) -> None:
        """Take in an error that nobody saw. What the test itself started may end as the test may."""
        for each, stack in _leaves(error, []):
            if isinstance(each, Stopped) or (origin and not self.places.in_client(origin)):
                self._judge(each, stack)
            else:
                at = stack if self.places.in_client(stack) else origin or stack
                self.add(type(each).__name__, f"{what} died of {_text(each)}", at, self._trace(each))

    def _judge(self, error: BaseException, stack: Stack) -> None:
        # asyncio hands on a job's TimeoutError as a copy, with no traceback.
        if type(error) is TimeoutError and "timed out" in str(error) and not self.places.in_client(stack):
            stack = stack + self.timed_out_at
        client, kind = self.places.in_client(stack), type(error).__name__
        if isinstance(error, Stopped | pytest.skip.Exception | pytest.xfail.Exception):
            return
        if limit := next(filter(_is_clocks_limit, _causes(error)), None):
            text = re.sub(r"^the wait in .*?:\d+ ", "the client's wait ", str(limit).partition("\n")[0])
            self.add(WAITS, text, [*stack, *raised_at(limit)])
        elif self._is_declared(error, stack):
            self.raised = _text(error)
        elif _is_crash(error) or (client and not self._is_tests_check(error, stack)):
            self.add(kind, _text(error), stack, self._trace(error))
        else:
            self._failed(kind, _text(error), stack)

    def _failed(self, kind: str, text: str, stack: Stack) -> None:
        self.failure = self.failure or text
        if self._strict:
            self.add(kind, text, self.places.in_test(stack))

    def _is_declared(self, error: BaseException, stack: Stack) -> bool:
        if self._raises is not None:
            return isinstance(error, self._raises)
        client = self.places.in_client(stack)
        packages = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
        return client is not None and client.package in packages

    def _is_tests_check(self, error: BaseException, stack: Stack) -> bool:
        """Whether a check raised it that the client only called, as one in a callback."""
        owners = [owner for line in stack if (owner := self.places.owner(line)) is not Owner.NOBODY]
        is_check = isinstance(error, AssertionError | pytest.fail.Exception)
        return is_check and owners[-1] is Owner.TEST

    def _trace(self, error: BaseException) -> str:
        lines = [line for line in raised_at(error) if self.places.owner(line) is not Owner.NOBODY]
        shown = [f"{self.places.shown(each)}, in {each.code.co_name}\n    {each.source}" for each in lines]
        return "\n".join([*shown, *traceback.format_exception_only(error)]).rstrip()


def _text(error: BaseException) -> str:
    first = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first:.200}".removesuffix(": ")


def _leaves(error: BaseException, above: Stack) -> Iterator[tuple[BaseException, Stack]]:
    stack = above + raised_at(error)
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _leaves(each, stack)
    else:
        yield error, stack


def _causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is each for each in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _is_clocks_limit(error: BaseException) -> bool:
    """`WaitTimeout` is a `TimeoutError`, so a client may have wrapped it in an error of its own."""
    if isinstance(error, Stopped) or not isinstance(error, WaitTimeout | pytest.fail.Exception):
        return False
    modules = [line.module for line in raised_at(error) if line.package != "_pytest"]
    return bool(modules) and modules[-1].startswith("fakelan._clock.")


def _is_crash(error: BaseException) -> bool:
    """Whether fakelan reports, for code with no line on the stack, that a program or a plugin broke."""
    is_plugins = isinstance(error, FakelanError) and type(error).__name__ == "PluginFailure"
    return is_plugins or isinstance(error, ProgramError)


@cache
def _skips_cleanup(line: Line) -> bool:
    """Whether an error at this line of a test keeps it from a later call such as `close()`."""
    try:
        tree = ast.parse("".join(linecache.getlines(line.code.co_filename)))
    except SyntaxError:  # the file has changed since it was loaded
        return True
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt) and node.lineno <= line.number <= (node.end_lineno or 0)
    ]
    functions = [node for node in around if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    finals = [step for node in around if isinstance(node, ast.Try) for step in node.finalbody]
    sure = {node for step in finals for node in ast.walk(step)}
    return any(
        isinstance(node, ast.Call)
        and node.lineno > line.number
        and node not in sure
        and _CLEANS_UP.search(ast.unparse(node.func).rpartition(".")[2])
        for function in functions[-1:]
        for node in ast.walk(function)
    )
