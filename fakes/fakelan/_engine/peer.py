"""The other end, as the engine sees it: a connection, a UDP address or a callback URL."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._errors import UsageError
from .effects import Effect, Effects
from .message import Message
from .reply import Reply

if TYPE_CHECKING:
    from .rule import Endpoint


class Refused(UsageError):
    """A device may not send there."""


class Peer:
    """Transports subclass this. `values` is the connection's own state, replaced on each write."""

    protocol = ""
    host = ""
    address = ""
    values: dict[str, Any] = {}
    channels: tuple[str, ...] = ()
    pushes = 0
    endpoint: "Endpoint | None" = None
    opening: Message  # the connect event, with the handshake's path and headers
    position = 0  # in the endpoint's conversation

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        """The effects that put `reply` on the wire. Does no I/O."""
        raise NotImplementedError

    def perform(self, effects: Effects) -> None:
        """Carry effects out. The engine never calls this."""
        raise NotImplementedError


NOBODY = Peer()  # for what a timer or a change sets off
Deliveries = list[tuple[Peer, Effects]]


def deliver(deliveries: Deliveries) -> None:
    for peer, effects in deliveries:
        peer.perform(effects)
