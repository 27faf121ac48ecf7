"""Runs the command line as a user does: in a process of its own."""

import ctypes
import json
import subprocess
import sys
import tempfile
import weakref
from contextlib import contextmanager

from . import stoppable

IS_WINDOWS = sys.platform == "win32"
KILLED = 1 if IS_WINDOWS else -9  # the exit code after `kill`
COMMAND = [sys.executable, *(["-P", stoppable.__file__] if IS_WINDOWS else ["-m", "fakelan"])]


def stop(process):
    """Ask a process of `COMMAND` to end."""
    if IS_WINDOWS:
        event = stoppable.event_of(process.pid)
        ctypes.windll.kernel32.SetEvent(event)
        # The id is free once `process` is gone. An event that lasted longer would stop the next one to get it.
        weakref.finalize(process, ctypes.windll.kernel32.CloseHandle, event)
    else:
        process.terminate()


def fakelan(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@contextmanager
def serving(*arguments, **options):
    """Gives the JSON line of `fakelan serve`. On leaving, the server must exit 0 with nothing unmatched."""
    command = [*COMMAND, "serve", *map(str, arguments), "--json"]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, **options) as server,
    ):
        try:
            if line := server.stdout.readline():
                yield json.loads(line)
        finally:
            stop(server)
            code = server.wait(60)
            log.seek(0)
            traffic = log.read()
            print(traffic)
        assert line, traffic
        assert code == 0
        assert server.stdout.read() == ""
        assert "[UNMATCHED]" not in traffic
        assert "[FAILED]" not in traffic
