"""Moves the clock whenever a run waits, so that no timeout is waited out, and stops a run that never ends."""

import asyncio
import selectors
import socket
import ssl
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from select import select as real_select
from typing import Any, TypeVar

from .._clock import real
from .._clock.advance import POLL_SECONDS, Advance
from .._clock.callers import outside
from .._clock.timeout import Watchdog
from .._clock.timer_queue import MICROS
from .._clock.virtual import TestClock
from .._intercept.patches import Call, Patches
from .findings import Stopped, Verdict
from .places import Stack, stack_of, waiting_at

T = TypeVar("T")
_READERS = frozenset(("socket", "ssl", "fakelan"))


class Waits:
    """The waits of one run. After `limit` seconds on the clock, a wait counts as endless.

    `has_struck` says whether the run has had its trouble. `relent` ends the trouble and drops all connections,
    so that whatever is stuck on one can finish.
    """

    def __init__(
        self,
        clock: TestClock,
        verdict: Verdict,
        limit: float | None,
        has_struck: Callable[[], bool],
        relent: Callable[[], None],
    ) -> None:
        self.clock = clock
        self._scheduler, self._verdict, self._limit = clock._scheduler, verdict, limit
        self._has_struck, self._relent = has_struck, relent
        self._reading: dict[int, Stack] = {}  # by thread, the blocking reads that wait on the clock
        self._is_over = False
        if limit is not None and clock.run_limit is None:
            clock.run_limit = limit + 1  # for sync code; in async code `run` knows better where it is stuck

    async def run(self, step: Callable[[], Awaitable[T]]) -> T:
        """Await a test, or a part of a fixture, while the clock moves by itself."""
        __tracebackhide__ = True
        clock, scheduler = self.clock, self._scheduler
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        detach = clock.attach(loop)
        timer: asyncio.TimerHandle | None = None
        is_stopped = is_done = False

        def move() -> None:
            nonlocal timer
            if self._limit is not None:
                timer = loop.call_later(self._limit, stop, f"still waits after {self._limit:.0f} s")
            stalled = partial(loop.call_soon_threadsafe, stop, "is stuck where the clock can't move")
            advance = Advance("the test", Watchdog(clock.stall_timeout), stalled, loop=clock._attached(loop))
            with scheduler.lock:
                if scheduler.advance in (None, clock._background):
                    scheduler.advance = advance
                clock._background = advance

        def stop(how: str) -> None:
            nonlocal is_stopped
            if is_done:
                return
            if not is_stopped:
                is_stopped = True
                stack = waiting_at(task) + min(self._reading.values(), key=len, default=[])
                self._verdict.waited(stack, f"the client {how}")
                self._relent()
            if timer:
                timer.cancel()
            task.cancel()
            move()  # for its cleanup, which may wait too

        move()
        try:
            return await step()
        except asyncio.CancelledError as error:
            if not is_stopped:
                raise
            task.uncancel()
            raise Stopped().with_traceback(error.__traceback__) from None
        finally:
            is_done = True
            if timer:
                timer.cancel()
            with scheduler.lock:
                if scheduler.advance is clock._background:
                    scheduler.advance = None
                clock._background = None
            detach()

    def patch_reads(self, patches: Patches) -> None:
        """Put the timeouts of blocking sockets, and of `select.select`, on the clock."""
        for name in ("recv", "recv_into", "recvfrom", "recvfrom_into"):
            patches.wrap(socket.socket, name, self.recv)
        patches.wrap(ssl.SSLSocket, "read", self.read)
        patches.wrap(sys.modules["select"], "select", self.select)

    def end_reads(self) -> None:
        """Let the threads go that still read, before their waits turn into real ones."""
        self._is_over = True
        if self._reading:
            self._relent()
            for thread in list(self._reading):
                if sleeper := self._scheduler.workers.sleepers.get(thread):
                    sleeper.fire()

    # The clock knows a blocked thread by the names of these three.

    def recv(self, call: Call, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if sock.gettimeout() != 0 and not self._wait(partial(_is_readable, sock), sock.gettimeout()):
            raise TimeoutError("timed out")
        return call(sock, *args, **kwargs)

    def read(self, call: Call, sock: ssl.SSLSocket, *args: Any, **kwargs: Any) -> Any:
        """Bytes on a TLS socket may hold no data, so only an attempt to read can tell."""
        __tracebackhide__ = True
        timeout = sock.gettimeout()
        while timeout != 0 and not self._is_over and threading.current_thread() is threading.main_thread():
            sock.settimeout(0)
            try:
                return call(sock, *args, **kwargs)
            except ssl.SSLWantReadError:
                pass
            finally:
                sock.settimeout(timeout)
            if not self._wait(partial(_is_readable, sock), timeout):
                raise TimeoutError("The read operation timed out")
        if timeout != 0 and not sock.pending() and not self._wait(partial(_is_readable, sock), timeout):
            raise TimeoutError("The read operation timed out")
        return call(sock, *args, **kwargs)

    def select(self, call: Call, reads: Any, writes: Any, errors: Any, timeout: float | None = None) -> Any:
        __tracebackhide__ = True
        sets = list(reads), list(writes), list(errors)
        if timeout != 0 and not self._wait(lambda seconds: any(real_select(*sets, seconds)), timeout):
            timeout = 0
        return call(*sets, timeout)

    def _wait(self, is_ready: Callable[[float], bool], timeout: float | None) -> bool:
        """Wait on the clock for a socket. False if that timed out, and True if the real call should follow."""
        __tracebackhide__ = True
        process, scheduler, thread = self.clock._process, self._scheduler, threading.get_ident()
        caller = outside(sys._getframe(), _READERS)
        if process is None or self._is_over or is_ready(0) or not process.waits._applies(caller):
            return True
        if thread != process.waits.test_thread and not scheduler.workers.runs_job():
            # A thread of the client's own holds nothing up. On the clock it would notice a push late.
            if timeout is None:
                return True
            deadline = real.monotonic() + timeout
            while not self._has_struck():
                if self._is_over or is_ready(5 * POLL_SECONDS):
                    return True
                if real.monotonic() > deadline:
                    return False
        deadline = scheduler.seconds + (timeout or self._limit or self.clock.stall_timeout)
        self._reading[thread] = stack = stack_of(caller)
        try:
            pause = 1 / MICROS  # the shortest sleep lasts until the device has done all that it does at once
            while process.waits.sleep(pause, caller) and not self._is_over and not is_ready(0):
                if deadline - scheduler.seconds < 1 / MICROS:
                    if timeout is not None:
                        self._verdict.timed_out_at = stack
                        return False
                    self._verdict.waited(stack, "the client reads with no timeout, and nothing comes")
                    self._relent()
                    raise Stopped
                with scheduler.lock:
                    wake = min(deadline, scheduler.queue.next_due() / MICROS)
                pause = max(wake - scheduler.seconds, 1 / MICROS)
            return True
        finally:
            del self._reading[thread]


def _is_readable(sock: socket.socket, seconds: float) -> bool:
    if sock.fileno() == -1:
        return True  # the read itself says so
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(seconds))
