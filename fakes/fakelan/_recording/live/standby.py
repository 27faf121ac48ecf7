"""A second process that saves a recording if the recorder is killed before its own saves catch up.

Exchanges that are not redacted yet may never touch the disk, so there is no log to recover from. They go
through a pipe into this process's memory instead, and the pipe's end tells it that the recorder has gone.
"""

import io
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from ..._system import OWN_GROUP
from ..exchange import Exchange
from .autosave import snapshot

# It reads before it imports, so that the pipe does not hold the recorder up.
_PROGRAM = f"import sys; data = sys.stdin.buffer.read(); import {__name__} as module; module.take_over(data)"


class Standby:
    """The second process.

    `save` must pickle. It is called there with all the exchanges, unless `cancel` comes first.
    """

    def __init__(self, save: Callable[[list[Exchange]], object]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            **OWN_GROUP,  # a signal to the recorder's group must not end it too
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        self._pickler = pickle.Pickler(self._pipe)  # it remembers, so a repeated body is sent once
        self._send(save)

    def update(self, exchange: Exchange, first: int) -> None:
        """Send a new or changed exchange, with its messages from the index `first` on."""
        self._send((id(exchange), first, snapshot(exchange, first)))

    def _send(self, value: object) -> None:
        with suppress(OSError):  # the recorder's own saves go on
            self._pickler.dump(value)
            self._pipe.flush()

    def cancel(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._pipe.close()


def take_over(data: bytes) -> None:
    stream, exchanges = pickle.Unpickler(io.BytesIO(data)), dict[int, Exchange]()
    save = None
    with suppress(EOFError, pickle.UnpicklingError):  # the kill may have cut the last one short
        save = stream.load()
        while True:
            key, first, exchange = stream.load()
            exchanges.setdefault(key, exchange).messages[first:] = exchange.messages
    if save and exchanges:
        save(list(exchanges.values()))
