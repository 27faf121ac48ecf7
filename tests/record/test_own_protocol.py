"""A protocol from an entry point, with only a codec, is recorded, redacted, imported and compared."""

import socket
import struct
from importlib.metadata import EntryPoint

import pytest

import fakelan
from fakelan._format import protocols
from fakelan.protocol import Answered, Datagram, FrameCodec, Message, Protocol, Reply, Role, Stream
from support.captures import Wire, imported, run
from support.recorder import written

FRAME = struct.Struct("!HBH12sB")  # serial, command, value, password, noise
SECRET = "Zq81xK4mPw77"


class ValveCodec(FrameCodec):
    def read(self, buffer):
        if len(buffer) < FRAME.size:
            return None
        serial, command, value, password, noise = FRAME.unpack_from(buffer)
        fields = {"serial": serial, "command": command, "value": value, "noise": noise}
        message = Message(protocol="valve", password=password.rstrip(b"\0").decode(), **fields)
        is_ping = command == 0 and self.role is Role.DEVICE
        return Answered(message, [Reply(command=0)]) if is_ping else message, FRAME.size

    def write(self, message, request):
        serial, password = (request or message).get("serial", 0), message.get("password", "").encode()
        return FRAME.pack(serial, message.get("command", 1), message.get("value", 0), password, 0)


class Valve(Protocol):
    name = "valve"
    carrier = Stream(7007)
    codec = ValveCodec
    when_keys = {"command": int}
    reply_keys = {"command": int, "value": int, "password": str}
    ids, ignored = ("serial",), ("noise",)


@pytest.fixture(autouse=True, params=[Stream(7007), Datagram(7007)], ids=["stream", "datagram"])
def carrier(request, monkeypatch):
    monkeypatch.setattr(Valve, "carrier", request.param)
    offer = EntryPoint("valve", f"{__name__}:Valve", protocols.ENTRY_POINTS)
    monkeypatch.setattr(protocols, "_offers", lambda: {"valve": offer})
    monkeypatch.setattr(protocols, "_protocols", protocols.Protocols)
    return socket.SOCK_STREAM if isinstance(request.param, Stream) else socket.SOCK_DGRAM


REAL = {
    "valve": [
        {"when": {"command": 1}, "reply": {"command": 1, "value": "{{ request.value * 2 }}"}},
        {"when": {"command": 2}, "reply": {"command": 2, "password": SECRET}},
    ]
}


def ask(device, kind, *requests):
    with socket.socket(type=kind) as sock:
        sock.settimeout(30)
        sock.connect((device.host, device.ports["valve"]))
        answers = []
        for serial, command, value in requests:
            sock.send(FRAME.pack(serial, command, value, b"", serial % 256))
            *numbers, password, _ = FRAME.unpack(sock.recv(FRAME.size))
            answers.append((*numbers, password.rstrip(b"\0").decode()))
        return answers


def check_replay(lan, folder, kind):
    assert SECRET.encode() not in written(folder)
    fake = lan.add(folder)
    [second, ping, first, secret] = ask(fake, kind, (70, 1, 4), (71, 0, 0), (72, 1, 3), (73, 2, 0))
    assert (second, ping, first, secret[:2]) == ((70, 1, 8, ""), (71, 0, 0, ""), (72, 1, 6, ""), (73, 2))
    assert secret[3]
    assert [len(entry.replies) for entry in fake.journal if entry.replies] == [1] * 4


def test_recorded_live_and_compared(lan, tmp_path, carrier):
    real = lan.add(REAL)
    with fakelan.Lan(record_mode="once") as own:
        copy = own.add(tmp_path / "copy", record=real.url)
        assert ask(copy, carrier, (1, 1, 3), (2, 0, 0), (3, 1, 4), (4, 2, 0))[-1] == (4, 2, 0, SECRET)
        assert len(copy.journal.find(protocol="valve", command=1)) == 2
    check_replay(lan, tmp_path / "copy", carrier)


def test_compared(lan, folder):
    fixture = folder("valve: [{when: {command: 2}, read: true, reply: {command: 2}}, {when: {command: 1}}]")
    real = lan.add(REAL)
    assert run("diff", fixture, real.url).output == "1 compared, 0 drifted\n"
    assert [entry.request.command for entry in real.journal if entry.replies] == [2]
    real.fault("hold", protocol="valve")
    assert "no answer" in run("diff", fixture, real.url, "--timeout", 0.1).output


@pytest.mark.parametrize("port", [7007, 80])
def test_imported_by_its_usual_port_or_by_name(lan, tmp_path, carrier, port):
    capture, is_stream = Wire(), carrier == socket.SOCK_STREAM
    # The answers come in another order than the requests.
    frames = [
        (True, 1, 1, 3),
        (True, 2, 1, 4),
        (False, 2, 1, 8),
        (False, 1, 1, 6),
        (True, 3, 2, 0),
        (False, 3, 2, 0),
    ]
    for number, (from_client, *fields) in enumerate(frames):
        frame = FRAME.pack(*fields, SECRET.encode() if number == 5 else b"", number)
        (capture.tcp if is_stream else capture.udp)(from_client, frame, device_port=port)
    named = [] if port == 7007 else ["--protocol", "valve=80"]
    check_replay(lan, imported(capture.save(tmp_path / "c.pcap"), *named), carrier)
