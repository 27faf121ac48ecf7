"""An event loop with a thread of its own. It knows nothing of devices.

A call into another thread costs about as much as a request. So while the loop sleeps, the caller may take its
turn and act in its place.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import _system
from .._clock import real


def on_lan_thread() -> bool:
    """Whether the caller is a LAN's loop, or acts in its place."""
    return type(asyncio._get_running_loop()) is LoopThread


class LoopThread(asyncio.SelectorEventLoop):
    """A loop that runs from `start` until it is stopped. With `takes_turns`, `in_its_place` can succeed."""

    _ready: deque[asyncio.Handle]
    _scheduled: list[asyncio.TimerHandle]

    def __init__(self, takes_turns: bool) -> None:
        _system.raise_descriptor_limit()
        self.selector = _system.new_selector()
        super().__init__(self.selector)
        self.set_debug(False)
        self.time = real.monotonic  # type: ignore[method-assign]  # freezegun would stop the loop's own
        self.thread = threading.Thread(target=self._run, name="fakelan", daemon=True)
        self._own = set(self.selector.get_map())
        self._was_replaced = False
        self._turn = threading.RLock()  # free while the thread waits for events; only its holder can free it
        self._has_events: Callable[[float], Any] | None = None
        self._select = self.selector.select
        if takes_turns and _system.shares_selector():
            self._has_events = _system.event_check(self.selector)
            self.selector.select = self._wait  # type: ignore[method-assign]

    def _run(self) -> None:
        self._turn.acquire()
        self.run_forever()
        if tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.wait(tasks))

    def _wait(self, timeout: float | None = None) -> Any:
        if timeout == 0:
            return self._select(0)
        self._turn.release()
        try:
            events = self._select(timeout)
        finally:
            self._turn.acquire()
        if self._was_replaced:  # the events may be those of sockets that have been closed since
            self._was_replaced = False
            return self._select(0)
        return events

    def has_traffic(self) -> bool:
        """For the loop itself: whether a socket that was added to it is ready."""
        return any(key.fd not in self._own for key, _ in self._select(0))

    def in_its_place(self, function: Callable[[], None]) -> bool:
        """If the loop sleeps and has nothing to do, run `function` as it would. False if that was not done.

        Ctrl-C or a test's timeout may raise at any call in here, and the loop must still get its turn back.
        """
        running, timer = asyncio._get_running_loop(), None
        try:
            if not (self._has_events and self._turn.acquire(blocking=False)):
                return False
            timer = self._scheduled[:1]
            is_due = self._ready or (timer and timer[0].when() <= self.time())
            if is_due or not self.thread.is_alive() or self._has_events(0):  # a forked child has no thread
                return False
            self._was_replaced = True
            asyncio._set_running_loop(self)
            function()
            return True
        finally:
            try:
                self._hand_back(running, timer)
            except BaseException:
                self._hand_back(running, timer)
                raise

    def _hand_back(
        self, running: asyncio.AbstractEventLoop | None, timer: list[asyncio.TimerHandle] | None
    ) -> None:
        """Undo as much of `in_its_place` as was done. `timer` was the loop's next, when the turn was taken."""
        asyncio._set_running_loop(running)
        if timer is not None and (self._ready or self._scheduled[:1] != timer):
            self.call_soon_threadsafe(int)
        with suppress(RuntimeError):  # this thread doesn't have it
            self._turn.release()
