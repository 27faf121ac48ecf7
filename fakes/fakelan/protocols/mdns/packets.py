"""mDNS packets. The only module that touches zeroconf's packet classes, which are semi-private."""

import io
import ipaddress
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from zeroconf import (
    DNSAddress,
    DNSIncoming,
    DNSOutgoing,
    DNSPointer,
    DNSQuestion,
    DNSRecord,
    DNSService,
    DNSText,
    Error,
)

from fakelan.protocol import UsageError

from .adverts import Record

_TYPES = {"A": 1, "PTR": 12, "TXT": 16, "AAAA": 28, "SRV": 33, "ANY": 255}
_TYPE_NAMES = {number: name for name, number in _TYPES.items()}
_IN, _CACHE_FLUSH = 1, 0x8000
_AUTHORITATIVE_RESPONSE = 0x8400
_ids = itertools.count(1)
_INSTANCE = re.compile(r"(.+)(?<!\._sub)(\._[^.]+\._(?:tcp|udp)\.local)", re.DOTALL | re.IGNORECASE)


class Question(NamedTuple):
    """A name, and the type of record that is wanted for it."""

    name: str
    type: str


class Packet(NamedTuple):
    """One datagram. Names have no final dot. `records` are those of all sections, less goodbyes and odd types."""

    id: int
    is_query: bool
    questions: list[Question]
    records: list[Record]


def parse(data: bytes) -> Packet | None:
    """The packet in a datagram, or None if that is malformed."""
    packet = DNSIncoming(data)
    if not packet.valid:
        return None
    questions = [
        Question(q.name.removesuffix("."), _TYPE_NAMES.get(q.type, str(q.type))) for q in packet.questions
    ]
    records = [record for each in packet.answers() if each.ttl and (record := _read(each))]
    return Packet(packet.id, packet.is_query(), questions, records)


def _read(record: DNSRecord) -> Record | None:
    data: Any
    if isinstance(record, DNSPointer):
        data = record.alias.removesuffix(".")
    elif isinstance(record, DNSService):
        data = record.server.removesuffix("."), record.port
    elif isinstance(record, DNSText):
        text = io.BytesIO(record.text)
        data = tuple(text.read(size[0]) for size in iter(lambda: text.read(1), b""))
    elif isinstance(record, DNSAddress) and len(record.address) in (4, 16):
        data = str(ipaddress.ip_address(record.address))
    else:
        return None
    name = _TYPE_NAMES.get(record.type)
    return Record(record.name.removesuffix("."), name, data) if name else None


def _spelled(name: str) -> str:
    """A name as zeroconf must be given it.

    An instance's name is one label even if it has dots (RFC 6763 section 4.3), but zeroconf splits at each.
    So NUL, which no such name may have, stands for them until `_with_dots` puts them back.
    """
    found = _INSTANCE.fullmatch(name)
    return f"{found[1].replace('.', chr(0))}{found[2]}." if found else f"{name}."


def _with_dots(packets: list[bytes], names: Iterable[str]) -> list[bytes]:
    for label in {_spelled(name).partition(".")[0].encode() for name in names}:
        if b"\0" in label:
            old = bytes([len(label)]) + label
            packets = [packet.replace(old, old.replace(b"\0", b".")) for packet in packets]
    return packets


def _write(record: Record, ttl: int) -> DNSRecord:
    name, kind, data = _spelled(record.name), _TYPES[record.type], record.data
    if record.type == "PTR":
        return DNSPointer(name, kind, _IN, ttl, _spelled(data))
    unique = _IN | _CACHE_FLUSH  # zeroconf sends this bit only in multicast
    if record.type == "SRV":
        return DNSService(name, kind, unique, ttl, 0, 0, data[1], f"{data[0]}.")
    if record.type == "TXT":
        return DNSText(name, kind, unique, ttl, b"".join(bytes([len(each)]) + each for each in data) or b"\0")
    return DNSAddress(name, kind, unique, ttl, ipaddress.ip_address(data).packed)


def _packets(packet: DNSOutgoing, questions: Iterable[Question]) -> list[bytes]:
    for name, kind in questions:
        packet.add_question(DNSQuestion(_spelled(name), _TYPES.get(kind) or int(kind), _IN))
    try:
        return packet.packets()
    except Error as error:
        raise UsageError(f"not a DNS name: {error or 'a label is too long'}") from None


def query(name: str) -> bytes:
    """One PTR question, with id 0 and no QU bit."""
    return _packets(DNSOutgoing(0, multicast=False), [Question(name, "PTR")])[0]


def response(
    asked: Packet | None, answers: Sequence[Record], extras: Sequence[Record], ttl: int
) -> list[bytes]:
    """With `asked`, a unicast answer as in RFC 6762 section 6.7. Without, one for a full mDNS client."""
    packet = DNSOutgoing(_AUTHORITATIVE_RESPONSE, multicast=asked is None, id_=asked.id if asked else 0)
    for record in dict.fromkeys(answers):
        packet.add_answer_at_time(_write(record, ttl), 0)
    answered = set(answers)
    for record in dict.fromkeys(extras):
        if record not in answered:
            packet.add_additional_answer(_write(record, ttl))
    questions = asked.questions if asked else []
    names = [each[0] for each in (*answers, *extras, *questions)]
    packets = _with_dots(
        _packets(packet, questions), names + [each.data for each in answers if each.type == "PTR"]
    )
    if asked:
        return packets
    # zeroconf drops a packet that it saw in the last second, such as a second goodbye. An id makes each
    # one differ, and receivers ignore it (section 18.1).
    return [(next(_ids) % 65536).to_bytes(2) + each[2:] for each in packets]
