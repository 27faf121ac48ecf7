"""How an event stream is recorded and imported."""

import re

from msgspec.structs import replace

from fakelan.protocol import FixtureError, Message, Reply, UsageError
from fakelan.protocol.recording import CallOutput, CapturedMessage, Exchange, Recorder, Relay, Tap, literal

from ..http.reader import Head
from ..http.upgrades import UpgradeRecorder
from .codec import EventReader, event_bytes

_EVENT = re.compile(rb"(?:(?:id: (?P<id>.*)|event: (?P<event>.*))\n)*data: (?P<data>[^\r\n]*)\n\n")


class SseTap(Tap):
    """A tap that hears the body of a reply which HTTP's tap passes on. Events are kept whole, as they were written."""

    def __init__(self, recorder: Recorder, relay: Relay, opening: Message | None = None) -> None:
        super().__init__(recorder, relay, opening)
        self._reader = EventReader()

    def from_device(self, data: bytes, to: object = None) -> None:
        assert self.exchange
        for block in self._reader.blocks(data):
            self.add(CapturedMessage(self.relay.now(), False, block, raw=True))
            self.relay.show(self.exchange, None, Reply(bytes=block, binary=False, raw=True))
        if not data:
            self.add(CapturedMessage(self.relay.now(), False, kind="close"))


class SseRecorder(UpgradeRecorder):
    """The recorder of event streams. Each stream is an exchange, and becomes an endpoint."""

    label = "SSE"
    short_name = "sse"
    tap = SseTap

    def plain(self, exchange: Exchange) -> Exchange:
        """The exchange with each event as its own wire bytes. Other tools save a whole body, or an event's parts."""
        messages = []
        for message in super().plain(exchange).messages:
            if message.kind != "message":
                messages.append(message)
                continue
            try:
                wire = message.body if message.raw else event_bytes(Message(message.body, **message.fields))
            except UsageError:
                raise FixtureError("an event's id or name holds a line break") from None
            messages += [replace(message, body=e, fields={}, raw=True) for e in EventReader().blocks(wire)]
        return replace(exchange, messages=messages)

    def is_opened_by(self, reply: Head) -> bool:
        return reply.is_event_stream("GET")

    def unwrap(self, output: CallOutput) -> None:
        """An event with one line of data is that data."""
        if event := _EVENT.fullmatch(output.body):
            fields = {
                key: literal(event[key].decode(errors="replace")) for key in ("id", "event") if event[key]
            }
            output.body = event["data"]
            output.envelope = fields | {key: each for key, each in output.envelope.items() if key != "raw"}
