"""Puts the segments of a captured connection in order, and gives them to its protocol's tap."""

import heapq
from collections.abc import Iterator

from ..tap import Tap
from .capture import Capture, CapturedRelay
from .packets import CUT_SHORT, Address, Packet

_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16
_TLS_STARTS = tuple(bytes([kind, 3]) for kind in (20, 21, 22, 23))


class _Side:
    """One direction. Retransmissions are dropped, and what comes early waits for its turn."""

    def __init__(self) -> None:
        self.origin: int | None = None
        self.done = 0
        self.early: list[tuple[int, bytes, bool]] = []
        self.is_closed = False

    def take(self, packet: Packet) -> Iterator[bytes]:
        """b"" is the close."""
        flags = packet.segment.flags
        sequence = packet.segment.seq + bool(flags & _SYN)
        if self.origin is None and (packet.data or flags & _SYN):
            self.origin = sequence
        if self.origin is None or not (packet.data or flags & (_FIN | _RST)):
            return
        offset = (sequence - self.origin + 2**31) % 2**32 - 2**31
        heapq.heappush(self.early, (offset, packet.data, bool(flags & (_FIN | _RST)) and not packet.is_cut))
        while self.early and self.early[0][0] <= self.done and not self.is_closed:
            offset, data, self.is_closed = heapq.heappop(self.early)
            if data := data[self.done - offset :]:
                self.done += len(data)
                yield data
            if self.is_closed:
                yield b""


class Connection:
    """One connection of a capture. `feed` it the packets of both directions."""

    def __init__(self, first: Packet, capture: Capture) -> None:
        self._capture, self._name = capture, f"the connection of packet {first.number}"
        self._sides = {first.source: _Side(), first.destination: _Side()}
        self._device: Address | None = None
        self._reading: tuple[Tap, CapturedRelay] | None = None
        self._refusal, self._is_cut = "", False

    def is_reopened_by(self, packet: Packet) -> bool:
        origin = self._sides[packet.source].origin
        return packet.segment.flags & (_SYN | _ACK) == _SYN and origin not in (None, packet.segment.seq + 1)

    def feed(self, packet: Packet) -> None:
        if self._refusal:
            return
        self._is_cut |= packet.is_cut
        if packet.segment.flags & _SYN:
            self._device = packet.source if packet.segment.flags & _ACK else packet.destination
        for data in self._sides[packet.source].take(packet):
            if data and not self._reading:
                self._begin(packet, data)
            if self._reading:
                tap, relay = self._reading
                relay.packet = packet
                (tap.from_client if packet.destination == self._device else tap.from_device)(data)

    def _begin(self, packet: Packet, data: bytes) -> None:
        """Choose the device's end and the protocol.

        Without the handshake, whoever speaks first is the client, unless its port is known to be a device's.
        """
        capture, has_handshake, port = self._capture, self._device is not None, packet.source[1]
        is_device = capture.named(port, False) or capture.usual(port, False)
        device = self._device = self._device or (packet.source if is_device else packet.destination)
        recorder = capture.recorder(device[1], data, False)
        is_named = capture.named(device[1], False)
        if data.startswith(_TLS_STARTS) and data[2:3] <= b"\4" and not is_named:
            self._refusal = "TLS can't be read: use fakelan record"
        elif recorder.is_fallback and not (has_handshake or is_named):
            self._refusal = "its start is missing, so its protocol is not known: name it with --protocol"
        else:
            client = packet.source if device == packet.destination else packet.destination
            relay = CapturedRelay(capture, packet, device, client[0])
            self._reading = recorder.tap(recorder, relay, None), relay

    def finish(self) -> None:
        """List what never became an exchange."""
        report = self._capture.report
        has_gap = any(side.early and not side.is_closed for side in self._sides.values())
        if self._refusal:
            report.skip(self._name, self._refusal)
        elif self._is_cut:
            report.skip(f"the rest of {self._name}", CUT_SHORT)
        listed = len(report.left_out)
        if self._reading:
            tap, relay = self._reading
            relay.has_gap = has_gap
            tap.finish()
        if has_gap and not (self._refusal or self._is_cut or len(report.left_out) > listed):
            report.skip(f"the rest of {self._name}", "packets are missing")
