"""One mDNS responder for a whole LAN. It joins no group: queries come straight to its port."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .._engine.effects import Effect
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.problem import Problem
from .._engine.reply import Reply
from .._errors import FakelanError
from .datagram import Address, DatagramPeer, Port
from .loop import Loop

if TYPE_CHECKING:
    from .._codecs.dns import Packet, Record

ENUMERATION = "_services._dns-sd._udp.local"
TTL = 10  # the most that RFC 6762 section 6.7 allows in a unicast answer
_ASKERS_KEPT = 64


class Advert(NamedTuple):
    """One service as it is now."""

    type: str
    name: str
    port: int
    txt: tuple[bytes, ...]


class Advertiser(Protocol):
    engine: Engine
    hostname: str
    host: str
    is_online: bool

    def service_types(self) -> list[str]: ...

    def adverts(self) -> list[Advert]: ...


def _records(device: Advertiser) -> list["Record"]:
    from .._codecs.dns import Record

    records = []
    for kind, instance, port, txt in device.adverts():
        base = kind.rpartition("._sub.")[2]
        name = f"{instance}.{base}"
        records += [Record(ENUMERATION, "PTR", base), Record(base, "PTR", name), Record(kind, "PTR", name)]
        records += [Record(name, "SRV", (device.hostname, port)), Record(name, "TXT", txt)]
    records.append(Record(device.hostname, "AAAA" if ":" in device.host else "A", device.host))
    return list(dict.fromkeys(records))


def additional(answers: list["Record"], records: list["Record"]) -> list["Record"]:
    """What a client would ask for next (RFC 6763 section 12)."""
    names = {record.data for record in answers if record.type == "PTR" and record.name != ENUMERATION}
    extras = [record for record in records if record.name in names]
    if any(record.type == "SRV" for record in answers + extras):
        extras.append(records[-1])  # the device's address
    return extras


class Asker(DatagramPeer):
    """`encoder` is None for an answer that is sent together with the other devices'."""

    encoder: Callable[[Sequence["Record"], Sequence["Record"]], list[bytes]] | None = None

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        return self.encoder(*reply._records) if self.encoder else ()


def reply_of(answers: list["Record"], extras: list["Record"], what: str = "") -> Reply:
    shown = [f"{r.type} {r.data if r.type in ('PTR', 'A', 'AAAA') else r.name}" for r in answers]
    reply = Reply(text=what + ", ".join(shown))
    reply._records = answers, extras
    return reply


class Responder:
    """Those who have asked about a device are its audience for goodbyes and announcements."""

    _port_type = Port
    _announced_ttl = TTL

    def __init__(self, loop: Loop, sock: socket.socket, devices: Callable[[], Sequence[Advertiser]]) -> None:
        self.port = self._port_type(loop, sock, self.received)
        self._devices = devices
        self._askers: dict[Address, set[str]] = {}

    def received(self, data: bytes, address: Address) -> None:
        from .._codecs import dns

        packet = dns.parse(data)
        if packet is None or not packet.is_query or not packet.questions:
            return
        names = {question.name.lower() for question in packet.questions}
        self._askers[address] = set(list(names | self._askers.pop(address, set()))[:100])
        if len(self._askers) > _ASKERS_KEPT:
            del self._askers[next(iter(self._askers))]
        message = Message("mdns", ", ".join(f"{kind} {name}" for name, kind in packet.questions).encode())
        found = []
        for device in self._devices():
            if (
                device.is_online
                and _concerns(device, names)
                and (reply := self._answer(device, packet, address))
            ):
                found.append((device, reply))
        with suppress(FakelanError):  # a question that can't be written back
            self._send(found, packet, message, address)

    def _send(
        self, found: list[tuple[Advertiser, Reply]], packet: "Packet", message: Message, address: Address
    ) -> None:
        from .._codecs import dns

        answers, extras = [], []
        for device, reply in found:
            peer = Asker(self.port, address, "mdns")
            if any("mdns" in fault.plan.protocols for fault in device.engine.faults):
                peer.encoder = partial(dns.response, packet, ttl=TTL)
            else:
                answers += reply._records[0]
                extras += reply._records[1]
            deliver(device.engine.send(peer, message, [reply]))
        if answers:
            for each in dns.response(packet, answers, extras, TTL):
                self.port.send(each, address)

    def _answer(self, device: Advertiser, packet: "Packet", address: Address) -> Reply | None:
        asked = {(name.lower(), kind) for name, kind in packet.questions}
        records = self._current(device, address)
        answers = [r for r in records if {(r.name.lower(), r.type), (r.name.lower(), "ANY")} & asked]
        return reply_of(answers, additional(answers, records)) if answers else None

    def _current(self, device: Advertiser, address: Address) -> list["Record"]:
        try:
            return _records(device)
        except FakelanError as error:
            device.engine.report(
                Asker(self.port, address, "mdns"), None, Problem("can't answer mDNS", str(error))
            )
            return []

    def _audience(self, device: Advertiser) -> list[Address]:
        return [address for address, names in self._askers.items() if _concerns(device, names)]

    def announce(self, device: Advertiser, goodbye: bool = False) -> None:
        if device.service_types():
            for address in self._audience(device):
                from .._codecs import dns

                peer = Asker(self.port, address, "mdns")
                peer.encoder = partial(dns.response, None, ttl=0 if goodbye else self._announced_ttl)
                # Other devices may still offer the type, so it is not taken back.
                records = [
                    r for r in self._current(device, address) if not (goodbye and r.name == ENUMERATION)
                ]
                deliver(
                    device.engine.send(
                        peer, None, [reply_of(records, [], "goodbye: " if goodbye else "announce: ")]
                    )
                )


def _concerns(device: Advertiser, names: set[str]) -> bool:
    types = tuple(kind.lower().rpartition("._sub.")[2] for kind in device.service_types())
    return device.hostname in names or (
        bool(types) and any(n == ENUMERATION or n.endswith(types) for n in names)
    )
