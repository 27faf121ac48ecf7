"""What reads the traffic of one connection into exchanges, and what it runs on. No I/O.

A `Tap` gets the bytes of both directions, and tells its `Relay` what to pass on and what to record. A live
proxy and a packet capture are both relays, so a protocol is read in one way for both.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from .._engine.codec import Answered, Codec, Event, Invalid, More, Role, invalid
from .._engine.message import Message
from .._engine.reply import Reply
from .exchange import CapturedMessage, Exchange
from .links import Links

if TYPE_CHECKING:
    from .recorder import Recorder

Address = tuple[str, int]
_ANSWER_SECONDS = 1  # for so long, a test's clock waits for an answer that may never come


class Relay:
    """One connection between a client and a device, or one client's datagrams, as its tap sees it.

    Unless it `is_live`, the traffic has passed already, and the calls that would send or wait do nothing.
    `links_to_device` and `links_to_client` swap the addresses in what goes each way. `callback` is set if the
    device opened this connection, to that address of its client. The device is then the tap's client.
    """

    is_live = False
    callback: Address | None = None

    def __init__(self) -> None:
        self.links_to_device, self.links_to_client = Links(), Links()

    def now(self) -> float:
        raise NotImplementedError

    def entry(self, label: str) -> str:
        """A new name for reports. `label` says what it is for, and must hold nothing secret."""
        raise NotImplementedError

    def begin(self, protocol: str, entry: str, time: float | None = None) -> Exchange:
        """A new exchange with the device. It joins the recording with its first `add`."""
        raise NotImplementedError

    def add(self, exchange: Exchange, *messages: CapturedMessage) -> None:
        raise NotImplementedError

    def amend(self, exchange: Exchange, index: int, message: CapturedMessage) -> None:
        """Put another message in the place of one that was added."""
        exchange.messages[index] = message

    def skip(self, entry: str, cause: str) -> None:
        """Report something that is not recorded. `cause` must hold nothing that was sent."""
        raise NotImplementedError

    def skip_unanswered(self, entry: str) -> None:
        self.skip(entry, "it had no whole reply")

    def show(self, exchange: Exchange, request: Message | None, reply: Reply | None) -> None:
        """Put traffic into a test's journal or the command's log."""

    def has_fake_rules(self) -> bool:
        """Whether a fake may answer some of this connection's messages in the real device's place."""
        return False

    def is_for_fake(self, request: Message) -> bool:
        """Whether the fake answers this message, which is then not recorded."""
        return False

    def open_callbacks(self, data: bytes) -> None:
        """Listen for the device at each URL of the client's own in `data`. Links to those are then swapped."""

    def to_device(self, data: bytes, is_for_fake: bool = False) -> None:
        """Send to the real device or to the fake. With no data, it only connects."""

    def to_client(self, data: bytes, after_save: bool = False) -> None:
        """Send to the client. With `after_save`, this and what follows wait until the folder has all that was added."""

    def end_to_device(self) -> None:
        """Pass on that the client has no more to send. It may still be waiting for a reply."""

    def close(self) -> None:
        """End the connection, after what was sent."""

    def wait_for_device(self, seconds: float) -> None:
        """Keep a test's clock still for at most so many real seconds. 0 ends the wait."""

    def later(self, seconds: float, callback: Callable[[], None]) -> Callable[[], object]:
        """Call back after so many real seconds. Gives the call that cancels that."""
        return lambda: None


