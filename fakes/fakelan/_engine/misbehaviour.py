"""The kinds of fault, and what each does to the bytes of a reply."""

from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import NamedTuple

from .effects import Effect, Effects, End, Gate, Swap, Wait
from .message import Message


class Victim(NamedTuple):
    """A reply that a fault applies to.

    `effects` would send it unharmed, and `encode` gives those of another reply to the same `request`.
    `options` are the fault's, with their defaults. `gate` opens when the fault is released.
    """

    effects: list[Effect]
    request: Message | None
    options: Mapping[str, float | None]
    random: Random
    gate: Gate
    encode: Callable[[Message], Effects]
    head_size: Callable[[bytes], int]
    in_turn: bool

    @property
    def waits(self) -> list[Effect]:
        """The reply's own delay, if it has one."""
        return [effect for effect in self.effects[:1] if type(effect) is Wait]

    @property
    def size(self) -> int | None:
        return None if (size := self.options.get("bytes")) is None else int(size)

    @property
    def seconds(self) -> float:
        return self.options.get("seconds") or 0


class FaultKind(NamedTuple):
    """One way to misbehave. `corrupt` gives the effects that take the place of a reply's.

    `options` maps each number that it takes to its default. It applies to messages of the kind `event`.
    With `leads`, its effects go before the reply's instead, so it combines with another fault.
    """

    corrupt: Callable[[Victim], Effects]
    options: Mapping[str, float | None] = {}
    event: str = "message"
    leads: bool = False
    description: str = ""  # a few words, for the dashboard


def _delay(victim: Victim) -> Effects:
    jitter = victim.options["jitter"] or 0
    return [Wait(max(0, victim.seconds + victim.random.uniform(-jitter, jitter)))]


def _noise(victim: Victim) -> bytes:
    """0xFF begins no status line, no valid frame and no UTF-8."""
    return b"\xff" + victim.random.randbytes(victim.size or 1)[1:]


def _cut(victim: Victim) -> bytes:
    wire = next((effect for effect in victim.effects if type(effect) is bytes), b"")
    head = victim.head_size(wire)
    keep = (len(wire) - head) // 2 if victim.size is None else min(victim.size, len(wire) - head - 1)
    return wire[: head + keep] if head < len(wire) else wire[: len(wire) // 2]


def stall(victim: Victim) -> Effects:
    """Half of the reply and then silence, which a timeout that covers only the reply's start doesn't end."""
    return [*victim.waits, _cut(victim), End.HANG]


def _drip(victim: Victim) -> Iterator[Effect]:
    size = victim.size or 1
    for effect in victim.effects:
        if type(effect) is not bytes:
            yield effect
            continue
        head = victim.head_size(effect) % (len(effect) or 1)  # with no body, the head drips
        if head:
            yield effect[:head]
        for start in range(head, len(effect), size):
            yield Wait(victim.seconds, paced=True)
            yield effect[start : start + size]


def _duplicate(victim: Victim) -> Effects:
    return [copy for effect in victim.effects for copy in [effect] * (1 if type(effect) is Wait else 2)]


def _reorder(victim: Victim) -> Effects:
    return [Swap(effect, victim.seconds) if type(effect) is bytes else effect for effect in victim.effects]


ANY_FAULTS = {
    "delay": FaultKind(_delay, {"seconds": 0, "jitter": 0}, leads=True, description="Answer late"),
    "hold": FaultKind(
        lambda victim: [victim.gate], leads=True, description="Keep replies back until released"
    ),
    "hang": FaultKind(lambda victim: [End.HANG] if victim.in_turn else [], description="Never answer"),
}
STREAM_FAULTS = ANY_FAULTS | {
    "reset": FaultKind(lambda victim: [*victim.waits, End.RESET], description="Reset the connection"),
    "empty": FaultKind(lambda victim: [*victim.waits, End.CLOSE], description="Close with no answer"),
    "truncate": FaultKind(
        lambda victim: [*victim.waits, _cut(victim), End.CLOSE],
        {"bytes": None},
        description="Cut the reply short",
    ),
    "drip": FaultKind(_drip, {"seconds": 1, "bytes": 1}, description="Send the reply in slow, small parts"),
    # The blank line ends a line or a head, so that the client reads the noise.
    "garbage": FaultKind(
        lambda victim: [*victim.waits, _noise(victim) + b"\r\n\r\n", End.CLOSE],
        {"bytes": 64},
        description="Answer with random bytes",
    ),
}
DATAGRAM_FAULTS = ANY_FAULTS | {
    "empty": FaultKind(lambda victim: [*victim.waits, b""], description="Send an empty datagram"),
    "truncate": FaultKind(
        lambda victim: [*victim.waits, _cut(victim)], {"bytes": None}, description="Cut the reply short"
    ),
    "garbage": FaultKind(
        lambda victim: [*victim.waits, _noise(victim)], {"bytes": 64}, description="Answer with random bytes"
    ),
    "drop": FaultKind(lambda victim: [], description="Lose the datagram"),
    "duplicate": FaultKind(_duplicate, description="Send the datagram twice"),
    "reorder": FaultKind(_reorder, {"seconds": 1}, description="Swap datagrams"),
}
# For a protocol with a stream port of its own. It applies before there is a connection to send on.
REFUSE = FaultKind(lambda victim: victim.effects, event="refused", description="Refuse connections")
