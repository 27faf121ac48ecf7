"""A program that a test starts, waits for and stops."""

import asyncio
import math
import os
import re
import signal
import tempfile
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from .._clock.timeout import real_timeout
from .._clock.units import Duration, seconds
from .._clock.virtual import TestClock
from .._errors import ProgramError, UsageError, WaitTimeout
from .._lan.lan import Lan
from .files import write_files
from .output import Output, Pattern, Search
from .process import Process
from .relay import Relay
from .run_until import run_until

_GRACE_SECONDS = 10


class Program:
    """Any command, run in a folder of its own on the open LAN. Node and Python programs follow the test clock.

    - `env` is laid over this process's variables; None removes one.
    - `files` are written into `folder` first: text or bytes as they are, a `Path` is copied, and all else is JSON.
    - `ready` is text, or a compiled regular expression, that the program prints once it has started.
    - `clock` is by default the test's. With False the program runs in real time beside it.
    - `timeout` is the real time that each wait may take.

    In async code, await `start`, `stop`, `wait` and `wait_for`; elsewhere they block. Each moves the clock as far
    as it needs. Leaving a `with` block ends the program, and raises `ProgramError` if it had died.
    """

    def __init__(
        self,
        command: Sequence[str | int | os.PathLike[str]],
        *,
        env: Mapping[str, str | int | os.PathLike[str] | None] | None = None,
        files: Mapping[str, object] | None = None,
        ready: Pattern | None = None,
        name: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        clock: TestClock | bool = True,
        timeout: Duration = 30,
    ) -> None:
        if isinstance(command, str | bytes | os.PathLike) or not command:
            raise UsageError(
                f'a command is a list of words, such as ["node", "bridge.js"], not {command!r:.80}'
            )
        self._command = [str(word) for word in command]
        self.name = name or Path(self._command[0]).stem
        self._env = dict(env or {})
        self._ready = None if ready is None else _checked(ready, "ready")
        self._timeout = seconds(timeout, "timeout")
        self._lan = Lan.current()
        of_lan = self._lan.clock if self._lan and isinstance(self._lan.clock, TestClock) else None
        self._clock = clock if isinstance(clock, TestClock) else of_lan or TestClock.current()
        self._follows = bool(clock and self._clock)
        if self._follows and self._lan and self._clock is not of_lan:
            raise UsageError(
                "the program and the open LAN are on different clocks: pass Lan(clock=...) the same"
            )
        self._process: Process | None = None
        self._output = Output(self._log)
        self._may_end = False  # whether the test has asked for the end of this run, or been told of it
        self._problems: list[str] = []
        self._waits: set[asyncio.Event] = set()
        with ExitStack() as undo:
            self.folder = Path(folder or undo.enter_context(tempfile.TemporaryDirectory(prefix="fakelan-")))
            self.folder.mkdir(parents=True, exist_ok=True)
            write_files(self.folder, files or {})
            self._relay = Relay(self.name, self._lan, self._clock, follow=self._follows)
            self._relay.followers.on_add = self._changed
            undo.callback(self._relay.close)
            self._undo: ExitStack | None = undo.pop_all()

    @property
    def running(self) -> bool:
        return self._process is not None and not self._process.ended

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def output(self) -> list[str]:
        """The last 10,000 lines of its standard output and error since it was last started."""
        return self._output.all()

    def start(self) -> Any:
        """Start it, or start it again in the same folder, and wait until it is ready. Gives the program."""
        return self._call(self._start)

    def stop(self) -> Any:
        """Send SIGTERM, and SIGKILL 10 s later, and wait until all that it started is gone. Gives the exit code."""
        return self._call(self._stop)

    def wait(self) -> Any:
        """Wait until it ends by itself, which then doesn't fail the test. Gives the exit code."""
        return self._call(self._wait)

    def wait_for(self, text: Pattern) -> Any:
        """Give the first line of `output` that has `text`, whether it was written already or is yet to come."""
        return self._call(lambda: self._wait_for(_checked(text, "text")))

    def check(self) -> None:
        """Raise `ProgramError` if it has died since the last check."""
        problems = [*self._problems, *self._relay.errors]
        self._problems, self._relay.errors[:] = [], []
        if problems:
            __tracebackhide__ = True
            raise ProgramError("\n".join(problems))

    def close(self) -> None:
        """Stop it, and remove its folder unless that was given. Blocks, also in async code."""
        if undo := self._undo:
            self._undo = None
            with undo:
                # A loop that this call blocks would keep the clock still, so no time can be given.
                is_blocking = asyncio._get_running_loop() is not None
                self._relay.submit(self._stop(patient=not is_blocking)).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close()
        try:
            self.check()
        except ProgramError as problems:
            if error is None:
                raise
            error.add_note(str(problems))

    def _call(self, work: Callable[[], Coroutine[Any, Any, object]]) -> Any:
        """Do `work` on the relay's loop."""
        __tracebackhide__ = True
        if not self._undo:
            raise UsageError(f"{self.name} is closed")

        async def awaited() -> object:
            __tracebackhide__ = True
            async with real_timeout(math.inf):  # tells the clock that this wait will end
                return await asyncio.wrap_future(self._relay.submit(work()))

        return awaited() if asyncio._get_running_loop() else self._relay.submit(work()).result()

    async def _start(self) -> Self:
        if self.running:
            raise UsageError(f"{self.name} is running already")
        followers = self._relay.followers
        followers.marker.unlink(missing_ok=True)
        given = {"PYTHONUNBUFFERED": "1", **os.environ, **self._env}
        environment = self._relay.environment({k: str(v) for k, v in given.items() if v is not None})
        self._output, self._may_end = Output(self._log), True
        search = Search(self._ready or "")
        self._output.searches.append(search)
        process = self._process = Process(self._command, self.folder, environment, self._hear, self._changed)
        followers.pid, followers.awaits_first = process.reaper_pid, self._follows
        followers.collect_output = process.collect_output

        def is_ready() -> bool:
            return search.found is not None if self._ready else process.pid is not None

        try:
            if self._follows:
                await self._until_it_follows(process, search)
            what = f"print {_shown(self._ready)}" if self._ready else "start"
            await self._until(lambda: is_ready() or process.ended, what)
            if process.error:
                raise ProgramError(f"can't run {self._command[0]}: {process.error}")
            if not is_ready():
                raise ProgramError(f"{self._obituary()} before it was ready; {self._output.tail()}")
        except BaseException:
            await self._stop(patient=False)
            raise
        self._may_end = False
        self._changed()
        return self

    async def _until_it_follows(self, process: Process, search: Search) -> None:
        marker = self._relay.followers.marker
        with suppress(TimeoutError):
            async with real_timeout(self._timeout):
                await self._when(
                    lambda: marker.exists() or process.ended or bool(self._ready and search.found)
                )
        if not marker.exists() and not process.ended:
            raise UsageError(
                f"{self.name} can't follow the test clock: only Node and Python programs can, and Python not "
                "with -I, -E or -S. To run it in real time beside the clock, pass clock=False"
            )

    async def _stop(self, *, patient: bool = True) -> int | None:
        if (process := self._process) is None:
            return None
        self._may_end = True
        if patient and not process.ended:
            self._relay.followers.expect_signal()
            process.terminate()
            timer = self._relay.loop.call_later(_GRACE_SECONDS, self._kill) if self._follows else None
            with suppress(WaitTimeout):
                await self._until(lambda: process.ended, "end", _GRACE_SECONDS)
            if timer:
                timer.cancel()
        self._kill()
        await self._when(lambda: process.ended)
        return process.code

    def _kill(self) -> None:
        self._relay.followers.awaits_end = self.running
        self._require_started().kill()

    async def _wait(self) -> int | None:
        process = self._require_started()
        self._may_end = True
        try:
            await self._until(lambda: process.ended, "end")
        finally:
            self._may_end = process.ended
        self._problems.clear()
        return process.code

    async def _wait_for(self, text: Pattern) -> str:
        process, output, search = self._require_started(), self._output, Search(text)
        for line in output.all():
            search.look_at(line)
        output.searches.append(search)
        try:
            await self._until(lambda: search.found is not None or process.ended, f"print {_shown(text)}")
        finally:
            output.searches.remove(search)
        if search.found is None:
            self._problems.clear()
            raise ProgramError(f"{self._obituary()} before it printed {_shown(text)}; {output.tail()}")
        return search.found

    def _require_started(self) -> Process:
        if self._process is None:
            raise UsageError(f"{self.name} has not been started")
        return self._process

    async def _until(self, condition: Callable[[], bool], what: str, timeout: float | None = None) -> None:
        """Wait for `condition`, and move the clock as far as that needs."""
        limit = self._timeout if timeout is None else timeout
        try:
            async with real_timeout(limit):
                if self._clock and self._follows:
                    await run_until(self._clock, lambda: self._when(condition), limit)
                else:
                    await self._when(condition)
        except TimeoutError as error:
            cause = str(error) or f"{limit:g} s of real time have passed"
            if self._relay.followers.was_busy and not str(error):
                cause += f", and the clock waits for {self._relay.followers.name}"
            raise WaitTimeout(f"{self.name} did not {what}: {cause}; {self._output.tail()}") from None

    async def _when(self, condition: Callable[[], bool]) -> None:
        self._waits.add(changed := asyncio.Event())
        try:
            while not condition():
                changed.clear()
                await changed.wait()
        finally:
            self._waits.remove(changed)

    def _hear(self, text: str) -> None:
        self._output.add(text)
        self._changed()

    def _changed(self) -> None:
        if self._process and self._process.ended:
            self._output.finish()
            self._relay.followers.awaits_first = self._relay.followers.awaits_end = False
            if not self._may_end:
                self._may_end = True
                self._log(self._obituary())
                self._problems.append(f"{self._obituary()} while the test needed it; {self._output.tail()}")
        for wait in self._waits:
            wait.set()

    def _log(self, line: str) -> None:
        if self._lan:
            self._lan.log(self.name, line)

    def _obituary(self) -> str:
        code = self._require_started().code or 0
        return f"{self.name} " + (
            f"exited with code {code}" if code >= 0 else f"was ended by {_signal(-code)}"
        )


def _checked(pattern: Pattern, name: str) -> Pattern:
    if not isinstance(pattern, str | re.Pattern) or not pattern:
        raise UsageError(
            f"{name} is text that the program prints, or a compiled pattern, not {pattern!r:.80}"
        )
    return pattern


def _shown(pattern: Pattern) -> str:
    return repr(pattern.pattern if isinstance(pattern, re.Pattern) else pattern)


def _signal(number: int) -> str:
    return (
        signal.Signals(number).name if number in signal.Signals.__members__.values() else f"signal {number}"
    )
