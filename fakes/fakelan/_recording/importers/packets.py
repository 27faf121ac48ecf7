"""The TCP segments and UDP datagrams in a pcap or pcapng file."""

import io
import socket
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import dpkt

from ..report import Report

Address = tuple[str, int]
CUT_SHORT = "the snap length cut it short; capture whole packets, as tcpdump -s 0 does"
# For each link type (tcpdump.org/linktypes.html) but Ethernet, the bytes before the IP header.
_LINKS = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0, 113: 16, 276: 20}
_SEGMENT, _DATAGRAM = dpkt.ip.IP.get_proto(6), dpkt.ip.IP.get_proto(17)  # by their IP protocol numbers


class Packet(NamedTuple):
    """A segment or a datagram.

    `number` counts from 1, as Wireshark does. `segment` is None for a datagram. `is_cut` is by the snap length.
    """

    number: int
    time: float
    source: Address
    destination: Address
    data: bytes
    segment: Any
    is_cut: bool


def packets(raw: bytes, report: Report) -> Iterator[Packet]:
    stream, number = io.BytesIO(raw), 0
    pieces: dict[object, dict[int, bytes]] = {}
    try:
        for number, (link, time, frame) in enumerate((_pcapng if raw[:1] == b"\n" else _pcap)(stream), 1):
            if report.progress and not number % 1000:
                report.progress("reading", stream.tell(), len(raw))
            if link != 1 and link not in _LINKS:
                report.skip("packets", f"link type {link} is not supported")
            elif (found := _packet(link, frame, pieces)) is not None:
                yield Packet(number, float(time), *found)
    except (dpkt.Error, struct.error, IndexError):
        report.skip(f"what follows packet {number}", "the file is cut short or damaged")
    if pieces:
        report.skip(f"{len(pieces)} datagrams", "some of their IP fragments are missing")


def _pcap(stream: io.BytesIO) -> Iterator[tuple[int, float, bytes]]:
    reader = dpkt.pcap.Reader(stream)
    return ((reader.datalink(), time, frame) for time, frame in reader)


def _pcapng(stream: io.BytesIO) -> Iterator[tuple[int, float, bytes]]:
    """dpkt's reader takes every packet to be from the first interface, so it can't be used."""
    order, time = "<", 0.0
    interfaces: list[tuple[int, int]] = []
    while head := stream.read(12):
        if head[:4] == b"\n\r\r\n":
            order, interfaces = "<" if head[8] == 0x4D else ">", []
        kind, size = struct.unpack_from(f"{order}II", head)
        block = head[8:] + stream.read(max(0, size - 12))
        if len(block) != size - 8:
            raise dpkt.NeedData
        if kind == 1:
            ticks, at = 10**6, 8
            while at + 4 < len(block):
                code, length = struct.unpack_from(f"{order}HH", block, at)
                if code == 9:  # if_tsresol
                    ticks = 2 ** (block[at + 4] & 127) if block[at + 4] & 128 else 10 ** block[at + 4]
                at += 4 + length + -length % 4
            interfaces.append((struct.unpack_from(f"{order}H", block)[0], ticks))
        elif kind == 6:
            interface, high, low, length = struct.unpack_from(f"{order}IIII", block)
            time = (high << 32 | low) / interfaces[interface][1]
            yield interfaces[interface][0], time, block[20 : 20 + length]
        elif kind == 3:
            yield interfaces[0][0], (time := time + 1e-6), block[4:-4]


def _packet(
    link: int, frame: bytes, pieces: dict[object, dict[int, bytes]]
) -> tuple[Address, Address, bytes, Any, bool] | None:
    try:
        if link == 1:
            ip = dpkt.ethernet.Ethernet(frame).data
        else:
            frame = frame[_LINKS[link] :]
            ip = (dpkt.ip6.IP6 if frame[0] >> 4 == 6 else dpkt.ip.IP)(frame)
        if not isinstance(ip, dpkt.ip.IP | dpkt.ip6.IP6):
            return None
        inner = ip.data
        if isinstance(ip, dpkt.ip.IP):
            is_cut = ip.len > len(ip)
            fragment = (ip.id, ip.offset) if ip.mf or ip.offset else None
        else:
            is_cut = ip.plen > len(inner) + sum(each.length for each in ip.all_extension_headers)
            mark = ip.extension_hdrs.get(dpkt.ip.IP_PROTO_FRAGMENT)
            fragment = (mark.id, mark.frag_off) if mark else None
        if ip.p == 17 and fragment:
            parts = pieces.setdefault(key := (ip.src, ip.dst, fragment[0]), {})
            parts[fragment[1]] = bytes(inner)
            inner = _DATAGRAM(b"".join(parts[at] for at in sorted(parts))) if 0 in parts else None
            if inner is None or len(inner) < inner.ulen:
                return None
            del pieces[key]
    except (dpkt.Error, IndexError, AttributeError):
        return None  # not IP
    is_segment = isinstance(inner, _SEGMENT)
    if not is_segment and not isinstance(inner, _DATAGRAM):
        return None
    is_cut = is_cut if is_segment else len(inner) < inner.ulen
    family = socket.AF_INET if len(ip.src) == 4 else socket.AF_INET6
    source, destination = (socket.inet_ntop(family, each) for each in (ip.src, ip.dst))
    return (
        (source, inner.sport),
        (destination, inner.dport),
        bytes(inner.data),
        inner if is_segment else None,
        is_cut,
    )
