"""A packet capture as taps see it, and which protocol its traffic is in."""

from collections.abc import Mapping

from ..._errors import UsageError
from ..._format.protocol import Datagram, Stream
from ..exchange import CapturedMessage, Exchange
from ..recorder import Recorder, Recorders
from ..report import Report
from ..tap import Relay
from .packets import Address, Packet


class Capture:
    """What has been read of a packet capture. `ports` has the protocol that the user named for a port."""

    def __init__(self, recorders: Recorders, ports: Mapping[int, str], report: Report) -> None:
        self.recorders, self.ports, self.report = recorders, ports, report
        self.exchanges: list[Exchange] = []
        self._on = {
            is_datagram: recorders.where(lambda each: isinstance(each.carrier, kind))  # noqa: B023
            for is_datagram, kind in ((False, Stream), (True, Datagram))
        }
        for name in ports.values():
            if not isinstance(recorders.known.named(name).carrier, Stream | Datagram):
                raise UsageError(f"{name} has no port of its own, and is found without being named")

    def named(self, port: int, is_datagram: bool) -> Recorder | None:
        recorder = self.recorders[self.ports[port]] if port in self.ports else None
        return recorder if recorder and recorder.is_datagram == is_datagram else None

    def usual(self, port: int, is_datagram: bool) -> list[Recorder]:
        return [each for each in self._on[is_datagram] if getattr(each.protocol.carrier, "port", 0) == port]

    def recorder(self, port: int, data: bytes, is_datagram: bool) -> Recorder:
        """The recorder for a device's `port` whose traffic starts with `data`: as named, else by port, else by look."""
        everyone = self._on[is_datagram]
        return (
            self.named(port, is_datagram)
            or next((e for e in self.usual(port, is_datagram) if e.recognises(data) is not False), None)
            or next((each for each in everyone if each.recognises(data)), None)
            or next(each for each in everyone if each.is_fallback)
        )


class CapturedRelay(Relay):
    """A connection or a flow in a capture. Set `packet` to the one that its tap is reading.

    `name` is the entry of all its exchanges. Without one, each is named after its first packet.
    """

    def __init__(
        self, capture: Capture, packet: Packet, device: Address, client: str, name: str = ""
    ) -> None:
        super().__init__()
        self.packet, self.has_gap = packet, False
        self._capture, self._device, self._client, self._name = capture, device, client, name

    def now(self) -> float:
        return self.packet.time

    def entry(self, label: str) -> str:
        return self._name or f"packet {self.packet.number}"

    def begin(self, protocol: str, entry: str, time: float | None = None) -> Exchange:
        (host, port), time = self._device, self.now() if time is None else time
        return Exchange(protocol=protocol, host=host, port=port, time=time, entry=entry, client=self._client)

    def add(self, exchange: Exchange, *messages: CapturedMessage) -> None:
        if not exchange.messages:
            self._capture.exchanges.append(exchange)
        exchange.messages += messages

    def skip(self, entry: str, cause: str) -> None:
        self._capture.report.skip(entry, cause)

    def skip_unanswered(self, entry: str) -> None:
        self.skip(entry, "packets are missing" if self.has_gap else "the capture has no whole reply to it")
