"""What a program has written, as lines."""

import re
from collections import deque
from collections.abc import Callable

Pattern = str | re.Pattern[str]

_LINES = 10_000
_LINE_CHARS = 10_000
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Output:
    """The last lines of one run, without colours. `on_line` hears each."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self.lines: deque[str] = deque(maxlen=_LINES)
        self.searches: list[Search] = []
        self._on_line = on_line
        self._unfinished = ""

    def add(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        self._unfinished = self._unfinished[:_LINE_CHARS]
        for line in map(_plain, lines):
            self.lines.append(line)
            self._on_line(line)
            for search in self.searches:
                search.look_at(line)
        for search in self.searches:
            search.look_at(_plain(self._unfinished))

    def finish(self) -> None:
        if self._unfinished:
            self.add("\n")

    def all(self) -> list[str]:
        return [*self.lines, *([_plain(self._unfinished)] if self._unfinished else [])]

    def tail(self) -> str:
        """The end of an error's text."""
        lines = self.all()[-20:]
        return "\n  ".join(["its last output:", *lines]) if lines else "it wrote nothing"


class Search:
    """A search for the first line that has some text, or that a regular expression finds."""

    def __init__(self, pattern: Pattern) -> None:
        self.found: str | None = None
        self._pattern = re.compile(re.escape(pattern)) if isinstance(pattern, str) else pattern

    def look_at(self, line: str) -> None:
        if self.found is None and self._pattern.search(line):
            self.found = line


def _plain(line: str) -> str:
    return _COLOURS.sub("", line[:_LINE_CHARS]).rstrip("\r")
