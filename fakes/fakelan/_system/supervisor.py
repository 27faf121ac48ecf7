"""Runs a command to its end: passes signals on to it, and ends whatever it leaves running. Not for Windows."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

assert sys.platform != "win32"

_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_PASSED_ON = {*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
_GRACE_SECONDS = 2
_KILL_SECONDS = 5
_SET_CHILD_SUBREAPER = 36


def start(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a program in a process group of its own. Raises OSError if it can't be started."""
    _adopt_orphans()
    return subprocess.Popen(command, env=environment, process_group=0, **options)


def ask_to_end(pid: int) -> bool:
    """For a program from `start`. Whether there is a way to ask."""
    _send(-pid, signal.SIGTERM)
    return True


def kill(child: "subprocess.Popen[bytes]") -> None:
    _send(-child.pid, signal.SIGKILL)
    child.kill()


def kill_the_rest(child: "subprocess.Popen[bytes]") -> None:
    """Kill all that is left of this process's descendants."""
    kill(child)
    with suppress(ChildProcessError):
        while True:  # a process may start another as it is killed
            os.waitpid(-1, os.WNOHANG)
            for process in descendants():
                _send(process, signal.SIGKILL)
            os.wait()


class Supervisor:
    """The parent of one command.

    Make it before any thread starts. From then on signals wait for `run`, which takes them in turn.

    On a terminal the command shares this process's group, so that it can read the keyboard and Ctrl-Z works.
    Otherwise it gets a group of its own, and signals go to all of that.
    """

    def __init__(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)  # if it is ignored, exit codes are lost
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self._guard: subprocess.Popen[bytes] | None = None

    def pending_signal(self) -> int:
        """A signal that waits for `run`, or 0."""
        waiting = signal.sigpending() & _PASSED_ON
        return min((int(each) for each in waiting if signal.getsignal(each) != signal.SIG_IGN), default=0)

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the exit code, or 128 plus the signal that ended it. Raises OSError if it can't be started."""
        if number := self.pending_signal():
            return 128 + number
        _adopt_orphans()
        if not _has_terminal():
            self._guard = _start_guard()
        try:
            child = os.posix_spawnp(
                command[0],
                list(command),
                environment,
                setpgroup=self._guard.pid if self._guard else os.getpgrp(),
                setsigmask=self._mask,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # which Python ignores
            )
            code = self._wait(child)
            return code if code >= 0 else 128 - code
        finally:
            self._end_the_rest()

    def _wait(self, child: int) -> int:
        while True:
            if sys.platform == "linux":
                info = signal.sigwaitinfo(_AWAITED)
                number = info.si_signo
                is_typed = number in _FROM_KEYBOARD and info.si_code > 0  # from the kernel, and not a kill()
            else:
                number = signal.sigwait(_AWAITED)
                is_typed = number in _FROM_KEYBOARD
            if number == signal.SIGCHLD:
                if (code := _reap().get(child)) is not None:
                    return code
            elif self._guard:
                _send(-self._guard.pid, number)
            elif not is_typed:  # the terminal has sent that to the command too
                _send(child, number)

    def _end_the_rest(self) -> None:
        """SIGTERM, and later SIGKILL. It looks again and again, since a process may start others meanwhile."""
        guard, asked, start = self._guard, set[int](), time.monotonic()
        if guard and sys.platform != "linux":
            _send(-guard.pid, signal.SIGTERM)
        while (waited := time.monotonic() - start) < _GRACE_SECONDS + _KILL_SECONDS:
            _reap()
            left = descendants() - {guard and guard.pid}
            if not left:
                break
            for process in left if waited > _GRACE_SECONDS else left - asked:
                _send(process, signal.SIGKILL if waited > _GRACE_SECONDS else signal.SIGTERM)
            asked |= left
            time.sleep(0.01)
        if guard:
            guard.communicate()


def _adopt_orphans() -> None:
    """On Linux, descendants that lose their parent become this process's children."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_SET_CHILD_SUBREAPER, 1, 0, 0, 0)))


def _start_guard() -> subprocess.Popen[bytes]:
    """A shell that leads the command's process group, and kills it when this process ends, however it ends."""
    # It inherits the blocked signals, but some shells unblock them.
    names = " ".join(number.name.removeprefix("SIG") for number in _PASSED_ON)
    script = f"trap '' {names}; echo ready; read _; kill -s KILL 0"
    guard = subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
    )
    assert guard.stdout
    guard.stdout.readline()
    return guard


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _send(process: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(process, number)


def _reap() -> dict[int, int]:
    """The exit codes of the children that have ended."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def descendants() -> set[int]:
    """Empty where there is no /proc."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(path.name))
    found = [os.getpid()]
    for process in found:
        found += children.pop(process, [])
    return set(found[1:])
