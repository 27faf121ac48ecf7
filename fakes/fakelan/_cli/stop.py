"""Waits for a signal to stop."""

import signal
from contextlib import suppress
from queue import Empty, SimpleQueue

from .._system import STOP_SIGNALS


class Stop:
    """A flag that the stop signals set, from the moment that it is made.

    An Event won't do: a handler may run while its own thread holds the Event's lock.
    """

    def __init__(self) -> None:
        self.is_asked = False
        self._wake: SimpleQueue[None] = SimpleQueue()
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask)

    def _ask(self, *_: object) -> None:
        self.is_asked = True
        self._wake.put(None)

    def wait(self) -> None:
        # Python runs a handler only in the main thread, and the signal may have gone to another.
        while not self.is_asked:
            with suppress(Empty):
                self._wake.get(timeout=0.2)
