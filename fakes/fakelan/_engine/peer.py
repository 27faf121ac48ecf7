"""The other end, as the engine sees it: a connection, a sender of datagrams or a callback URL."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._errors import UsageError
from .dialect import NO_DIALECT, Dialect
from .effects import Effect, Effects
from .message import Message

if TYPE_CHECKING:
    from .rule import Endpoint


class Refused(UsageError):
    """A device may not send there."""


class Peer:
    """Someone that a device can send to. Each carrier has a subclass.

    `values` is the connection's own state, replaced on each write. `dialled` is the real port that the peer
    came to, if the device declares one, and `is_secure` whether it came through TLS.
    """

    dialect: Dialect = NO_DIALECT
    protocol = ""  # the dialect's name
    host = ""
    address = ""
    dialled: int | None = None
    is_secure = False
    is_swept = True  # false for the far end of another device's connection, whose own end is swept
    values: dict[str, Any] = {}
    channels: tuple[str, ...] = ()
    pushes = 0
    endpoint: "Endpoint | None" = None
    opening: Message  # the connect event, with the handshake's path and headers
    position = 0  # in the endpoint's conversation

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        """The effects that put `reply` on the wire. Does no I/O."""
        raise NotImplementedError

    def perform(self, effects: Effects) -> None:
        """Carry effects out. The engine never calls this."""
        raise NotImplementedError


NOBODY = Peer()  # for what a timer or a change sets off

Deliveries = list[tuple[Peer, Effects]]


def deliver(deliveries: Deliveries) -> None:
    """Perform what the engine has asked for."""
    for peer, effects in deliveries:
        peer.perform(effects)
