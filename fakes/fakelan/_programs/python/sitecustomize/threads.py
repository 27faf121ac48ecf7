"""Knows whether any thread of this process has something to do.

A thread is at work unless it is inside `Threads.wait`, and what it waits for has not happened. A waiting thread
takes nothing from a socket or a lock, so another thread can check that by looking at the same things.
"""

from __future__ import annotations

import _thread
import math
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_select = select.select
_socketpair = socket.socketpair
_Native = socket.SocketType


def ready(reads: Sequence[Any], writes: Sequence[Any] = (), *, block: bool = False) -> bool:
    """Whether a call on one of these files would return at once."""
    try:
        if sys.platform != "linux":
            return bool(reads or writes) and any(_select(reads, writes, writes, None if block else 0))
        poll = select.poll()  # select takes no descriptor over 1023
        for file in reads:
            poll.register(file, select.POLLIN | (select.POLLOUT if file in writes else 0))
        for file in writes:
            if file not in reads:
                poll.register(file, select.POLLOUT)
        return bool(poll.poll(None if block else 0))
    except ValueError:  # closed, so the call would fail at once
        return True


class Wait:
    """One thread's wait for files, for a due time in microseconds, or to be woken."""

    def __init__(self, reads: Sequence[Any], writes: Sequence[Any], due: int | None, bell: Any) -> None:
        self.reads, self.writes, self.due = reads, writes, due
        self.woken = self.expired = False
        self._bell = bell

    def wake(self) -> None:
        self.woken = True
        if self._bell:
            with suppress(OSError):
                _Native.send(self._bell, b".")


class Threads:
    """The threads of this process, and the waits that they are in."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Begin with only the calling thread, as after a fork."""
        self.lock = _thread.RLock()
        self.alive: set[threading.Thread] = {threading.current_thread()}
        self.waits: dict[int | None, Wait] = {}
        self.steps = 0  # how often a thread has come to rest
        self._changed = _thread.allocate_lock()
        self._bells: dict[int, tuple[socket.socket, socket.socket]] = {}

    def wait(
        self,
        attempt: Callable[[], Any],
        timeout: float | None,
        reads: Sequence[Any] = (),
        writes: Sequence[Any] = (),
        queue: list[Wait] | None = None,
    ) -> Any:
        """Give the first true result of `attempt`, or its last once `timeout` has passed on the clock.

        It is tried again whenever one of the files is ready, or someone wakes the waits in `queue`.
        """
        if (result := attempt()) or (timeout is not None and timeout <= 0):
            return result
        due = None
        if timeout is not None and math.isfinite(timeout):
            # Rounded up, or the caller would find that its time has not come. The margin is for float error.
            due = round(time.monotonic() * 1e6) + max(1, math.ceil(timeout * 1e6 - 1e-4))
        ear, bell = self._bell()
        wait = Wait(reads, writes, due, bell)
        if queue is not None:
            queue.append(wait)
        try:
            if queue is not None:
                result = attempt()  # since a wake may have come before this wait was in the queue
            while not result and not wait.expired:
                with self.resting(wait):
                    ready([*reads, ear], writes, block=True)
                with suppress(BlockingIOError):
                    _Native.recv(ear, 4096)
                wait.woken = False
                result = attempt()
            return result
        finally:
            if queue is not None:
                queue.remove(wait)

    @contextmanager
    def resting(self, wait: Wait) -> Iterator[None]:
        ident = _thread.get_ident()
        with self.lock:
            outer = self.waits.get(ident)  # if this is a signal handler's wait
            self.waits[ident] = wait
            self._tell()
        try:
            yield
        finally:
            with self.lock:
                del self.waits[ident]
                if outer:
                    self.waits[ident] = outer
                    outer.wake()

    def ended(self, thread: threading.Thread) -> None:
        for sock in self._bells.pop(_thread.get_ident(), ()):
            sock.close()
        with self.lock:
            self.alive.discard(thread)
            self._tell()

    def at_work(self) -> threading.Thread | None:
        """A thread that has something to do. Call it with the lock held."""
        for thread in self.alive:
            wait = self.waits.get(thread.ident)
            if wait and not wait.woken and ready(wait.reads, wait.writes):
                wait.wake()  # it would not notice a file that was closed under it
            if not wait or wait.woken:
                return thread
        return None if self.alive else threading.main_thread()  # which is ending the process

    def until_changed(self, timeout: float) -> bool:
        return self._changed.acquire(timeout=timeout)

    def _tell(self) -> None:
        self.steps += 1
        if self._changed.locked():
            self._changed.release()

    def _bell(self) -> tuple[socket.socket, socket.socket]:
        """The calling thread's two connected sockets: it listens on the first, and is woken by the second."""
        ident = _thread.get_ident()
        if ident not in self._bells:
            self._bells[ident] = _socketpair()
            for sock in self._bells[ident]:
                sock.setblocking(False)
        return self._bells[ident]


THREADS = Threads()


class Lock:
    """A `threading.Lock` whose waits the clock can see. Conditions, events and queues are built on it."""

    def __init__(self) -> None:
        self._at_fork_reinit()

    def _at_fork_reinit(self) -> None:
        self._lock = _thread.allocate_lock()
        self._queue: list[Wait] = []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        limit = (None if timeout < 0 else timeout) if blocking else 0
        return self._lock.acquire(False) or THREADS.wait(
            lambda: self._lock.acquire(False), limit, queue=self._queue
        )

    def release(self) -> None:
        self._lock.release()
        for wait in list(self._queue):
            wait.wake()

    def locked(self) -> bool:
        return self._lock.locked()

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()
