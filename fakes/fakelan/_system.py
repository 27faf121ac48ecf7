"""All that differs between Linux, macOS and Windows. It knows nothing of devices or of the clock."""

import os
import re
import select
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from typing import Any

NAME = sys.platform  # tests change it, to take another system's path on Linux

# The signal that interrupts a blocking read. It is ignored by default, so a late one does no harm.
INTERRUPT: signal.Signals | None = getattr(signal, "SIGURG", None)

_DESCRIPTORS = 10_240  # OPEN_MAX of macOS, which refuses a higher limit
_THREAD_STATUS = re.compile(rb"\nState:\s+(\w).*\nvoluntary_ctxt_switches:\s+(\d+)", re.DOTALL)


def delivers_inside_send() -> bool:
    """Whether a loopback packet has reached its socket by the time the call that sent it returns."""
    return NAME == "linux"


def acknowledge(fd: int) -> None:
    """Send a socket's delayed ACK now. Only Linux can."""
    if sys.platform != "linux":
        return
    try:
        # SocketType is the class beneath socket.socket, which network guards replace.
        borrowed = socket.SocketType(socket.AF_INET, socket.SOCK_STREAM, 0, fd)
    except OSError:  # a pipe
        return
    try:
        borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    except OSError:  # not a stream
        pass
    finally:
        borrowed.detach()


def is_ready(fd: int, *, to_write: bool = False) -> bool:
    """Whether a read, or a write, would return at once: with data, the end of the stream or an error."""
    try:
        if sys.platform == "win32":
            return any(select.select([] if to_write else [fd], [fd] if to_write else [], [fd], 0))
        poll = select.poll()
        poll.register(fd, select.POLLOUT if to_write else select.POLLIN)
        return bool(poll.poll(0))
    except (OSError, ValueError):  # closed meanwhile
        return True


def allow_rebinding(sock: socket.socket, allowed: bool) -> None:
    """Whether closed connections in TIME_WAIT are overlooked. On Windows the option would share the port."""
    if sys.platform != "win32":
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, allowed)


def widen_datagram_buffers(sock: socket.socket) -> None:
    """Make room for bursts. On macOS the send buffer, of 9,216 bytes at first, also limits a datagram's size."""
    for option, size in (socket.SO_RCVBUF, 4 * 1024 * 1024), (socket.SO_SNDBUF, 256 * 1024):
        with suppress(OSError):  # the system may also grant less
            sock.setsockopt(socket.SOL_SOCKET, option, size)


def bound_port_refuses() -> bool:
    """Whether a socket that is bound and doesn't listen refuses clients. On macOS they hang."""
    return NAME != "darwin"


def stop_listening(sock: socket.socket) -> None:
    """Make a listener refuse clients although a forked child has a copy of it. Only Linux can."""
    if NAME == "linux":
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)


def close_connection(sock: socket.socket, *, reset: bool) -> None:
    """Close so that the peer hears of it, although a forked child may have a copy of the socket."""
    with suppress(OSError):
        if not reset:
            sock.shutdown(socket.SHUT_WR)
        else:
            linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            if NAME == "linux":
                import ctypes

                # Connecting to AF_UNSPEC resets the connection itself. Python can't write that address.
                ctypes.CDLL(None).connect(sock.fileno(), bytes(16), 16)
    sock.close()


def raise_descriptor_limit() -> None:
    """Let the process open more than the 256 files with which macOS starts it."""
    if sys.platform != "win32" and NAME == "darwin":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def shows_threads() -> bool:
    """Whether `threads_of` and `times_blocked` work here."""
    return NAME == "linux" and os.path.isdir("/proc/self/task")


def threads_of(pid: int) -> list[int]:
    """The ids of a process's threads, also those that Python didn't start."""
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def children_of(thread: int) -> list[int]:
    """The ids of the processes that a thread has started."""
    return [int(pid) for pid in _about(thread, "children").split()]


def times_blocked(thread: int) -> int | None:
    """How often a thread of any process has blocked. None while it runs, or waits for a core or the disk."""
    status = _THREAD_STATUS.search(_about(thread, "status"))
    if status is None:  # it has ended
        return -1
    return None if status[1] in b"RD" else int(status[2])


def _about(thread: int, name: str) -> bytes:
    try:
        with open(f"/proc/{thread}/task/{thread}/{name}", "rb", buffering=0) as file:
            return file.read(65536)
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
