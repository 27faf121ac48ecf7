"""The ways that bytes get into fakelan, each with valid input to start from.

A target returns whether its input was accepted, and raises only if fakelan misbehaved.
"""

import gzip
import shutil
import socket
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import fakelan
from fakelan._format import sources
from fakelan._format.check import mistakes

from . import captures
from .wire import read_all, read_until, tcp, udp

RULES = [
    {"when": {"json": {}}, "merge": {"doc": "{{ request.json }}"}, "reply": {"json": "{{ request.json }}"}}
]
DEVICE = {
    "state": {"doc": {}},
    "http": {
        "auth": {"scheme": "digest", "password": "p", "open": ["/ok", "/ws", "/{a}/x"]},
        "rules": [
            {"when": "GET /ok", "reply": {"text": "fine", "etag": True}},
            {"when": {"xml": {"a": "1"}, "form": {"b": {"$present": False}}}},
            *RULES,
        ],
    },
    "websocket": {"path": "/ws", "rules": RULES},
    "udp": RULES,
    "tcp": {"framing": {"length": 2}, "rules": RULES},
    "mdns": {"type": "_a._tcp"},
    "ssdp": {"udn": "uuid:1", "location": "/", "types": ["urn:a:device:b:2"]},
}
PACKED = gzip.compress(b"{}", mtime=0)
HANDSHAKE = (
    b"GET /ws HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
HTTP = [
    b'GET /ok?a=%31&a=2 HTTP/1.0\r\nIf-None-Match: W/"a"\r\nConnection: keep-alive\r\n\r\nHEAD /ok HTTP/1.1\r\n\r\n',
    b"PUT /a%2F/x HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n8\r\n<a>1</a>\r\n0\r\n\r\n",
    b"POST http://a/b/x HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b"
    % (len(PACKED), PACKED),
    b'PUT /a/x HTTP/1.1\r\nUpgrade: h2c\r\nConnection: Upgrade\r\nContent-Length: 9\r\n\r\n{"a":[1]}',
    b'GET / HTTP/1.1\r\nAuthorization: Digest username="a\\"", qop=auth, nc=1, response="0"\r\n\r\n',
    HANDSHAKE + b"\x01\x81\0\0\0\0{\x89\x80\0\0\0\0\x80\x81\0\0\0\0}\x88\x82\0\0\0\0\x03\xe8",
]
DNS = b"\4\xd2\0\0\0\2\0\0\0\0\0\0\2_a\4_tcp\5local\0\0\x0c\0\1\6device\xc0\x0c\0\xff\0\1"
SEARCH = b'M-SEARCH * HTTP/1.1\r\nMAN: "ssdp:discover"\r\nST: urn:a:device:b:1\r\n\r\n'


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


@contextmanager
def wire(protocol):
    """The input goes to a real socket, and then a bystander's open connection must still be answered."""
    lan = fakelan.Lan()
    device = lan.add(DEVICE)

    def target(data):
        device.reset()
        with tcp(device) as bystander:
            if protocol in ("http", "tcp"):
                with tcp(device, protocol) as sock, suppress(ConnectionError):
                    sock.sendall(data)
                    with suppress(OSError):
                        sock.shutdown(socket.SHUT_WR)
                    read_all(sock)
            else:
                with udp(device, protocol) as sock:
                    sock.send(data[:9000])
            entries = list(device.journal)
            bystander.sendall(b"GET /ok HTTP/1.1\r\n\r\n")
            read_until(bystander, b"fine")
        assert [str(entry.problem) for entry in entries if entry.problem and not entry.unmatched] == []
        assert lan._errors == []
        with suppress(fakelan.TrafficError):
            lan.check()
        assert lan.report()
        return any(entry.replies for entry in entries) and not any(entry.problem for entry in entries)

    try:
        yield target
    finally:
        lan.close()


@contextmanager
def device_file():
    """Loads and starts. What device.py would define is there, and the data files are the bundled ones."""
    files = {path.name: path.read_bytes() for path in sources.BUNDLED.glob("*/*") if path.is_file()}
    code = {}
    for path in sources.BUNDLED.glob("*/device.py"):
        exec(path.read_text(), code)

    def target(data):
        try:
            fixture = sources.from_contents("fuzzed", "fuzzed", {**files, "device.yaml": data}, {}, code)
            list(mistakes(fixture))
            lan.remove(lan._start(fixture, tls=False))
            lan.check()  # a device that joins a broker runs a rule as it starts
        except (fakelan.FixtureError, fakelan.TrafficError):
            return False
        return True

    with fakelan.Lan(clock=fakelan.TestClock()) as lan:
        yield target


@contextmanager
def capture():
    """Imports it, as the command does, and what that writes must load."""
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "capture"), Path(scratch, "device")

        def target(data):
            source.write_bytes(data)
            shutil.rmtree(output, ignore_errors=True)
            result = captures.run("import", source, "-o", output, "--keep-unreadable")
            assert result.exit_code == 0 or not output.exists()
            assert "device.yaml" not in result.output  # a complaint about what the import itself made
            return result.exit_code == 0

        yield target


TARGETS = {
    "capture": (captures.seeds(), capture),
    "http": (HTTP, partial(wire, "http")),
    "tcp": ([b'\0\2{}\0\7{"a":1}'], partial(wire, "tcp")),
    "udp": ([b'{"a": {"b": [1.5, null, "\\u00e9"]}}'], partial(wire, "udp")),
    "mdns": ([DNS], partial(wire, "mdns")),
    "ssdp": ([SEARCH], partial(wire, "ssdp")),
    "device file": (
        [path.read_bytes() for path in sorted(Path(sources.BUNDLED).glob("*/device.yaml"))],
        device_file,
    ),
}
