"""What a conversion did. It names places and causes, and never a value."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from .redaction.warn import NOUNS

T = TypeVar("T")
# Hears of a stage's name, how much of it is done, and its size.
Progress = Callable[[str, int, int], None]


@dataclass
class Report:
    """What a recording or an import did.

    `left_out` and `unreadable` hold an entry's name with the cause. `replaced` counts by kind and field. What is
    `unreadable` was left out too, unless `kept_unreadable`. What is `incomplete` is served, but the capture lacks a
    part of it. `lessons` say what was learned of the state, and what was not.
    """

    left_out: list[tuple[str, str]] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    incomplete: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was concluded from the traffic
    kept_unreadable: bool = False
    replaced: Counter[tuple[str, str]] = field(default_factory=Counter)
    lessons: list[str] = field(default_factory=list)
    progress: Progress | None = None

    def skip(self, entry: str, cause: str) -> None:
        self.left_out.append((entry, cause))

    def add_lessons(self, lines: Iterable[str]) -> None:
        """Add the lines that are new, since a folder may be made more than once."""
        self.lessons += [line for line in lines if line not in self.lessons]

    def counting(self, stage: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            if self.progress and not done % 100:
                self.progress(stage, done, len(items))
            yield item

    def omissions(self) -> list[str]:
        kinds = (("kept", self.incomplete), ("left out", self.left_out))
        lines = [f"{verb} {entries}: {cause}" for verb, pairs in kinds for entries, cause in _by_cause(pairs)]
        return self.notes + lines

    def lines(self, agree: str = "--keep-unreadable") -> list[str]:
        """The lines for the user. `agree` is how they say that unreadable payloads may be written."""
        lines = [
            f"replaced {_counted(count, NOUNS[kind])}" + (f" in {name}" if name else "")
            for (kind, name), count in self.replaced.items()
        ]
        for entries, cause in _by_cause(self.unreadable):
            why = f"{cause}, which can't be searched for secrets"
            lines.append(
                f"kept {entries}: {why}"
                if self.kept_unreadable
                else f"left out {entries}: {why}; {agree} writes it"
            )
        return lines + self.omissions() + self.lessons


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}{'es' if noun.endswith('s') else 's'}"


def _by_cause(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    entries: dict[str, dict[str, None]] = {}
    for entry, cause in pairs:
        entries.setdefault(cause, {})[entry] = None
    return [(", ".join(names), cause) for cause, names in entries.items()]
