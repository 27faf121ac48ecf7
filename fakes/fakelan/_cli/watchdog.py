"""Lets a signal end the process even while a user's device.py is blocked."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .traffic import to_stderr

PATIENCE_SECONDS = 10.0


@contextmanager
def watchdog(is_interrupted: Callable[[], bool]) -> Iterator[None]:
    """Exit with 1 if the block has not ended `PATIENCE_SECONDS` after an interruption."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            if is_interrupted() and not done.wait(PATIENCE_SECONDS):
                to_stderr(
                    f"Error: still busy {PATIENCE_SECONDS:g} s after the signal; is a device.py blocked?\n"
                )
                os._exit(1)

    threading.Thread(target=watch, name="fakelan-watchdog", daemon=True).start()
    try:
        yield
    finally:
        done.set()
