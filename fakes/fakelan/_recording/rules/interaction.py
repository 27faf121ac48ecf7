"""What rules are made from: each message of a client, with all that it caused."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..exchange import CapturedMessage, Exchange

if TYPE_CHECKING:
    from ..recorder import Recorder

Spec = dict[str, Any]  # a part of a device file


class Output(NamedTuple):
    """A message of the device as it was recorded, with its reply or push. Unless it `is_answer`, it only followed."""

    message: CapturedMessage
    spec: Spec
    is_answer: bool


@dataclass(eq=False)
class Interaction:
    """A client's message, or its connecting, with all that it caused. A reply's "body" is still bytes.

    `name` is for its files. `document` is its body as JSON, and `ids` has the request ids in that, by path.
    `sets` is its step's `set`. A rule of higher `rank` is more specific, and goes first.
    """

    time: float
    when: Any
    name: str
    request: CapturedMessage | None = None
    is_bare: bool = False  # it only names what it asks for, as a poll does
    document: Any = None
    ids: dict[tuple[str, ...], Any] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)
    subscribe: Spec | None = None
    sets: Spec = field(default_factory=dict)
    rank: int = 0

    @property
    def replies(self) -> list[Spec]:
        return [each.spec for each in self.outputs if "to" not in each.spec]

    @property
    def pushes(self) -> list[Spec]:
        return [each.spec for each in self.outputs if "to" in each.spec]


@dataclass(eq=False)
class Dialogue:
    """One exchange as interactions. `channel` is the `to` of a push that reaches its connection.

    `unplaced` has its messages in both directions, if those of the device are still to be given to their causes.
    `answered` has its interactions by their ids, for the events that follow a subscription under its id.
    """

    exchange: Exchange
    recorder: "Recorder"
    channel: str = ""
    greeting: Interaction | None = None
    interactions: list[Interaction] = field(default_factory=list)
    unplaced: list[CapturedMessage] = field(default_factory=list)
    answered: dict[object, Interaction] = field(default_factory=dict)
