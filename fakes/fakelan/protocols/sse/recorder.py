"""How an event stream is recorded and imported."""

from fakelan.protocol import Message, Reply
from fakelan.protocol.recording import CapturedMessage, Recorder, Relay, Tap

from ..http.reader import Head
from ..http.upgrades import UpgradeRecorder
from .codec import EventReader


class SseTap(Tap):
    """Hears the body of a reply that HTTP's tap passes on. Events are kept whole, as they were written."""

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
    """Each stream is an exchange, and becomes an endpoint."""

    label = "SSE"
    short_name = "sse"
    tap = SseTap

    def is_opened_by(self, reply: Head) -> bool:
        return reply.is_event_stream("GET")
