"""Makes `queue.SimpleQueue` visible to the clock, on systems that don't say whether a thread is blocked.

That class waits in C, so a thread that has just been handed work looks as idle as before. It is how thread pools
and aiosqlite hand work on. `queue.Queue` waits on a `Condition`, where the clock hears of each wake.
"""

import queue
import sys
import threading
from _queue import SimpleQueue
from collections.abc import Callable
from types import ModuleType
from typing import Any


class _VisibleQueue(queue.Queue[Any]):
    """With a reentrant lock, since `SimpleQueue.put` may be called from a finalizer."""

    def __init__(self) -> None:
        super().__init__()
        self.mutex = threading.RLock()  # type: ignore[assignment]
        self.not_empty, self.not_full, self.all_tasks_done = (
            threading.Condition(self.mutex) for _ in range(3)
        )


def replace_simple_queues(replace: Callable[[object, str, object], None]) -> None:
    """In each module that has the class under its own name."""
    for name, module in list(sys.modules.items()):
        is_plain = type(module) is ModuleType and name not in ("_queue", __name__)
        if is_plain and vars(module).get("SimpleQueue") is SimpleQueue:
            replace(module, "SimpleQueue", _VisibleQueue)
