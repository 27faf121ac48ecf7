"""What the pytest plugin needs to know of the test that is running. Every suite imports this."""

from collections import deque
from typing import Protocol

LINES = 200


class Checked(Protocol):
    """A host's `Lifecycle`, which is too heavy to import here."""

    @property
    def stopped(self) -> bool: ...

    def unreported(self) -> list[str]:
        """Give the problems that have not failed a test yet, and forget them."""


class Report:
    """The hosts that a test can be failed by, and their lines, for a test with no `lan` fixture."""

    def __init__(self) -> None:
        self.hosts: list[Checked] = []
        self.lines: deque[str] = deque(maxlen=LINES)
        self.written = 0

    def write(self, line: str) -> None:
        self.lines.append(line)
        self.written += 1

    def text(self) -> str:
        dropped = self.written - len(self.lines)
        return "\n".join([f"({dropped} earlier lines left out)"] * bool(dropped) + list(self.lines))


current: Report | None = None  # set only under pytest
outliving: list[Checked] = []  # the hosts still running between two tests
