"""The keyword arguments of `Device`'s methods, and what its waits give, for editors and type checkers."""

import builtins
import os
from collections.abc import Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from .._clock.units import Duration
from .._engine.journal import Entry
from .._table import FaultKeys, ReplyKeys, WhenKeys


class When(WhenKeys, total=False):
    """The keys of a `when`. A value may also be a compiled pattern, or an operator such as {"$present": True}."""

    protocol: str
    json: Any
    form: Mapping[str, Any]
    xml: Mapping[str, Any]
    text: Any
    bytes: Any
    strict: str | list[str]


class RuleWhen(When, total=False):
    """The keys of a rule's `when`, which can also read the state."""

    state: Mapping[str, Any]
    connection: Mapping[str, Any]
    port: int
    if_: str


class JournalWhen(When, total=False):
    """The keys that pick a journal's entries."""

    kind: Literal["message", "connect", "close", "ping", "refused"]


class ReplyArguments(ReplyKeys, total=False):
    """The arguments of `Reply`, and `file`, which names the body."""

    json: Any
    text: str
    bytes: builtins.bytes
    file: str | os.PathLike[str]
    headers: Mapping[str, Any] | Iterable[tuple[str, Any]]
    binary: bool
    raw: bool
    delay: Duration
    close: int


class FaultOptions(FaultKeys, total=False):
    """The keys of a fault."""

    when: str | Mapping[str, Any]
    protocol: str
    times: int
    after: int
    chance: float
    seconds: Duration
    jitter: Duration
    bytes: int


if TYPE_CHECKING:
    # A wait blocks in sync code, and is awaited in async code. So its result is typed as both.

    class WaitedEntry(Entry, Coroutine[Any, Any, Entry], frozen=True):
        """An entry or, in async code, something to await for one."""

    class WaitedCount(int, Coroutine[Any, Any, int]):
        """A number or, in async code, something to await for one."""
