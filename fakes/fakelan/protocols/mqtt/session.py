"""What a broker keeps for one client identifier (section 4.1), and the flow of messages to it (4.3, 4.4, 4.9)."""

import typing
from asyncio import Handle
from collections import deque
from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from fakelan.protocol import Message, Reply

from .fields import Code
from .packets import Options, packet

QUEUED = 10_000  # messages that wait for one client


class Client(typing.Protocol):
    """The connection that has a session. `window` is how many unacknowledged messages it takes."""

    window: int

    def send(self, message: Reply) -> bool:
        """False if the message is too large for the client, which then counts as having got it."""

    def dismiss(self, code: int) -> None: ...


class Subscription(NamedTuple):
    """One filter of one session."""

    session: "Session"
    filter: str
    options: Options
    identifier: int | None


class Session:
    """One client identifier's subscriptions, will and undelivered messages.

    It lasts for `expiry` seconds after its `client` has gone. Messages flow to that only while it `is_open`.
    """

    def __init__(self, client_id: str, now: Callable[[], float], note: Callable[[str], None]) -> None:
        self.client_id = client_id
        self.client: Client | None = None
        self.is_open = False
        self.expiry = 0
        self.version = 4  # of its last connection
        self.will: Message | None = None
        self.timers: list[Handle] = []  # for its will and its end
        self.subscriptions: dict[str, Subscription] = {}
        self.received: set[int] = set()  # the identifiers of QoS 2 messages that are not released yet
        self._now, self._note = now, note
        self._queue: deque[Reply] = deque()
        self._in_flight: dict[int, Reply] = {}  # a message, or the PUBREL that followed it
        self._last_id = 0

    def offer(self, message: Reply) -> None:
        """Send a message, or keep it until the client can take it."""
        self._send(self.admit(message))

    def _send(self, ready: Reply | None) -> None:
        if ready and self.client and not self.client.send(ready):
            self._in_flight.pop(ready.get("_id"), None)

    def admit(self, message: Reply) -> Reply | None:
        """The message as it is to be sent now, or None if it has been queued or dropped."""
        if not message.get("qos"):
            if self.is_open and not self._queue:
                return self._aged(message)
            if not self.client:
                return None
        elif self._has_room and not self._queue:
            return self._numbered(message)
        if len(self._queue) < QUEUED:
            self._queue.append(message)
        else:
            self._note(f"dropped a message on {message.get('topic')}: {QUEUED} wait for {self.client_id}")
        return None

    @property
    def _has_room(self) -> bool:
        return self.is_open and self.client is not None and len(self._in_flight) < self.client.window

    def _aged(self, message: Reply) -> Reply | None:
        """The message with what is left of its expiry interval (3.3.2.3.3), or None if it has expired."""
        if (expires := message.get("_expires")) is None:
            return message
        if (left := expires - self._now()) < 0:
            return None
        return message.replace(
            properties={**message.get("properties"), "message_expiry_interval": ceil(left)}
        )

    def _numbered(self, message: Reply) -> Reply | None:
        if not (aged := self._aged(message)):
            return None
        self._last_id = self._last_id % 65_535 + 1
        while self._last_id in self._in_flight:
            self._last_id = self._last_id % 65_535 + 1
        self._in_flight[self._last_id] = numbered = aged.replace(_id=self._last_id)
        return numbered

    def resume(self) -> None:
        """Let messages flow, once the client has its CONNACK. Those that it had not acknowledged go again first."""
        self.is_open = True
        for message in list(self._in_flight.values()):
            self._send(message.replace(_is_duplicate=True))
        self._drain()

    def _drain(self) -> None:
        while self._queue and (self._has_room if self._queue[0].get("qos") else self.is_open):
            message = self._queue.popleft()
            self._send(self._numbered(message) if message.get("qos") else self._aged(message))

    def acknowledge(self, ack: Message) -> Reply | None:
        """Take a PUBACK, PUBREC or PUBCOMP. Gives the PUBREL that is due."""
        number = ack.get("_id")
        if ack.get("packet") != "pubrec" or ack.get("code") >= Code.UNSPECIFIED:
            self._in_flight.pop(number, None)
            self._drain()
            return None
        if number not in self._in_flight:
            return packet("pubrel", _id=number, code=Code.ID_NOT_FOUND)
        self._in_flight[number] = release = packet("pubrel", _id=number)
        return release

    def cancel_timers(self) -> None:
        while self.timers:
            self.timers.pop().cancel()
