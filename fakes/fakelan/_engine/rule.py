"""Rules, as built from a fixture or from Python. They hold nothing of any one device, so devices share them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from .data import Merge, Path
from .match import Matcher
from .reply import Reply
from .template import Render

if TYPE_CHECKING:
    from .faults import FaultPlan
    from .scope import Scope

# Gives a reply, or None if its `if` is false.
MakeReply = Callable[["Scope"], Reply | None]
# Gives replies, or None to leave the message to the next rule.
Handler = Callable[["Scope"], Sequence[Reply] | None]


class Declined(Exception):
    """The rule turns out not to be for this message. The text says why."""


class Absent(Declined):
    """The rule needs a file that this model lacks. If no other takes the message, the fallback does, rightly."""


class PassedOn(Declined):
    """A handler has seen the message, and leaves the answer to the next rule."""


class Write(NamedTuple):
    """A set, or with `merge` a merge. Setting MISSING deletes."""

    path: Render
    value: Render
    merge: Merge | None = None
    each: Render | None = None  # a list, to write once for each `item` of it


class Push(NamedTuple):
    """A message that a step sends to subscribers, or to an address."""

    to: Render
    reply: MakeReply
    personal: bool = False  # rendered anew for each subscriber
    to_all: bool = False  # no `to` was given; one that renders as null means nobody


class Subscribe(NamedTuple):
    """The adding of an address as a subscriber."""

    to: Render
    id: Render
    channel: Render
    values: Render
    pushes: Sequence[Push]


@dataclass(slots=True)
class Step:
    """What a rule does for one message."""

    replies: Sequence[MakeReply] = ()
    names: Sequence[tuple[str, Sequence[Any]]] = ()  # each takes the next value at each use
    readings: Sequence[tuple[Path, Sequence[Any]]] = ()  # so does each of these places in the state
    lets: Sequence[tuple[str, Render]] = ()
    writes: Sequence[Write] = ()
    subscribe: Subscribe | None = None
    unsubscribe: Render | None = None
    handler: Handler | None = None
    pushes: Sequence[Push] = ()
    constant: bool = False


@dataclass(slots=True, eq=False)
class Rule:
    """A matcher and its steps. `place` prints as where it was declared. A `hidden` rule explains no miss."""

    matcher: Matcher
    steps: list[Step]
    place: object
    times: int | None = None
    order: int = 0
    hidden: bool = False
    read: bool = False
    # A constant rule does nothing but send the same replies, so they are rendered once.
    constant: bool = False
    rendered: Sequence[Reply] | None = None
    is_default: bool = False  # nobody wrote it, so a written rule may hide it


@dataclass(slots=True, eq=False)
class Endpoint:
    """A place where connections stay open. A step of the conversation with no conditions follows the one before."""

    protocol: str
    path: str | None = None
    on_connect: Rule | None = None
    conversation: Sequence[Rule] = ()
    base: "Endpoint | None" = None  # the one that a test laid this over, whose rules go on holding

    def __str__(self) -> str:
        return self.path or "any path"


class Handover(NamedTuple):
    """What a handshake's reply `opens`: an endpoint, and the first state of the connection there."""

    endpoint: Endpoint
    values: dict[str, Any]


class Watch(NamedTuple):
    """A rule that runs when the state changes at a path."""

    path: Path
    rule: Rule
    is_push_only: bool  # nothing to do while there is no subscriber


class Timer(NamedTuple):
    """A rule that runs on the clock."""

    seconds: float
    repeats: bool
    rule: Rule


@dataclass(slots=True)
class Layer:
    """The behaviour that a fixture declares, or that a test lays over one."""

    rules: list[Rule] = field(default_factory=list)
    guards: dict[str, Rule] = field(default_factory=dict)  # by protocol: tried before every other rule
    fallbacks: dict[object, Rule] = field(default_factory=dict)  # by endpoint, or else by protocol
    watches: list[Watch] = field(default_factory=list)
    timers: list[Timer] = field(default_factory=list)
    faults: list["FaultPlan"] = field(default_factory=list)
