"""The ways in which a command can change the state. Each gives its value, and the template for that value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, as_text
from .requests import frozen
from .trees import constant
from .words import NUMBER

_TRUTHS: list[tuple[Any, Any]] = [(True, False), (1, 0), ("1", "0"), ("true", "false"), ("True", "False")]


class Conversion(NamedTuple):
    """A way from a value as it is sent to the value as it is shown.

    A `switch` has the two of each, the true one first.
    """

    name: str = "same"
    switch: tuple[int, int] = (0, 0)

    def __call__(self, value: Any) -> Any:
        if self.name == "same":
            return value
        if self.name == "string":
            return as_text(value) if type(value) is int else MISSING
        if self.name == "switch":
            sent, shown = (_TRUTHS[each] for each in self.switch)
            return shown[sent.index(value)] if type(value) is type(sent[0]) and value in sent else MISSING
        found = NUMBER.fullmatch(value) if type(value) is str else None
        if not found or (found[1] and self.name == "int"):
            return MISSING
        return float(value) if found[1] else int(value)

    def applied(self, source: str) -> str:
        """The template expression that converts `source`."""
        if self.name != "switch":
            return source if self.name == "same" else f"{source} | {self.name}"
        (sent, _), (yes, no) = (_TRUTHS[each] for each in self.switch)
        test = source if sent is True else f"{source} == {constant(sent)}"
        return test if yes is True else f"{constant(yes)} if {test} else {constant(no)}"

    @property
    def takes(self) -> tuple[Any, ...]:
        """The only values that it converts, if there are few."""
        return _TRUTHS[self.switch[0]] if self.name == "switch" else ()


SAME = Conversion()


def conversions(sent: Any, shown: Any) -> Iterator[Conversion]:
    """The conversions that turn `sent` into `shown`, the plainest first."""
    if sent == shown and (type(sent) is bool) == (type(shown) is bool):
        yield SAME
        return
    options = [Conversion(name) for name in ("int", "float", "string")[type(shown) is float :]]
    if type(sent) in (bool, int, str) and type(shown) in (bool, int, str):
        options += [
            Conversion("switch", (a, b))
            for a, ours in enumerate(_TRUTHS)
            for b, theirs in enumerate(_TRUTHS)
            if sent in ours and shown in theirs
        ]
    for option in options:
        if (result := option(sent)) == shown and (type(result) is bool) == (type(shown) is bool):
            yield option


@dataclass(frozen=True)
class Copy:
    """The request's value at `source` goes to `target`."""

    target: Path
    source: Path
    conversion: Conversion


@dataclass(frozen=True, eq=False)
class Set:
    """A constant, or with MISSING a removal."""

    target: Path
    value: Any

    def _key(self) -> tuple[Path, Any]:
        return self.target, self.value if self.value is MISSING else frozen(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Set) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def after(self, old: Any) -> Any:
        return self.value


@dataclass(frozen=True)
class Flip:
    """A change from either of two values to the other."""

    target: Path
    pair: tuple[Any, Any]

    def after(self, old: Any) -> Any:
        return self.pair[old == self.pair[0]]


@dataclass(frozen=True)
class Add:
    target: Path
    amount: int

    def after(self, old: Any) -> Any:
        return old + self.amount if type(old) is int else MISSING


@dataclass(frozen=True)
class Create:
    """A new item at `target`. The targets of its `copies` are paths inside the item."""

    target: Path
    copies: tuple[Copy, ...]


Effect = Set | Flip | Add
Write = Copy | Create | Effect
