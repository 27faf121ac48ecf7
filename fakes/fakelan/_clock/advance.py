"""One request to move time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .timeout import Budget, Watchdog

if TYPE_CHECKING:
    from .attached_loop import AttachedLoop

# How often the clock looks again at what can't tell it when it is done: threads and other processes.
POLL_SECONDS = 0.001


@dataclass(eq=False)
class Advance:
    """One call that moves time: `advance`, `run`, or a blocking wait on the test's thread.

    It ends at `until` microseconds, or earlier once `is_done`.
    """

    name: str
    watchdog: Watchdog  # reset whenever a timer fires
    notify: Callable[[], object]  # called from any thread, once it is over
    until: float = math.inf
    is_done: Callable[[], bool] | None = None
    must_finish: bool = False  # reaching `until` is then an error
    may_move: Callable[[], bool] | None = None
    budget: Budget | None = None  # for a call that has no other bound
    loop: "AttachedLoop | None" = None  # where the caller waits; None for a blocking call
    began: float = 0  # the clock's microseconds
    polls: bool = False
    error: BaseException | None = None
