"""Packet captures: plays each connection and each flow of datagrams to its protocol's tap."""

from collections.abc import Mapping

from ..exchange import Exchange
from ..recorder import Recorders
from ..report import Report
from .capture import Capture
from .datagrams import Datagrams
from .packets import Address, packets
from .streams import Connection


def read(raw: bytes, recorders: Recorders, ports: Mapping[int, str], report: Report) -> list[Exchange]:
    capture = Capture(recorders, ports, report)
    connections: dict[frozenset[Address], Connection] = {}
    datagrams = Datagrams(capture)
    for packet in packets(raw, report):
        if packet.segment is None:
            datagrams.feed(packet)
            continue
        connection = connections.get(key := frozenset((packet.source, packet.destination)))
        if connection and connection.is_reopened_by(packet):
            connection.finish()
            connection = None
        if connection is None:
            connection = connections[key] = Connection(packet, capture)
        connection.feed(packet)
    for connection in connections.values():
        connection.finish()
    datagrams.finish()
    return capture.exchanges
