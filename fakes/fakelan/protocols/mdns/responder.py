"""One mDNS responder for a whole LAN. It joins no group: questions come straight to its port."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from fakelan.protocol import Agent, Effect, FakelanError, Message, Reply, Role, Service, deliver

from ..._engine.problem import Problem
from ..._lan.device_server import DeviceServer
from ..._lan.lan_server import LanServer
from ..._net.datagram import Address, DatagramPeer, Port
from . import adverts
from .adverts import ENUMERATION, Record

UNICAST_TTL = 10  # the most that RFC 6762 section 6.7 allows in a unicast answer
_ASKERS_KEPT = 64
# A device that can answer a question, its answers, and all its records.
Found = tuple[DeviceServer, list[Record], list[Record]]


def start_responder(lan: LanServer, sock: socket.socket) -> "Responder":
    """The responder that suits the LAN."""
    if not lan.has_real_groups:
        return Responder(lan, sock)
    from .group import GroupResponder

    return GroupResponder(lan, sock)


def reply_of(
    answers: list[Record], extras: list[Record], ttl: int, is_unicast: bool, what: str = ""
) -> Reply:
    shown = [f"{r.type} {r.data if r.type in ('PTR', 'A', 'AAAA') else r.name}" for r in answers]
    reply = Reply(text=what + ", ".join(shown))
    return reply.replace(_answers=tuple(answers), _extras=tuple(extras), _ttl=ttl, _is_unicast=is_unicast)


def sections(
    device: DeviceServer, answers: list[Record], records: list[Record]
) -> tuple[list[Record], list[Record]]:
    """The answers and the additional records of a device's reply."""
    extras = adverts.additional(answers, records)
    return (answers + extras, []) if _has_only_answers(device) else (answers, extras)


def _has_only_answers(device: DeviceServer) -> bool:
    return any(service.all_as_answers for service in device.setups("mdns"))


class _Pooled(DatagramPeer):
    """An asker whose answer is only journalled here, since it goes out together with the other devices'."""

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        return ()


class Responder(Service):
    """The service that answers mDNS questions for all the devices of a LAN.

    A device's goodbyes and announcements go to those who have asked about it, and to the emulated group's members.
    """

    _port_type = Port
    _announced_ttl = UNICAST_TTL

    def __init__(self, lan: LanServer, sock: socket.socket) -> None:
        super().__init__(lan, sock)
        self.port = self._port_type(lan.loop, sock, self.received)
        self._askers: dict[Address, set[str]] = {}

    def close(self) -> None:
        self.port.close()

    def _peer(self, address: Address, kind: type[DatagramPeer] = DatagramPeer) -> DatagramPeer:
        protocol = self.lan.protocols["mdns"]
        return kind(self.port, address, protocol, protocol.codec(Role.DEVICE, None, None))

    def received(self, data: bytes, address: Address) -> None:
        [question] = self._peer(address).codec.decode(data)
        if not isinstance(question, Message):
            return
        packet = question.get("_packet")
        if not (packet.is_query and packet.questions):
            return
        names = {each.name.lower() for each in packet.questions}
        self._askers[address] = set(list(names | self._askers.pop(address, set()))[:100])
        if len(self._askers) > _ASKERS_KEPT:
            del self._askers[next(iter(self._askers))]
        asked = {(name.lower(), kind) for name, kind in packet.questions}
        found = []
        for device in list(self.lan.devices.values()):
            if device.is_online and _concerns(device, names):
                records = self._records(device, address)
                answers = [r for r in records if {(r.name.lower(), r.type), (r.name.lower(), "ANY")} & asked]
                found += [(device, answers, records)] if answers else []
        with suppress(FakelanError):  # a question that can't be written back
            self._answer(found, question, address)

    def _answer(self, found: list[Found], question: Message, address: Address) -> None:
        pooled: list[Record] = []
        pooled_extras: list[Record] = []
        for device, asked, records in found:
            answers, extras = sections(device, asked, records)
            # A client that reads only the answers takes them all for one device's.
            is_alone = device.engine.is_faulted("mdns") or _has_only_answers(device)
            if not is_alone:
                pooled += answers
                pooled_extras += extras
            peer = self._peer(address, DatagramPeer if is_alone else _Pooled)
            peer.engine = device.engine
            deliver(device.engine.send(peer, question, [reply_of(answers, extras, UNICAST_TTL, True)]))
        if pooled:
            peer = self._peer(address)
            peer.perform(peer.encode(reply_of(pooled, pooled_extras, UNICAST_TTL, True), question))

    def _records(self, device: DeviceServer, address: Address) -> list[Record]:
        try:
            return adverts.records(device.setups("mdns"), device.engine.scope())
        except FakelanError as error:
            device.engine.report(self._peer(address), None, Problem("can't answer mDNS", str(error)))
            return []

    def _audience(self, device: DeviceServer) -> list[Address]:
        askers = [address for address, names in self._askers.items() if _concerns(device, names)]
        group = adverts.GROUP, adverts.PORT
        return [*askers, group] if self.lan.map.has_listener(group) else askers

    def announce(self, device: DeviceServer, is_goodbye: bool) -> None:
        for address in self._audience(device):
            # Other devices may still offer the type, so it is not taken back.
            records = [
                r for r in self._records(device, address) if not (is_goodbye and r.name == ENUMERATION)
            ]
            ttl, what = (0, "goodbye: ") if is_goodbye else (self._announced_ttl, "announce: ")
            deliver(device.engine.send(self._peer(address), None, [reply_of(records, [], ttl, False, what)]))


def _concerns(device: DeviceServer, names: set[str]) -> bool:
    types = tuple(service.base_type.lower() for service in device.setups("mdns"))
    return device.hostname in names or (
        bool(types) and any(name == ENUMERATION or name.endswith(types) for name in names)
    )


class Advertiser(Agent):
    """The agent that has the responder announce its device, and say its goodbye."""

    def check(self, setups: Sequence[Any], scope: Mapping[str, Any]) -> None:
        adverts.records(setups, scope)

    def arrive(self) -> None:
        self._announce(is_goodbye=False)

    def leave(self) -> None:
        self._announce(is_goodbye=True)

    def _announce(self, is_goodbye: bool) -> None:
        responder = self.device.lan.services["mdns"]
        assert isinstance(responder, Responder)
        if self.device.setups("mdns"):
            responder.announce(self.device, is_goodbye)
