"""The ways that bytes get into fakelan, each with valid input to start from.

A target returns whether its input was accepted, and raises only if fakelan misbehaved.
"""

import shutil
import socket
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import fakelan
from fakelan._format import sources
from fakelan._format.check import mistakes
from fakelan.protocol import Datagram, End, Invalid, Message, Role

from . import captures, wire
from .fuzz_seeds import ANSWERS, BROKER, DNS, EVENTS, HTTP, MODBUS, MQTT, SEARCH
from .modbus import HEAT_PUMP
from .wire import read_all, read_until

RULES = [
    {"when": {"json": {}}, "merge": {"doc": "{{ request.json }}"}, "reply": {"json": "{{ request.json }}"}}
]
TOPIC_RULES = [{"when": "ask/{name}", "reply": {"topic": "answer", "qos": 1, "json": "{{ request.params }}"}}]
DEVICE = {
    "ports": {"mqtt": 1883},
    "state": {"doc": {}, **HEAT_PUMP["state"]},
    "on_change": {"push": {"to": "sse", "json": "{{ state.doc }}"}},
    "http": {
        "auth": {"scheme": "digest", "password": "p", "open": ["/ok", "/ws", "/events", "/{a}/x"]},
        "rules": [
            {"when": "GET /ok", "reply": {"text": "fine", "etag": True}},
            {"when": {"xml": {"a": "1"}, "form": {"b": {"$present": False}}}},
            *RULES,
        ],
    },
    "websocket": {"path": "/ws", "rules": RULES},
    "sse": {"path": "/events", "on_connect": {"reply": {"event": "hello", "json": "{{ request.query }}"}}},
    "mqtt": {"rules": TOPIC_RULES},
    "modbus": HEAT_PUMP["modbus"],
    "udp": RULES,
    "tcp": {"framing": {"length": 2}, "rules": RULES},
    "mdns": {"type": "_a._tcp"},
    "ssdp": {"udn": "uuid:1", "location": "/", "types": ["urn:a:device:b:2"]},
}


def _send_and_hear_out(sock, data):
    with sock, suppress(ConnectionError):
        sock.sendall(data)
        with suppress(OSError):
            sock.shutdown(socket.SHUT_WR)
        read_all(sock)


def _was_answered(lan, entries):
    """Whether the input got replies and was no problem. Nothing may have crashed, and a report must be possible."""
    assert [str(entry.problem) for entry in entries if entry.problem and not entry.unmatched] == []
    assert lan._errors == []
    with suppress(fakelan.TrafficError):
        lan.check()
    assert lan.report()
    return any(entry.replies for entry in entries) and not any(entry.problem for entry in entries)


@contextmanager
def device_port(protocol):
    """The input goes to a real socket, and then a bystander's open connection must still be answered."""
    lan = fakelan.Lan()
    device = lan.add(DEVICE)

    def target(data):
        device.reset()
        with wire.tcp(device) as bystander:
            if protocol in ("udp", "mdns", "ssdp"):
                with wire.udp(device, protocol) as sock:
                    sock.send(data[:9000])
            else:
                _send_and_hear_out(wire.tcp(device, protocol), data)
            entries = list(device.journal)
            bystander.sendall(b"GET /ok HTTP/1.1\r\n\r\n")
            read_until(bystander, b"fine")
        return _was_answered(lan, entries)

    try:
        yield target
    finally:
        lan.close()


@contextmanager
def joined_broker():
    """The input is all that a broker sends to a device that joins it."""
    with socket.create_server(("127.0.0.1", 0)) as broker, fakelan.Lan(clock=fakelan.TestClock()) as lan:
        section = {"broker": f"mqtt://127.0.0.1:{broker.getsockname()[1]}", "rules": TOPIC_RULES}
        broker.settimeout(wire.TIMEOUT)

        def target(data):
            device = lan.add({"mqtt": section})
            sock = broker.accept()[0]
            sock.settimeout(wire.TIMEOUT)
            _send_and_hear_out(sock, data)
            was_answered = _was_answered(lan, list(device.journal))
            lan.remove(device)
            return was_answered

        yield target


def _read_as_client(protocol, request, pieces):
    """The messages up to the end of the connection, and whether all that came was valid."""
    codec, found = protocol().codec(Role.CLIENT, None, None), []
    if request:
        codec.encode(request)
    for piece in [*pieces, None]:
        for event in codec.finish() if piece is None else codec.decode(piece):
            if isinstance(event, Invalid) or event is End.CLOSE:
                return found, event is End.CLOSE
            if isinstance(event, Message):
                found.append((dict(event.fields), event.headers.pairs, event.body))
    return found, not codec.unfinished()


def client_role(data):
    """The first byte picks one of `ANSWERS`. A stream must read the same whole and in pieces."""
    if len(data) < 2:
        return False
    (protocol, request, _), data = ANSWERS[data[0] % len(ANSWERS)], data[1:]
    messages, is_valid = _read_as_client(protocol, request, [data])
    if not isinstance(protocol.carrier, Datagram):
        size = 1 + len(data) % 5
        pieces = [data[at : at + size] for at in range(0, len(data), size)]
        assert _read_as_client(protocol, request, pieces) == (messages, is_valid)
    return bool(messages) and is_valid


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
    "http": (HTTP, partial(device_port, "http")),
    "sse": (EVENTS, partial(device_port, "http")),
    "mqtt": (MQTT, partial(device_port, "mqtt")),
    "joined broker": ([BROKER], joined_broker),
    "modbus": (MODBUS, partial(device_port, "modbus")),
    "client role": (
        [bytes([number]) + answer for number, (_, _, answer) in enumerate(ANSWERS)],
        partial(nullcontext, client_role),
    ),
    "tcp": ([b'\0\2{}\0\7{"a":1}'], partial(device_port, "tcp")),
    "udp": ([b'{"a": {"b": [1.5, null, "\\u00e9"]}}'], partial(device_port, "udp")),
    "mdns": ([DNS], partial(device_port, "mdns")),
    "ssdp": ([SEARCH], partial(device_port, "ssdp")),
    "device file": (
        [path.read_bytes() for path in sorted(Path(sources.BUNDLED).glob("*/device.yaml"))],
        device_file,
    ),
}
