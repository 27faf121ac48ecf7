"""What each system tells about threads and child processes, and how it signals them."""

import _thread
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from . import which

if sys.platform == "win32":
    from . import winsock

# The signal that interrupts a blocking read. A late one does no harm: SIGURG is ignored by default, and on
# Windows, which never sends SIGTERM, it is only simulated.
INTERRUPT: signal.Signals = getattr(signal, "SIGURG", signal.SIGTERM)
# What asks a command to stop. On Windows SIGTERM can't be sent, and another process sends Ctrl-Break.
STOP_SIGNALS = (signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGTERM))
# Arguments of `Popen` for a child that must not get the Ctrl-C or signal that is sent to this process's group.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}

_THREAD_STATUS = re.compile(rb"\nState:\s+(\w).*\nvoluntary_ctxt_switches:\s+(\d+)", re.DOTALL)


def interrupt_read(sockets: Iterable[int]) -> None:
    """Have the main thread, which is blocked on one of these sockets, handle `INTERRUPT`."""
    if sys.platform == "win32":
        _thread.interrupt_main(INTERRUPT)
        for handle in sockets:
            winsock.cancel_calls(handle)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, INTERRUPT)


@contextmanager
def processor_ticks(seconds: float, tick: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Call `tick` on the main thread each time the process has computed for so long. Windows has no such timer."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def after_fork(in_child: Callable[[], object]) -> None:
    """Have a function called in each forked child. Windows has none."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=in_child)


def has_namespaces() -> bool:
    return which.NAME == "linux"


def shows_threads() -> bool:
    """Whether `threads_of` and `times_blocked` work here."""
    return which.NAME == "linux" and os.path.isdir("/proc/self/task")


def threads_of(pid: int) -> list[int]:
    """The ids of a process's threads, also those that Python didn't start."""
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def children_of(thread: int) -> list[int]:
    """The ids of the processes that a thread has started."""
    return [int(pid) for pid in _read(f"/proc/{thread}/task/{thread}/children").split()]


def times_blocked(thread: int) -> int | None:
    """How often a thread of any process has blocked. None while it runs, or waits for a core or the disk."""
    status = _THREAD_STATUS.search(_read(f"/proc/{thread}/status"))
    if status is None:  # it has ended
        return -1
    return None if status[1] in b"RD" else int(status[2])


def _read(path: str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 65536)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def has_ended(child: subprocess.Popen[Any]) -> bool:
    """Unlike `poll`, this leaves the exit status to whoever waits for it."""
    if sys.platform == "win32":
        return child.poll() is not None
    try:
        return child.returncode is not None or _peek(child.pid)
    except ChildProcessError:
        return True


def may_have_children() -> bool:
    """False only if it is certain that this process has no child."""
    try:
        _peek(None)
    except ChildProcessError:
        return False
    return True


def _peek(pid: int | None) -> bool:
    if sys.platform == "win32" or not hasattr(os, "waitid"):  # macOS has it from Python 3.13
        return False
    kind = os.P_ALL if pid is None else os.P_PID
    return os.waitid(kind, pid or 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
