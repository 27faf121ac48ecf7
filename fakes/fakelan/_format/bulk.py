"""Keeps the garbage collector from slowing the load of many modules, or of a large recording."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 10_000


@contextmanager
def no_collection() -> Iterator[None]:
    """Around making many objects that all stay: the collector would walk them again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                # This makes them all old in one step, where the next two collections would each walk them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
