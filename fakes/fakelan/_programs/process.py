"""One run of a command under `reaper`, watched from an event loop."""

import codecs
import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from .._system import OWN_GROUP, commands
from .._system.pipes import read_on_loop

_REAPER = Path(__file__).with_name("reaper.py")


class Process:
    """A command that is running or has run. `on_output` gets its text, and `on_change` hears of all else.

    It has `ended` once it and all that it started are gone, and all their output was read.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        on_output: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        self.pid: int | None = None
        self.code: int | None = None  # negative for a signal
        self.error: str | None = None  # why it could not start
        self.ended = False
        self._on_change = on_change
        self._report = b""
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", _REAPER, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            **OWN_GROUP,  # so that Ctrl-C reaches only the test, which then stops it
        )
        self.reaper_pid = self._reaper.pid
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open_pipes = 2
        assert self._reaper.stdout
        assert self._reaper.stderr
        self.collect_output = self._read(self._reaper.stdout, lambda data: on_output(decoder.decode(data)))
        self._read(self._reaper.stderr, self._hear)

    def terminate(self) -> None:
        """Ask it to end. Windows has no way to ask."""
        if self.pid is None or (self.code is None and not commands.ask_to_end(self.pid)):
            self.kill()

    def kill(self) -> None:
        assert self._reaper.stdin
        self._reaper.stdin.close()

    def _hear(self, data: bytes) -> None:
        *lines, self._report = (self._report + data).split(b"\n")
        for line in lines:
            try:
                vars(self).update(json.loads(line))
            except ValueError:  # the reaper's own traceback
                self.error = line.decode(errors="replace")
        self._on_change()

    def _read(self, pipe: IO[bytes], take: Callable[[bytes], None]) -> Callable[[], None]:
        def arrived(data: bytes) -> None:
            if data:
                return take(data)
            self._open_pipes -= 1
            if not self._open_pipes:
                self.kill()
                self._reaper.wait()
                self.ended = True
                self._on_change()

        return read_on_loop(pipe, arrived)
