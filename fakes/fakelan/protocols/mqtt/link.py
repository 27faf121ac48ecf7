"""A device's own connection to a broker, in which it is the client."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from fakelan.protocol import Connection, Effect, End, Endpoint, Event, Invalid, Message, Reply

from .fields import Code
from .packets import Options, packet
from .replies import addressed
from .topics import SHARED, first_match

_JOIN_SECONDS = 10
_NEXT_PACKET = {"pubrec": "pubrel", "pubrel": "pubcomp"}


class Link(Connection):
    """A device's end of its connection to a broker.

    It becomes the device's subscriber once the broker has confirmed all its filters. On version 5 it does not
    hear its own messages, and each filter has an identifier, so that rules see a message once even if filters
    overlap. `on_lost` is called when it has ended.
    """

    is_direct = False
    on_lost: Callable[[], None]

    def join(self, hello: Reply, filters: Sequence[str], endpoint: Endpoint) -> None:
        self._ids = (number % 65_535 + 1 for number in count())  # `cycle` would keep each
        self._filters: dict[str, int] = {}
        self._unconfirmed = 1
        self._early: list[Message] = []
        self._joins, self._keep_alive = endpoint, hello.get("keep_alive")
        self._alarm = self.loop.call_later(_JOIN_SECONDS, self.stream.close)
        self._send(hello)
        self.listen(filters)

    def listen(self, filters: Sequence[str]) -> None:
        """Subscribe to the filters that are new."""
        for name in filters:
            if name not in self._filters:
                self._filters[name] = number = len(self._filters) + 1
                self._unconfirmed += 1
                asked = {"filters": [name], "_options": (Options(2, no_local=not name.startswith(SHARED)),)}
                given = {"subscription_identifiers": [number]}
                self._send(packet("subscribe", _id=next(self._ids), properties=given, **asked))

    def _send(self, message: Reply) -> None:
        self.perform(self.codec.encode(message))

    def take(self, event: Event) -> None:
        if not isinstance(event, Message):
            if isinstance(event, Invalid):
                self._note(f"can't read the broker: {event.why}")
            self.finish(End.CLOSE)
        elif not (name := event.get("packet")):
            self._take_message(event)
        elif name in _NEXT_PACKET and event.get("code") < Code.UNSPECIFIED:
            self._send(packet(_NEXT_PACKET[name], _id=event.get("_id")))
        elif (code := max(event.get("codes") or [event.get("code", 0)])) >= Code.UNSPECIFIED:
            self._note(f"the broker's {name} has the reason code {code:#04x}")
        elif name in ("connack", "suback"):
            self._keep_alive = event.get("properties", {}).get("server_keep_alive", self._keep_alive)
            self._unconfirmed -= 1
            if not (self._unconfirmed or self.endpoint):
                self._begin()

    def _note(self, text: str) -> None:
        self.engine.note(self.protocol, text, self.address)

    def _begin(self) -> None:
        self._alarm.cancel()
        if self._keep_alive:
            self._ping()
        self.open(self._joins, Message(protocol=self.protocol, kind="connect"))
        while self._early:
            super().take(self._early.pop(0))

    def _ping(self) -> None:
        self._alarm = self.loop.call_later(self._keep_alive, self._ping)
        self._send(packet("pingreq"))

    def _take_message(self, message: Message) -> None:
        if qos := message.get("qos"):
            self._send(packet("puback" if qos == 1 else "pubrec", _id=message.get("_id")))
        given: dict[str, Any] = dict(message.get("properties", {}))
        if numbers := given.pop("subscription_identifiers", None):
            if self._filters.get(first_match(self._filters, message.get("topic")) or "") not in numbers:
                return
            fields = {name: value for name, value in message.fields.items() if name != "properties"}
            message = Message(message.body, protocol=self.protocol, **fields)
            message = message.replace(properties=given) if given else message
        if self.endpoint:
            super().take(message)
        else:
            self._early.append(message)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        if not reply.raw and (message := addressed(reply, request)):
            reply = message.replace(_id=next(self._ids))
        return self.codec.encode(reply)

    def lost(self) -> None:
        super().lost()
        self._alarm.cancel()
        self.on_lost()
