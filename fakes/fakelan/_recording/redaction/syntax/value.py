"""What every reader yields."""

from typing import NamedTuple

from ..layers import Escaping, text


class Value(NamedTuple):
    """A value's name, which may be "", and its place, without quotes.

    A value with an `escaping` may be a document in its turn. `group` is the name of the field around it.
    `in_code` marks a literal or a comment of a script.
    """

    name: str
    start: int
    end: int
    escaping: Escaping | None = None
    group: str = ""
    in_code: bool = False

    def read(self, data: bytes) -> str:
        raw = data[self.start : self.end]
        return text(self.escaping.undo(raw) if self.escaping else raw)


def trimmed(data: bytes, start: int, end: int) -> tuple[int, int]:
    """The span without the white space at its ends."""
    start = end - len(data[start:end].lstrip())
    return start, start + len(data[start:end].rstrip())
