"""Effects: what the engine and codecs ask a carrier to do. `bytes` are sent, and a callable is called."""

from collections.abc import Callable, Iterable
from enum import Enum
from itertools import chain
from typing import NamedTuple


class End(Enum):
    """A way to end a connection."""

    CLOSE = "close"  # in the protocol's orderly way, after what was sent
    RESET = "reset"
    HANG = "hang"  # nothing more, ever
    LINGER = "linger"  # nothing more is sent, and the connection ends when the codec decodes its end


class Wait(NamedTuple):
    """A pause on the clock, from when the message came. A `paced` one is inside a frame, and counts from now."""

    seconds: float
    paced: bool = False


class Swap(NamedTuple):
    """A datagram to send after the next one, or after `seconds` if none comes."""

    data: bytes
    seconds: float


class Gate:
    """A barrier that holds what follows it until it is opened."""

    def __init__(self) -> None:
        self.is_open = False
        self.waiting: dict[object, Callable[[], None]] = {}

    def open(self) -> None:
        self.is_open = True
        for key in list(self.waiting):
            if resume := self.waiting.pop(key, None):
                resume()


Effect = bytes | End | Wait | Swap | Gate | Callable[[], None]
Effects = Iterable[Effect]


class Urgent(tuple[Effect, ...]):
    """Effects that need not wait behind a delayed reply, such as a pong."""


class Faulted(chain[Effect]):
    """A reply's effects after faults. They may be made only as they are needed, so `size` is given."""

    size: int


def size_of(effects: Effects) -> int:
    """The bytes that these effects keep in memory while they wait."""
    if type(effects) is Faulted:
        return effects.size
    return sum(len(effect) for effect in effects if type(effect) is bytes)
