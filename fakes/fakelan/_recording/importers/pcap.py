"""Packet captures: which host is the device in each conversation, and what it said."""

import ipaddress

from ...protocols.mdns import packets as dns
from ...protocols.mdns.adverts import Record
from ..exchange import Exchange, Frame, Mdns, Ssdp, Udp, header
from ..report import Report
from .packets import CUT_SHORT, Address, Packet, packets
from .tcp import Connection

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


def read(raw: bytes, report: Report) -> list[Exchange]:
    found: list[Exchange] = []
    connections: dict[frozenset[Address], Connection] = {}
    datagrams = _Datagrams(found, report)
    for packet in packets(raw, report):
        if packet.tcp is None:
            datagrams.feed(packet)
            continue
        connection = connections.get(key := frozenset((packet.source, packet.destination)))
        if connection and connection.is_reopened_by(packet):
            connection.finish()
            connection = None
        if connection is None:
            connection = connections[key] = Connection(packet, found, report)
        connection.feed(packet)
    for connection in connections.values():
        connection.finish()
    datagrams.finish()
    return found


def services(records: list[Record], host: str, time: float = 0, entry: str = "") -> list[Mdns]:
    """The services that these records of one host describe."""
    found = []
    texts = {record.name: record.data for record in records if record.type == "TXT"}
    for instance, (hostname, port) in {r.name: r.data for r in records if r.type == "SRV"}.items():
        name, _, kind = instance.removesuffix(".local").rpartition("._")
        name, _, service = name.rpartition("._")
        pairs = (
            each.decode(errors="backslashreplace").partition("=") for each in texts.get(instance, ()) if each
        )
        txt = {key: value if sign else None for key, sign, value in pairs}
        if name:
            fields = {"type": f"_{service}._{kind}", "name": name, "hostname": hostname, "entry": entry}
            found.append(Mdns(host=host, port=port, time=time, txt=txt, **fields))
    return found


class _Datagrams:
    """Whoever speaks first is the client, unless it is a known device that turns to its client's host."""

    def __init__(self, found: list[Exchange], report: Report) -> None:
        self._found, self._report = found, report
        self._flows: dict[tuple[Address, Address], Udp] = {}  # by client and device
        self._served: dict[tuple[str, str], Udp] = {}  # by the hosts of device and client
        self._broadcasts: dict[Address, Packet] = {}  # each client's last
        self._records: dict[str, tuple[Packet, list[Record]]] = {}
        self._announced: set[tuple[str, bytes]] = set()
        self._unread: set[tuple[Address, Address]] = set()  # those whose last request was cut short
        self._asked_only: dict[str, int] = {}

    def feed(self, packet: Packet) -> None:
        source, destination, data = packet.source, packet.destination, packet.data
        entry = f"packet {packet.number}"
        self._unread.discard((source, destination))
        if service := _SERVICES.get(source[1]) or _SERVICES.get(destination[1]):
            self._report.skip(f"{service} packets", "they are not a device's own protocol")
        elif packet.is_cut:
            self._report.skip(entry, CUT_SHORT)
            self._leave_out(packet)
        elif (destination, source) in self._unread:
            self._report.skip(entry, "it answers a datagram that was cut short")
        elif data.startswith((b"M-SEARCH ", b"NOTIFY ", b"HTTP/1.1 200")):
            self._ssdp(packet, entry)
        elif 5353 in (source[1], destination[1]) or b"\x05local\x00" in data:
            parsed = dns.parse(data)
            if parsed and not parsed.is_query:
                self._records.setdefault(source[0], (packet, []))[1].extend(parsed.records)
            else:
                self._asked_only.setdefault("mDNS queries", packet.number)
        elif flow := self._flows.get((source, destination)):
            flow.frames.append(Frame(packet.time, True, data))
        elif flow := self._flows.get((destination, source)) or self._answer_to_broadcast(packet):
            flow.frames.append(Frame(packet.time, False, data))
            self._served[source[0], destination[0]] = flow
        elif (flow := self._served.get((source[0], destination[0]))) and (
            source[1] == flow.port or (source[0] != destination[0] and destination[1] != flow.port)
        ):
            flow.frames.append(Frame(packet.time, False, data, to=destination))
        elif ipaddress.ip_address(destination[0]).is_multicast or destination[0].endswith(".255"):
            self._broadcasts[source] = packet
        else:
            self._open(packet, destination)

    def _leave_out(self, cut: Packet) -> None:
        """The other half of the exchange goes too: alone, it would be replayed as silence or as a push."""
        if flow := self._flows.get((cut.destination, cut.source)):
            if flow.frames and flow.frames[-1].from_client:
                flow.frames.pop()
        else:
            self._unread.add((cut.source, cut.destination))

    def _open(self, request: Packet, device: Address) -> Udp:
        frames, entry = (
            [Frame(request.time, True, request.data)],
            f"the datagrams from packet {request.number}",
        )
        flow = Udp(host=device[0], port=device[1], time=request.time, entry=entry, frames=frames)
        self._flows[request.source, device] = flow
        return flow

    def _answer_to_broadcast(self, packet: Packet) -> Udp | None:
        call = self._broadcasts.get(packet.destination)
        return self._open(call, packet.source) if call and call.destination[1] == packet.source[1] else None

    def _ssdp(self, packet: Packet, entry: str) -> None:
        lines = (line.partition(":") for line in packet.data.decode(errors="replace").splitlines()[1:])
        headers = [(name.strip(), value.strip()) for name, colon, value in lines if colon]
        if packet.data.startswith(b"M-SEARCH") or header(headers, "nts") == "ssdp:byebye":
            self._asked_only.setdefault("SSDP searches and goodbyes", packet.number)
        elif not (header(headers, "usn") and header(headers, "location")):
            self._report.skip(entry, "it is like SSDP, but has no USN or no LOCATION")
        elif (key := (packet.source[0], packet.data)) not in self._announced:
            self._announced.add(key)
            self._found.append(Ssdp(host=key[0], port=1900, time=packet.time, entry=entry, headers=headers))

    def finish(self) -> None:
        speakers = {
            (flow.host, flow.port)
            for flow in self._flows.values()
            if not all(f.from_client for f in flow.frames)
        }
        ports: dict[str, int] = {}
        for flow in (each for each in self._flows.values() if each.frames):
            if (flow.host, flow.port) not in speakers:
                self._report.skip(flow.entry, "nothing answered")
            elif ports.setdefault(flow.host, flow.port) != flow.port:
                self._report.skip(flow.entry, "a device has one UDP port, and this is its second")
            else:
                self._found.append(flow)
        for call in self._broadcasts.values():
            if all(client != call.source for client, _ in self._flows):
                self._report.skip(f"packet {call.number}", "nothing answered")
        for host, (packet, records) in self._records.items():
            self._found += (named := services(records, host, packet.time, f"packet {packet.number}"))
            if not named:
                self._report.skip(f"packet {packet.number}", "its host's mDNS answers have no SRV record")
        if not any(isinstance(each, Mdns | Ssdp) for each in self._found):
            for what, number in self._asked_only.items():
                self._report.skip(f"{what} from packet {number}", "nothing answered")
