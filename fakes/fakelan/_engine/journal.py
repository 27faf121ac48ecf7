"""A bounded record of what a device received and sent."""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from .._limits import JOURNAL_BYTES, JOURNAL_ENTRIES
from .dialect import NO_DIALECT, Dialect
from .message import Message
from .problem import Problem
from .reply import Reply

_PROBLEMS_KEPT = 1000


class Entry(Struct, gc=False, eq=False, frozen=True):
    """One line of a journal: a message with its replies, a push (no `request`), an `answer` or a `note`.

    `time` is the clock's, and `order` is `time.perf_counter_ns()`, which sorts entries even on a frozen
    clock. `rule` prints as where the rule was declared. `replies` are as they were before any `faults`.
    `answer` is what the receiver of a request from the device said.
    """

    order: int
    time: float
    device: str
    protocol: str
    peer: str
    request: Message | None
    replies: Sequence[Reply] = ()
    rule: object = None
    size: int = 0
    _dialect: Dialect = NO_DIALECT
    faults: Sequence[str] = ()
    problem: Problem | None = None
    answer: Message | None = None
    note: str = ""

    @property
    def reply(self) -> Reply | None:
        """The first reply."""
        return self.replies[0] if self.replies else None

    @property
    def unmatched(self) -> bool:
        return self.problem is not None and self.problem.unmatched

    def summary(self) -> str:
        """What happened, on one line."""
        parts = [str(self.request)] if self.request else []
        if self.replies:
            parts.append("->" if self.request else f"push to {self.peer}:")
            parts.append(" | ".join(self._dialect.describe(reply) or "(empty)" for reply in self.replies[:3]))
        if len(self.replies) > 3:
            parts.append("| ...")
        if self.answer:
            parts.append(f"{self.peer} answered {self.answer}")
        if self.faults:
            parts.append(f"[fault: {', '.join(self.faults)}]")
        if self.problem:
            parts.append("[UNMATCHED]" if self.unmatched else "[FAILED]")
        line = " ".join([*parts, self.note]).strip()
        return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)

    @property
    def _time_of_day(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).time().isoformat("milliseconds")

    def __str__(self) -> str:
        return " ".join(filter(None, [self._time_of_day, self.device, self.protocol, self.summary()]))

    def __repr__(self) -> str:
        return f"<{self}>"


class Log:
    """The newest entries, within a count and a size. Entries with a problem are also kept apart."""

    def __init__(self, limit: int = JOURNAL_ENTRIES) -> None:
        self.entries: deque[Entry] = deque()
        self.listeners: list[Callable[[Entry], None]] = []
        self.watchers: list[Callable[[Entry], None]] = []  # shared by the devices of a LAN
        self.added = 0  # ever, whatever has been dropped or cleared
        self.dropped = 0
        self.problems: list[Entry] = []
        self.problems_dropped = 0
        self._limit = limit
        self._size = 0
        self._problem_size = 0

    def add(self, entry: Entry) -> None:
        entries = self.entries
        entries.append(entry)
        self.added += 1
        self._size += entry.size
        while len(entries) > self._limit or (self._size > JOURNAL_BYTES and len(entries) > 1):
            self._size -= entries.popleft().size
            self.dropped += 1
        for listener in self.listeners + self.watchers:
            listener(entry)

    def keep_problem(self, entry: Entry) -> None:
        if len(self.problems) < _PROBLEMS_KEPT and self._problem_size < JOURNAL_BYTES:
            self.problems.append(entry)
            self._problem_size += entry.size
        else:
            self.problems_dropped += 1

    def clear(self) -> None:
        """Forget the entries. Problems stay until they are taken."""
        self.entries.clear()
        self.dropped = self._size = 0

    def take_problems(self) -> tuple[list[Entry], int]:
        """The problems so far, and how many more there were."""
        taken = self.problems, self.problems_dropped
        self.problems, self.problems_dropped, self._problem_size = [], 0, 0
        return taken
