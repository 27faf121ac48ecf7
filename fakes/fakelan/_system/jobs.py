"""Runs a command on Windows, in a job object, so that nothing which it starts outlives this process."""

import ctypes
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

assert sys.platform == "win32"

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000


def start(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a program, or a batch file such as npm.cmd. Raises OSError if it can't be started."""
    _join_a_job()
    program = shutil.which(command[0], path=environment.get("PATH")) or command[0]
    words = [program, *command[1:]]
    is_batch = os.path.splitext(program)[1].lower() in (".bat", ".cmd")
    return subprocess.Popen(_batch_line(words) if is_batch else words, env=environment, **options)


def ask_to_end(pid: int) -> bool:
    """Windows has no way to ask."""
    return False


def kill(child: "subprocess.Popen[bytes]") -> None:
    child.kill()


def kill_the_rest(child: "subprocess.Popen[bytes]") -> None:
    """The job does that, when this process ends."""


def _batch_line(words: Sequence[str]) -> str:
    """cmd.exe reads a batch file's arguments. Inside quotes it leaves all alone but these few."""
    for word in words:
        if re.search(r'["%\r\n]', word):
            raise OSError(errno.EINVAL, f"it is a batch file, and cmd.exe would change the argument {word!r}")
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Backslashes at the end are doubled, or the program would take the closing quote for text."""
    if re.fullmatch(r"[\w./\\:@+-]+", word):
        return word
    return '"' + re.sub(r"\\+$", lambda ending: ending[0] * 2, word) + '"'


def _join_a_job() -> None:
    """Children join it too. Its one handle is closed when this process ends, however it ends."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    limits = (ctypes.c_uint32 * (36 if ctypes.sizeof(job) == 8 else 28))()
    limits[4] = _KILL_ON_JOB_CLOSE  # LimitFlags, after two times of 64 bits
    kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits))
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))


class Supervisor:
    """The parent of one command. It passes no signal on, since the console sends Ctrl-C to the command too."""

    def pending_signal(self) -> int:
        return 0

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the exit code. Raises OSError if it can't be started."""
        for number in signal.SIGINT, signal.SIGBREAK:
            signal.signal(number, lambda *_: None)
        return start(command, environment).wait()
