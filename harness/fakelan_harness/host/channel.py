"""The host's end of a runtime: sends it messages, records its answers and waits for them."""

import asyncio
import itertools
import pickle
from collections.abc import Callable, Coroutine
from datetime import datetime, timedelta
from typing import Any, TypeVar

import fakelan

from .. import _report
from .._errors import PluginError, failure
from ..plugin.messages import Message

T = TypeVar("T")
Pending = Coroutine[Any, Any, T]


def note(clock: fakelan.Clock, source: str, text: str) -> None:
    """Put a line in the report of a failing test: beside the devices' traffic, if there is a LAN."""
    if lan := fakelan.Lan.current():
        lan.log(source, text)
    if _report.current:
        _report.current.write(
            f"{datetime.fromtimestamp(clock.now()):%H:%M:%S.%f}"[:-3] + f"  {source}  {text}"
        )


class Channel:
    """The record of all that one plugin sent, and the requests that wait for its answer."""

    def __init__(
        self, name: str, clock: fakelan.Clock, timeout: float, pending: Callable[[], list[str]]
    ) -> None:
        self.sent: list[Message] = []
        self.store: dict[str, Any] = {}
        self.status: Message = {"status": "running"}
        self._problems: list[str] = []
        self.timeout = timeout
        self.deliver: Callable[[str, int, Message], None]  # set by whoever connects the runtime
        self._name = name
        self._clock = clock
        self._pending = pending
        self._ids = itertools.count(1)
        self._waiters: dict[asyncio.Future[Any], Callable[[Message], bool]] = {}

    def record(self, message: Message, error: BaseException | None = None) -> None:
        """Take a message from the plugin. `error` is the exception behind a failure, for its traceback."""
        try:
            message = _piped(message)
        except Exception as cause:
            self.problem(f"a {message['type']} message holds data that can't leave the process: {cause}")
            raise PluginError(self._problems[-1]) from None
        self.sent.append(message)
        match message:
            case {"type": "store.set", "key": key, "value": value}:
                self.store[key] = _piped(value)
            case {"type": "store.delete", "key": key}:
                self.store.pop(key, None)
            case {"type": "status"}:
                self.status = message
        if line := _line(message):
            note(self._clock, self._name, line)
        for waiter, matches in list(self._waiters.items()):
            if not waiter.done() and matches(message):
                waiter.set_result((message, error))
                del self._waiters[waiter]

    def problem(self, text: str) -> None:
        """Record something that must fail the test."""
        self._problems.append(text)
        note(self._clock, self._name, text.partition("\n")[0])

    def unreported(self) -> list[str]:
        problems, self._problems = self._problems, []
        return [f"{self._name}: {problem}" for problem in problems]

    def expect(
        self,
        matches: Callable[[Message], bool],
        what: str,
        timeout: float | None = None,
        seen: Message | None = None,
    ) -> Pending[tuple[Message, BaseException | None]]:
        """Subscribe now to the next message that matches, unless one was `seen`. Only awaiting is timed."""
        waiter = asyncio.get_running_loop().create_future()
        if seen:
            waiter.set_result((seen, None))
        else:
            self._waiters[waiter] = matches
        return self._wait(waiter, what, self.timeout if timeout is None else timeout)

    def request(self, type: str, /, **fields: object) -> Pending[Any]:
        """Send a request now. Awaiting gives its result, or raises the plugin's error."""
        request_id = next(self._ids)
        response = self.expect(
            lambda message: message["type"] == "response" and message["request_id"] == request_id,
            f"the answer to {type}",
        )
        self.deliver(type, request_id, fields)
        return self._result(response)

    async def _result(self, response: Pending[tuple[Message, BaseException | None]]) -> Any:
        message, error = await response
        if not message["ok"]:
            raise failure(message["error"], error)
        return _piped(message.get("result"))  # so that `sent` keeps its own

    async def _wait(self, waiter: asyncio.Future[T], what: str, timeout: float) -> T:
        if waiter.done():
            return waiter.result()
        try:
            async with fakelan.real_timeout(timeout):
                return await waiter
        except TimeoutError:
            raise timed_out(timeout, what, self._pending(), self._clock) from None
        finally:
            self._waiters.pop(waiter, None)


def timeout_seconds(timeout: float | timedelta) -> float:
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise fakelan.UsageError(f"timeout must be seconds or a timedelta, and not negative, got {timeout!r}")
    return seconds


def timed_out(timeout: float, what: str, pending: list[str], clock: fakelan.Clock) -> fakelan.WaitTimeout:
    error = fakelan.WaitTimeout(f"no matching message from the plugin within {timeout * 1000:.0f} ms")
    error.add_note("\n  ".join([f"waited for {what}", *(f"pending: {line}" for line in pending)]))
    if isinstance(clock, fakelan.TestClock):
        error.add_note("the clock is a TestClock: if the plugin waits for time, use `await clock.run(...)`")
    return error


def _piped(value: Any) -> Any:
    """A copy, made as a pipe between two processes would make it."""
    return pickle.loads(pickle.dumps(value))


def _line(message: Message) -> str | None:
    match message:
        case {"type": "log", "level": level, "message": text}:
            return f"{level}: {text}" + (f"  {message['data']!r:.300}" if "data" in message else "")
        case {"type": "status", "status": status}:
            return f"status {status}" + (f": {message['message']}" if "message" in message else "")
        case {"type": "emit", "signal_id": signal_id, "value": value}:
            return f"{signal_id} emits {value!r:.200}"
        case {"type": "failed" | "response", "error": error}:
            return f"failed: {error}"
        case {"type": "ready" | "stopped" as kind}:
            return str(kind)
    return None
