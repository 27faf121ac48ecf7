"""Valid input for the fuzz targets, and a simple way to spoil it."""

import gzip

from fakelan.protocol import Message
from fakelan.protocols import http, mdns, modbus, mqtt, ssdp, sse, tcp, udp, websocket

from . import captures
from .modbus import frame
from .mqtt import hello, packet
from .wire import HANDSHAKE

PACKED = gzip.compress(b"{}", mtime=0)
HTTP = [
    b'GET /ok?a=%31&a=2 HTTP/1.0\r\nIf-None-Match: W/"a"\r\nConnection: keep-alive\r\n\r\nHEAD /ok HTTP/1.1\r\n\r\n',
    b"PUT /a%2F/x HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n8\r\n<a>1</a>\r\n0\r\n\r\n",
    b"POST http://a/b/x HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b"
    % (len(PACKED), PACKED),
    b'PUT /a/x HTTP/1.1\r\nUpgrade: h2c\r\nConnection: Upgrade\r\nContent-Length: 9\r\n\r\n{"a":[1]}',
    b'GET / HTTP/1.1\r\nAuthorization: Digest username="a\\"", qop=auth, nc=1, response="0"\r\n\r\n',
    HANDSHAKE + b"\x01\x81\0\0\0\0{\x89\x80\0\0\0\0\x80\x81\0\0\0\0}\x88\x82\0\0\0\0\x03\xe8",
]
EVENTS = [
    b"GET /events?a=1 HTTP/1.1\r\nAccept: text/event-stream\r\nLast-Event-ID: 3\r\n\r\nmore",
    b"HEAD /events HTTP/1.1\r\n\r\nGET /events HTTP/1.0\r\n\r\n",
]
DNS = b"\4\xd2\0\0\0\2\0\0\0\0\0\0\2_a\4_tcp\5local\0\0\x0c\0\1\6device\xc0\x0c\0\xff\0\1"
SEARCH = b'M-SEARCH * HTTP/1.1\r\nMAN: "ssdp:discover"\r\nST: urn:a:device:b:1\r\n\r\n'
MODBUS = [
    frame("01 0000 000b") + frame("02 0004 0001") + frame("03 0064 000a") + frame("04 0000 0003"),
    frame("05 0000 ff00")
    + frame("06 0064 00c8")
    + frame("0f 0001 000a 02 ff03")
    + frame("16 006c 00f2 0025"),
    frame("10 0065 0007 0e 0002 3f80 0000 6162 6300 0000 0000") + frame("17 0064 0002 0065 0001 02 0001"),
]


def properties(*parts):
    """Those of an MQTT 5 packet, after their length."""
    return packet(0, *parts)[1:]


ALIAS = b"\x23\0\1"
LIMITS = properties(b"\x11\0\0\0\5", b"\x21\0\1", b"\x27\0\0\0\x40")
FOR_AN_ANSWER = properties(ALIAS, b"\x08", "a", b"\x09", "b", b"\x02\0\0\0\1", b"\x26", "key", "value")
MQTT = [
    hello()
    + packet(0x82, b"\0\1", "#", b"\2", "a/+", b"\1")
    + packet(0x35, "a/b", b"\0\2{}")
    + packet(0x62, b"\0\2")
    + packet(0x50, b"\0\1")
    + packet(0x70, b"\0\1")
    + packet(0xA2, b"\0\3", "#")
    + packet(0xC0)
    + packet(0xE0),
    packet(0x10, "MQIsdp", b"\3\xec\0\5", "old", "gone", "bye", "me", "word")
    + packet(0x32, "ask/a", b"\0\1"),
    packet(0x10, "MQTT", b"\5\x0c\0\0", LIMITS, "five", properties(b"\x18\0\0\0\1"), "gone", "")
    + packet(0x82, b"\0\1", properties(b"\x0b\1"), "$share/g/#", b"\1", "a", b"\x2d")
    + packet(0x33, "ask/a", b"\0\2", FOR_AN_ANSWER, b"{}")
    + packet(0x30, "", properties(ALIAS))
    + packet(0x40, b"\0\1\0\0")
    + packet(0xE0, b"\4\0"),
    HANDSHAKE[:-2] + b"Sec-WebSocket-Protocol: mqtt\r\n\r\n\x82%c\0\0\0\0%b" % (0x80 | len(hello()), hello()),
]
# A broker's answers to a device that joins it, and two messages for that device.
BROKER = (
    packet(0x20, b"\0\0", properties(b"\x13\0\x3c", b"\x22\0\2"))
    + packet(0x90, b"\0\1\0\2")
    + packet(0x34, "ask/a", b"\0\7", properties(b"\x0b\1", ALIAS), b"{}")
    + packet(0x62, b"\0\7")
    + packet(0x30, "", properties(ALIAS))
    + packet(0x40, b"\0\2")
    + packet(0xD0)
)

GET, HEAD = Message(method="GET"), Message(method="HEAD")
READ = Message(function="read_holding_registers", address=0, quantity=2)
WRITE = Message(function="write_multiple_coils", address=1, values=[1, 0])
# For each codec in the role of a client: what it sends first, if anything, and a device's answer.
ANSWERS = [
    (http.Http, GET, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\n{}\r\n0\r\nA: b\r\n\r\n"),
    (http.Http, GET, b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200\r\nContent-Encoding: gzip\r\n\r\n" + PACKED),
    (http.Http, HEAD, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nHTTP/1.1 101 OK\r\nUpgrade: a\r\n\r\n"),
    (websocket.WebSocket, None, b"\x01\1{\x89\1a\x80\1}\x82\x7e\0\1a\x88\4\x03\xe8ok"),
    (sse.Sse, None, b"1f\r\n: hi\n\nid: 1\nevent: a\ndata: b\r\n\r\n\r\n6\r\ndata\r\r\r\n0\r\n\r\n"),
    (mqtt.Mqtt, Message(packet="connect", version=5), BROKER),
    (mqtt.Mqtt, Message(packet="connect"), packet(0x20, b"\1\0") + packet(0x32, "a", b"\0\1b")),
    (modbus.Modbus, READ, frame("03 04 0001 0002") + frame("83 02")),
    (modbus.Modbus, WRITE, frame("0f 0001 0002")),
    (tcp.Tcp, None, b"a\r\n{}\n"),
    (udp.Udp, None, b"{}"),
    (mdns.Mdns, None, captures.DNS_ANSWER),
    (ssdp.Ssdp, None, captures.SSDP_ANSWER),
]


def mutate(chance, seeds):
    data = bytearray(chance.choice(seeds))
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, other = chance.randrange(len(data) + 1), chance.choice(seeds)
        start = chance.randrange(len(other))
        new = [
            b"",
            chance.randbytes(1),
            other[start : start + chance.choice([2, 8, 30])],
            chance.choice(AWKWARD),
        ]
        data[at : at + chance.choice([0, 1, 4, 20])] = chance.choice(new)
    return bytes(data)


AWKWARD = [
    *b"\0 \xff - -1 9999999999 1e999 null [] {} {{ }} * & % \xc3\xa9 \\ud800 \" ' : , .".split(b" "),
    b"\n",
    b"[" * 200,
]
