"""What the learner takes and what it gives. A protocol is only an opaque `section` here."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..rules.interaction import Spec


@dataclass(eq=False, slots=True)
class CallOutput:
    """A message of the device. `envelope` has its other keys, such as a status, as a device file spells them.

    A push has a `to`. A reply `is_notice` if it answers nothing, so that others may have been sent it too.
    """

    body: bytes
    envelope: Spec = field(default_factory=dict)
    to: str | None = None
    is_notice: bool = False


@dataclass(eq=False, slots=True)
class Call:
    """A client's message with all that it caused or, with no `when`, a connection and its greeting.

    - `section` is the list of rules that it belongs in.
    - `when` is the mapping that matches it literally. What that leaves open varies from run to run.
    - `fields` holds what it has beside the body, each under its name in a `when`. A `path` is split at "/".
    - `is_safe` says that its protocol means it to change nothing, and `is_refused` that the device turned it down.
    - With `is_literal`, it is left as it is.
    - `channel` is the `to` that reaches its own connection, and `audience` each `to` that had a listener.
    - `actions` are other keys of its step, such as `subscribe`, which are kept as they are.
    """

    section: Hashable
    when: Spec | None
    fields: Spec = field(default_factory=dict)
    body: bytes = b""
    outputs: list[CallOutput] = field(default_factory=list)
    is_safe: bool = False
    is_refused: bool = False
    is_literal: bool = False
    channel: str | None = None
    audience: frozenset[str] = frozenset()
    actions: Spec = field(default_factory=dict)


@dataclass
class Lesson:
    """What was learned, as parts of a device file. The calls that `rule_of` lacks stay literal.

    `rules` go after the literal ones, in this order. A greeting's rule is a step. `notes` are for the user.
    """

    state: Spec = field(default_factory=dict)
    rules: list[Spec] = field(default_factory=list)
    rule_of: dict[Call, Spec] = field(default_factory=dict)
    on_change: list[Spec] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def is_address(to: str) -> bool:
    """Whether a push goes to a fixed address, where somebody is always taken to listen."""
    return "://" in to and "{{" not in to