class Tap:
    """The reader of one connection. This one passes all bytes on as they are, and records what codecs decode.

    Each direction has a codec in the role of its receiver. That codec also encodes what its own end sent,
    with no effect, so that it knows what a real end would: the request that a reply belongs to, say.
    """

    is_full = False  # it has kept so much back that the client must wait

    def __init__(self, recorder: "Recorder", relay: Relay, opening: Message | None = None) -> None:
        self.recorder, self.relay, self.opening = recorder, relay, opening
        self.exchange: Exchange | None = None
        self._codecs: dict[bool, Codec] = {}  # by whether they read the client
        self._is_broken = self._has_ended = self._is_all_for_fake = False
        self._unsent, self._unrouted = b"", list[Message]()
        self._own_answers: deque[Reply] = deque(maxlen=100)
        self._request: Message | None = None

    def opened(self) -> None:
        """A client has connected. A device may speak first, so this connects too."""
        self._is_all_for_fake = self.relay.is_for_fake(Message(protocol=self.recorder.name, kind="connect"))
        self.relay.to_device(b"", self._is_all_for_fake)

    def from_client(self, data: bytes) -> None:
        """The next piece of a stream, with b"" for its end, or one datagram."""
        relay = self.relay
        if self._is_all_for_fake:
            relay.to_device(data, True)
        elif relay.has_fake_rules() or self._unsent:
            self._route(data)
        else:
            self._send(data, self.decode(True, data))
        if not data:
            self._has_ended = True
            relay.end_to_device()

    def _route(self, data: bytes) -> None:
        """Bytes wait until their message is whole, since only then is it known who answers it."""
        self._unsent += data
        self._unrouted += self.decode(True, data)
        if data and not self._is_broken and self.codec(True).unfinished():
            return
        data, messages, self._unsent, self._unrouted = self._unsent, self._unrouted, b"", []
        routes = [self.relay.is_for_fake(each) for each in messages]
        parts = [(data, messages, any(routes))]
        if len(set(routes)) > 1:
            parts = [(self._encoded(m), [m], route) for m, route in zip(messages, routes, strict=True)]
        for wire, own, is_for_fake in parts:
            if is_for_fake:
                self.relay.to_device(wire, True)
            else:
                self._send(wire, own)

    def _encoded(self, message: Message) -> bytes:
        effects = self.recorder.codec(Role.CLIENT, self.opening).encode(message)
        return b"".join(each for each in effects if isinstance(each, bytes))

    def _send(self, data: bytes, messages: list[Message]) -> None:
        for message in messages:
            self.keep(True, message)
        if messages:
            self.relay.wait_for_device(_ANSWER_SECONDS)
        if data:
            self.relay.to_device(data)

    def from_device(self, data: bytes, to: Address | None = None) -> None:
        """What the device sent, in the form of `from_client`.

        `to` is where a datagram went, if not to the address that the client wrote from.
        """
        for message in (messages := self.decode(False, data)):
            self.keep(False, message, to)
        if not (data or self._has_ended or self._is_broken):
            self.add(CapturedMessage(self.relay.now(), False, kind="close"))
        self.relay.to_client(data, after_save=bool(messages) or not data)
        if messages:
            self.relay.wait_for_device(0)

    def from_fake(self, data: bytes) -> None:
        self.relay.to_client(data)

    def unreachable(self, why: str) -> None:
        """The device can't be reached, and the connection is about to end."""
        self.relay.skip(self.exchange.entry if self.exchange else self.relay.entry(self.recorder.label), why)
        self._is_broken = True

    def finish(self) -> None:
        """The connection or the capture is over."""
        if any(codec.unfinished() for codec in self._codecs.values()):
            self.give_up("it ended inside a message")

    def codec(self, reads_client: bool) -> Codec:
        if reads_client not in self._codecs:
            role = Role.DEVICE if reads_client else Role.CLIENT
            self._codecs[reads_client] = self.recorder.codec(role, self.opening)
        return self._codecs[reads_client]

    def decode(self, from_client: bool, data: bytes) -> list[Message]:
        """The messages that are to be recorded. What the protocol answers by itself is not."""
        found = []
        for event in self.events(from_client, data):
            if isinstance(event, Answered):
                self._own_answers += event.replies if from_client else ()
            elif isinstance(event, Message) and event.kind == "message":
                self._tell_sender(from_client, event)
                if from_client or not self._is_own_answer(event):
                    found.append(event)
        return found

    def events(self, from_client: bool, data: bytes) -> Sequence[Event]:
        """All that the codec finds. After bytes that are no message, a stream is read no further."""
        if self._is_broken:
            return ()
        codec = self.codec(from_client)
        try:
            events = list(codec.decode(data) if data else codec.finish())
            for event in events:
                events += codec.decode(b"") if isinstance(event, More) else ()
        except Exception as error:
            events = [invalid(error)]
        valid = list(takewhile(lambda event: not isinstance(event, Invalid), events))
        if len(valid) < len(events) or (self.recorder.is_datagram and codec.unfinished()):
            sender = "client" if from_client else "device"
            self.give_up(f"the {sender} sent something that is not {self.recorder.label}")
            del self._codecs[from_client]
        return valid

    def give_up(self, cause: str) -> None:
        """Leave the rest of a stream, or one datagram, out of the recording, and report why."""
        if self._is_broken:
            return
        entry = self._own_exchange().entry
        self._is_broken = not self.recorder.is_datagram
        self.relay.skip(f"{'the rest' if self._is_broken else 'a part'} of {entry}", cause)

    def _tell_sender(self, from_client: bool, message: Message) -> None:
        with suppress(Exception):  # a codec need not be able to write all that it can read
            self.codec(not from_client).encode(message, None if from_client else self._request)
        if from_client:
            self._request = message

    def _is_own_answer(self, message: Message) -> bool:
        for answer in self._own_answers:
            if answer.body == message.body and all(message.get(k) == v for k, v in answer.fields.items()):
                self._own_answers.remove(answer)
                return True
        return False

    def keep(self, from_client: bool, message: Message, to: Address | None = None) -> None:
        """Record a message, and show it."""
        fields, now = self.captured_fields(message), self.relay.now()
        self.add(CapturedMessage(now, from_client, message.body, fields, message.binary, message.raw, to=to))
        if from_client:
            self.relay.show(self._own_exchange(), message, None)
        else:
            reply = Reply(bytes=message.body, binary=message.binary).replace(**fields)
            self.relay.show(self._own_exchange(), None, reply)

    def captured_fields(self, message: Message) -> dict[str, Any]:
        return message.fields

    def add(self, message: CapturedMessage) -> None:
        if self.exchange or message.kind != "close":
            self.relay.add(self._own_exchange(message.time), message)

    def _own_exchange(self, time: float | None = None) -> Exchange:
        if not self.exchange:
            recorder = self.recorder
            self.exchange = self.relay.begin(recorder.name, self.relay.entry(recorder.label), time)
            self.exchange.settings = recorder.settings()
        return self.exchange
