"""Starts the programs of one test, and ends them with it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from re import Pattern
from typing import Any

import fakelan


class ProgramStarter:
    """The `start_program` fixture."""

    def __init__(self, clock: object, test_folder: Path, make_folder: Callable[[str], Path]) -> None:
        self.programs: list[fakelan.Program] = []
        self._clock = clock if isinstance(clock, fakelan.TestClock) else None
        self._test_folder = test_folder
        self._make_folder = make_folder
        self._stack = ExitStack()

    def __call__(
        self,
        command: Sequence[str | int | os.PathLike[str]],
        *,
        env: Mapping[str, str | int | os.PathLike[str] | None] | None = None,
        files: Mapping[str, object] | None = None,
        ready: str | Pattern[str] | None = None,
        name: str | None = None,
        clock: bool = True,
        timeout: float | timedelta = 30,
    ) -> Any:
        """Start a `fakelan.Program`, and give it once it is ready. In async code, await this."""
        __tracebackhide__ = True
        if isinstance(command, list | tuple):
            command = [word if word in (files or {}) else self._found(word) for word in command]
        program = fakelan.Program(
            command,
            env=env,
            files=files,
            ready=ready,
            name=name,
            folder=self._make_folder("program"),
            clock=clock and (self._clock or True),
            timeout=timeout,
        )
        self.programs.append(self._stack.enter_context(program))
        return program.start()

    def _found(self, word: str | int | os.PathLike[str]) -> str:
        """The word, or its full path if it names one of the project's files: the program runs in another folder."""
        text = str(word)
        if "." in text or "/" in text:
            for folder in (self._test_folder, Path.cwd()):
                if os.path.isfile(path := os.path.join(folder, text)):
                    return path
        return text

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Fail the block, a test's body, if a program has died. If it fails anyway, add that to its error."""
        __tracebackhide__ = True
        try:
            yield
        except BaseException as error:
            for death in self._deaths():
                error.add_note(death)
            raise
        if deaths := self._deaths():
            raise fakelan.ProgramError("\n".join(deaths))

    def _deaths(self) -> list[str]:
        deaths = []
        for program in self.programs:
            try:
                program.check()
            except fakelan.ProgramError as error:
                deaths.append(str(error))
        return deaths

    def close(self) -> None:
        self._stack.close()
