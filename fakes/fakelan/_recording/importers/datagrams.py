"""Sorts the datagrams of a capture into flows between a client and a device, and gives each to its tap."""

from dataclasses import dataclass

from ..._net.addresses import is_for_many
from ..recorder import Recorder
from .capture import Capture, CapturedRelay
from .packets import CUT_SHORT, Address, Packet

_SERVICES = {
    53: "DNS",
    67: "DHCP",
    68: "DHCP",
    123: "NTP",
    137: "NetBIOS",
    443: "QUIC",
    547: "DHCP",
    5355: "LLMNR",
}


@dataclass
class _Flow:
    """The datagrams between one client and one port of a device, with those that the device pushed."""

    client: Address
    device: Address
    packets: list[Packet]

    @property
    def is_answered(self) -> bool:
        return any(each.source != self.client for each in self.packets)


class Datagrams:
    """The datagrams of one capture.

    Whoever speaks first is the client, unless it is a known device that turns to its client's host.
    """

    def __init__(self, capture: Capture) -> None:
        self._capture, self._report = capture, capture.report
        self._flows: dict[tuple[Address, Address], _Flow] = {}  # by client and device
        self._served: dict[tuple[str, str], _Flow] = {}  # by the hosts of device and client
        self._broadcasts: dict[Address, Packet] = {}  # each client's last
        self._unread: set[tuple[Address, Address]] = set()  # those whose last request was cut short
        self._searches: dict[str, int] = {}  # by discovery protocol, its first packet
        self._has_found = False

    def feed(self, packet: Packet) -> None:
        source, destination, entry = packet.source, packet.destination, f"packet {packet.number}"
        self._unread.discard((source, destination))
        ports = [source[1], destination[1]]
        service = _SERVICES.get(ports[0]) or _SERVICES.get(ports[1])
        if service and not any(self._capture.named(port, True) for port in ports):
            self._report.skip(f"{service} packets", "they are not a device's own protocol")
        elif packet.is_cut:
            self._report.skip(entry, CUT_SHORT)
            self._leave_out(packet)
        elif (destination, source) in self._unread:
            self._report.skip(entry, "it answers a datagram that was cut short")
        elif not packet.data:
            self._report.skip(entry, "it is empty")
        elif discovery := self._discovery(packet):
            self._overhear(discovery, packet)
        elif flow := self._flows.get((source, destination)):
            flow.packets.append(packet)
        elif flow := self._flows.get((destination, source)) or self._answer_to_broadcast(packet):
            flow.packets.append(packet)
            self._served[source[0], destination[0]] = flow
        elif (flow := self._served.get((source[0], destination[0]))) and (
            source[1] == flow.device[1] or (source[0] != destination[0] and destination[1] != flow.device[1])
        ):
            flow.packets.append(packet)
        elif is_for_many(destination[0]):
            self._broadcasts[source] = packet
        else:
            self._open(packet, destination)

    def _discovery(self, packet: Packet) -> Recorder | None:
        found = (
            self._capture.recorder(end[1], packet.data, True) for end in (packet.source, packet.destination)
        )
        return next((each for each in found if each.protocol.is_discovery), None)

    def _overhear(self, recorder: Recorder, packet: Packet) -> None:
        """Read a discovery packet, whose sender may be a device that says what it is."""
        before = len(self._capture.exchanges)
        relay = CapturedRelay(self._capture, packet, packet.source, packet.destination[0])
        recorder.tap(recorder, relay, None).from_device(packet.data)
        self._has_found |= len(self._capture.exchanges) > before
        self._searches.setdefault(recorder.label, packet.number)

    def _leave_out(self, cut: Packet) -> None:
        """The other half of the exchange goes too: alone, it would be replayed as silence or as a push."""
        if flow := self._flows.get((cut.destination, cut.source)):
            if flow.packets and flow.packets[-1].source == flow.client:
                flow.packets.pop()
        else:
            self._unread.add((cut.source, cut.destination))

    def _open(self, request: Packet, device: Address) -> _Flow:
        flow = self._flows[request.source, device] = _Flow(request.source, device, [request])
        return flow

    def _answer_to_broadcast(self, packet: Packet) -> _Flow | None:
        call = self._broadcasts.get(packet.destination)
        return self._open(call, packet.source) if call and call.destination[1] == packet.source[1] else None

    def finish(self) -> None:
        speakers = {flow.device for flow in self._flows.values() if flow.is_answered}
        for flow in (each for each in self._flows.values() if each.packets):
            name = f"the datagrams from packet {flow.packets[0].number}"
            if flow.device in speakers or self._capture.named(flow.device[1], True):
                self._read(flow, name)
            else:
                self._report.skip(name, "nothing answered")
        clients = {client for client, _ in self._flows}
        for call in self._broadcasts.values():
            if call.source not in clients:
                self._report.skip(f"packet {call.number}", "nothing answered")
        for label, number in () if self._has_found else self._searches.items():
            self._report.skip(f"{label} from packet {number}", "nothing answered")

    def _read(self, flow: _Flow, name: str) -> None:
        recorder = self._capture.recorder(flow.device[1], flow.packets[0].data, True)
        relay = CapturedRelay(self._capture, flow.packets[0], flow.device, flow.client[0], name)
        tap = recorder.tap(recorder, relay, None)
        for packet in flow.packets:
            relay.packet = packet
            if packet.source == flow.client:
                tap.from_client(packet.data)
            else:
                tap.from_device(
                    packet.data, None if packet.destination == flow.client else packet.destination
                )
        tap.finish()
