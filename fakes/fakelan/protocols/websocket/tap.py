"""Reads a WebSocket after its handshake. Frames pass as they are, unless a text message holds a link."""

from collections import deque
from typing import Any

from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol

from fakelan.protocol import Invalid, Message, Role
from fakelan.protocol.recording import CapturedMessage, Links, Recorder, Relay, Tap

from .codec import WebSocketCodec


class _Measuring(Protocol):
    """A parser that notes each frame, with how many bytes were still unread behind it."""

    frames: deque[tuple[Frame, int]]

    def recv_frame(self, frame: Frame) -> None:
        unread = len(self.reader.buffer)
        super().recv_frame(frame)
        self.frames.append((frame, unread))


class _Direction(WebSocketCodec):
    """The codec of one direction, which also keeps the wire bytes. `is_over` once the rest can't be read."""

    parser = _Measuring

    def __init__(self, role: Role, opening: Message | None) -> None:
        super().__init__(role, None, opening)
        self.frames: deque[tuple[Frame, int]] = deque()
        self._protocol.frames = self.frames  # type: ignore[attr-defined]
        self.unread, self.fragments = bytearray(), bytearray()
        self.is_over = self.is_rewriting = self.has_sent_part = False


class WebSocketTap(Tap):
    """A tap that records whole, inflated messages, and the close if the device began it."""

    def __init__(self, recorder: Recorder, relay: Relay, opening: Message | None = None) -> None:
        super().__init__(recorder, relay, opening)
        self._sides = {True: _Direction(Role.DEVICE, opening), False: _Direction(Role.CLIENT, opening)}
        self._is_closing = False

    def from_client(self, data: bytes) -> None:
        if wire := self._read(True, data, self.relay.links_to_device):
            self.relay.to_device(wire)
        if not data:
            self.relay.close()

    def from_device(self, data: bytes, to: object = None) -> None:
        self.relay.to_client(self._read(False, data, self.relay.links_to_client), self._is_closing)

    def _read(self, from_client: bool, data: bytes, links: Links) -> bytes:
        """The bytes to pass on."""
        side, wire = self._sides[from_client], []
        side.unread += data
        events = side.decode(data) if data and not side.is_over else ()
        messages = deque(each for each in events if isinstance(each, Message) and each.kind == "message")
        while side.frames:
            frame, behind = side.frames.popleft()
            raw = bytes(side.unread[: len(side.unread) - behind])
            del side.unread[: len(raw)]
            if frame.opcode >= Opcode.CLOSE:
                if side.fragments and not side.is_rewriting:  # it keeps its place between them
                    raw, side.fragments, side.has_sent_part = bytes(side.fragments) + raw, bytearray(), True
                wire.append(raw)
                continue
            side.fragments += raw
            if frame.fin and messages:
                wire.append(self._whole(from_client, messages.popleft(), links))
        for event in events:
            if isinstance(event, Invalid) and self.exchange:
                side.is_over = True
                self.relay.skip(f"the rest of {self.exchange.entry}", "a frame is malformed or too large")
            elif isinstance(event, Message) and event.kind == "close":
                side.is_over = True
                self._close(from_client, event)
        if side.is_over or not data:
            wire.append(bytes(side.fragments + side.unread))
            side.fragments, side.unread = bytearray(), bytearray()
        return b"".join(wire)

    def _whole(self, from_client: bool, message: Message, links: Links) -> bytes:
        side, body = self._sides[from_client], message.body
        raw, can_change = bytes(side.fragments), not (message.binary or side.has_sent_part)
        side.fragments, side.has_sent_part = bytearray(), False
        if can_change and from_client:
            self.relay.open_callbacks(body)
        swapped = links.swap(body) if can_change else body
        kept = (
            body if message.binary else links.swap_device(body) if from_client else links.swap_callbacks(body)
        )
        self.keep(from_client, message.replace(kept))
        # A deflated message may refer to earlier ones, so after one has been changed, none is deflated.
        is_deflated = bool(raw[0] & 0x40)
        if swapped == body and not (is_deflated and side.is_rewriting):
            return raw
        side.is_rewriting |= is_deflated
        effects = self._sides[not from_client].encode(message.replace(swapped))
        return b"".join(each for each in effects if isinstance(each, bytes))

    def captured_fields(self, message: Message) -> dict[str, Any]:
        """A message only repeats the fields of the handshake."""
        return {}

    def _close(self, from_client: bool, close: Message) -> None:
        if not (from_client or self._is_closing):
            fields = {"code": close.status, "reason": close.text}
            self.add(CapturedMessage(self.relay.now(), False, b"", fields, kind="close"))
        self._is_closing = True
