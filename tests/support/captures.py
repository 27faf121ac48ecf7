"""Small captures, built in tests."""

import base64
import json
import socket
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import dpkt
from click.testing import CliRunner

from fakelan._cli import main

from .modbus import frame
from .mqtt import hello, packet

HOST = "192.168.7.20"
SSDP_ANSWER = b"HTTP/1.1 200 OK\r\nST: a:b\r\nUSN: uuid:1\r\nLOCATION: http://b/c\r\n\r\n"
DNS_ANSWER = (
    b"\0\0\x84\0\0\0\0\3\0\0\0\0"
    b"\2_a\4_tcp\5local\0\0\x0c\0\1\0\0\0\1\0\4\1b\xc0\x0c"  # PTR
    b"\xc0\x25\0\x21\0\1\0\0\0\1\0\x0a\0\0\0\0\0\x50\1c\xc0\x14"  # SRV
    b"\xc0\x25\0\x10\0\1\0\0\0\1\0\4\3a=b"  # TXT
)


def entry(
    target, body="", *, method="GET", sent=None, request_headers=(), headers=(), status=200, at=0, **more
):
    content = {"text": body if isinstance(body, str) else json.dumps(body) if isinstance(body, dict) else ""}
    if isinstance(body, bytes):
        content = {"text": base64.b64encode(body).decode(), "encoding": "base64"}
    request = {"method": method, "url": target if "://" in target else f"http://{HOST}{target}"}
    request["headers"] = [{"name": name, "value": value} for name, value in request_headers]
    if sent is not None:
        request["postData"] = {"text": sent if isinstance(sent, str) else json.dumps(sent)}
    reply = {"status": status, "content": content, "headers": [{"name": n, "value": v} for n, v in headers]}
    return {
        "startedDateTime": datetime.fromtimestamp(at, UTC).isoformat(),
        "request": request,
        "response": reply,
        **more,
    }


def websocket(path, *messages, at=0):
    """Each message is (time, "send" or "receive", data)."""
    frames = [
        {"type": kind, "time": time, "opcode": 2, "data": base64.b64encode(data).decode()}
        if isinstance(data, bytes)
        else {
            "type": kind,
            "time": time,
            "opcode": 1,
            "data": data if isinstance(data, str) else json.dumps(data),
        }
        for time, kind, data in messages
    ]
    upgrade = [("Upgrade", "websocket")]
    return entry(f"ws://{HOST}{path}", status=101, headers=upgrade, at=at, _webSocketMessages=frames)


def har(folder, *entries, name="capture.har"):
    (folder / name).write_text(json.dumps({"log": {"entries": entries}}, ensure_ascii=False), "utf-8")
    return folder / name


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def imported(capture, *options):
    folder = capture.with_name(capture.stem + "-device")
    result = run("import", capture, "-o", folder, *options)
    assert result.exit_code == 0, result.output
    return folder


def contents(folder):
    """Each file but the manifest, which holds only digests."""
    files = (p for p in sorted(folder.rglob("*")) if p.is_file() and p.name != ".recorded.json")
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in files}


class Wire:
    """Packets between a client and HOST. `save` writes them as pcap or pcapng, by the file's suffix."""

    def __init__(self):
        self.packets, self._sent = [], {}

    def _add(self, from_client, inner, protocol):
        hosts = [socket.inet_aton(each) for each in ("192.168.7.2", HOST)][:: 1 if from_client else -1]
        ip = dpkt.ip.IP(src=hosts[0], dst=hosts[1], p=protocol, data=inner)
        self.packets.append(bytes(dpkt.ethernet.Ethernet(data=ip)))

    def tcp(self, from_client, data, port=50000, fin=False, device_port=80):
        # The numbers start just short of where they wrap.
        seq = self._sent.get((port, from_client), 2**32 - 20)
        self._sent[port, from_client] = (seq + len(data)) % 2**32
        sport, dport = (port, device_port) if from_client else (device_port, port)
        self._add(from_client, dpkt.tcp.TCP(sport=sport, dport=dport, seq=seq, flags=16 | fin, data=data), 6)

    def udp(self, from_client, data, port=50000, device_port=38899):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        sport, dport = (port, device_port) if from_client else (device_port, port)
        self._add(from_client, dpkt.udp.UDP(sport=sport, dport=dport, ulen=8 + len(data), data=data), 17)

    def save(self, path):
        with path.open("wb") as file:
            writer = (dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap).Writer(file, snaplen=65535)
            for number, data in enumerate(self.packets):
                writer.writepkt(data, 1000 + number / 100)
        return path


_CASSETTE = b"""interactions:
- request: {method: POST, uri: "http://a:81/x?b=1", body: "c=2", headers: {Cookie: [a=bcdefg12]}}
  response:
    status: {code: 200, message: Fine}
    headers: {Content-Encoding: [gzip], Location: ["http://a:81/y"]}
    body: {string: !!binary "H4sIAAAAAAACA6uuBQBDv6ajAgAAAA=="}
"""
_MAPPING = {
    "request": {
        "method": "PUT",
        "urlPathTemplate": "/a/{b}",
        "queryParameters": {"token": {"matches": "a.*"}},
        "headers": {"Accept": {"equalTo": "b"}},
        "bodyPatterns": [{"equalToJson": {"a": [1]}}],
    },
    "response": {"status": 201, "jsonBody": {"a": 1}, "headers": {"A": ["b"]}, "fixedDelayMilliseconds": 1},
    "scenarioName": "s",
    "newScenarioState": "t",
}


def seeds():
    """A small capture of each kind, for fuzzing."""
    call = {"id": 1, "method": "get", "src": "me"}
    entries = [
        entry("/a?token=b&c=1", {"mac": "a4:cf:12:9b:3e:71", "lat": 1.5}, headers=[("Set-Cookie", "a=b")]),
        entry("/rpc", {"id": 1, "dst": "me"}, method="POST", sent=call),
        entry("/events", "data: 1\n\n", headers=[("Content-Type", "text/event-stream")]),
        websocket("/ws?a=1", (1, "send", call), (2, "receive", {"id": 1}), (3, "receive", b"\0")),
    ]
    wire = Wire()
    wire.tcp(True, b"GET /a HTTP/1.1\r\nHost: b\r\n\r\n")
    wire.tcp(False, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n")
    wire.tcp(True, b"GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
    wire.tcp(False, b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n\x81\2{}\x88\2\x03\xe8", fin=True)
    wire.udp(True, call)
    wire.udp(False, {"id": 1})
    wire.udp(False, SSDP_ANSWER, device_port=1900)
    wire.udp(False, DNS_ANSWER, 5353, 5353)
    for from_client, data in [
        (True, hello() + packet(0x82, b"\0\1", "a/#", b"\0")),
        (False, packet(0x20, b"\0\0") + packet(0x90, b"\0\1\0")),
        (True, packet(0x30, "a/set", b'{"on":true}')),
        (False, packet(0x31, "a/state", b'{"on":true}')),
    ]:
        wire.tcp(from_client, data, 50001, device_port=1883)
    for number, data in enumerate(["06 0001 0007", "06 0001 0007", "03 0000 0002", "03 04 0005 0007"]):
        wire.tcp(number % 2 == 0, frame(data), 50002, device_port=502)
    with tempfile.TemporaryDirectory() as scratch:
        files = [har(Path(scratch), *entries), *(wire.save(Path(scratch, n)) for n in ("a.pcap", "a.pcapng"))]
        return [*(file.read_bytes() for file in files), _CASSETTE, json.dumps(_MAPPING).encode()]
