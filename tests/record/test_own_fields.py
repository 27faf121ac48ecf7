"""A protocol's own fields: bytes, operators, near misses, and the originals of redacted values."""

import re
import socket
import struct
from importlib.metadata import EntryPoint

import pytest

import fakelan
from fakelan._format import protocols
from fakelan.protocol import FrameCodec, Message, Protocol, Stream
from support.captures import Wire, imported, run
from support.recorder import recording, written

FRAME = struct.Struct("!2sB10s4s")
TYPES = {"tag": bytes, "command": int, "serial": str, "data": bytes}


class LockCodec(FrameCodec):
    def read(self, buffer):
        if len(buffer) < FRAME.size:
            return None
        tag, command, serial, data = FRAME.unpack_from(buffer)
        return Message(tag=tag, command=command, serial=serial.rstrip(b"\0").decode(), data=data), FRAME.size

    def write(self, message, request):
        return frame(**message.fields)


class Lock(Protocol):
    name = "lock"
    carrier = Stream(7008)
    codec = LockCodec
    when_keys = reply_keys = TYPES
    ids = ("tag",)


def frame(tag=b"", command=1, serial="", data=b""):
    return FRAME.pack(tag, command, serial.encode(), data)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    offer = EntryPoint("lock", f"{__name__}:Lock", protocols.ENTRY_POINTS)
    monkeypatch.setattr(protocols, "_offers", lambda: {"lock": offer})
    monkeypatch.setattr(protocols, "_protocols", protocols.Protocols)


def ask(device, **fields):
    with socket.create_connection((device.host, device.ports["lock"]), timeout=30) as sock:
        sock.sendall(frame(**fields))
        return FRAME.unpack(sock.recv(FRAME.size))


def test_bytes_are_hex_in_a_device_file(lan):
    rule = {
        "when": {"data": "00 ff 00 01"},
        "set": {"last": "{{ request.tag }}"},
        "reply": {"tag": "{{ request.tag }}", "data": "c0ffee00"},
    }
    lock = lan.add({"state": {"last": ""}, "lock": [rule]})
    tag, _, _, data = ask(lock, tag=b"\xfe\1", data=b"\0\xff\0\1")
    assert (tag, data, lock.state["last"]) == (b"\xfe\1", b"\xc0\xff\xee\0", "fe01")


@pytest.mark.parametrize(
    "when",
    [
        {"serial": {"$regex": "^AB"}},
        {"serial": re.compile("^AB")},
        {"command": {"$regex": "^7$"}},
        {"data": {"$regex": "^ff"}},
        {"data": {"$exact": "ff000000"}},
        {"data": b"\xff\0\0\0"},
    ],
    ids=str,
)
def test_a_typed_field_takes_operators(lan, when):
    lock = lan.add({"lock": [{"reply": {"command": 0}}]})
    lock.on(protocol="lock", **when).reply(command=9)
    assert ask(lock, command=7, serial="AB1", data=b"\xff")[1] == 9
    assert ask(lock, command=8, serial="BA1", data=b"\xfe")[1] == 0


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"when": {"command": "open"}}, "when.command: command can't be 'open'"),
        ({"when": {"data": "xyz"}}, "when.data: expected bytes as hex"),
        ({"reply": {"data": 1234}}, "reply.data: expected bytes as hex"),
    ],
)
def test_a_value_of_another_type_is_refused(lan, rule, cause):
    with pytest.raises(fakelan.FixtureError, match=cause):
        lan.add({"lock": [rule]})


def test_text_from_python_is_not_taken_for_bytes(lan):
    with pytest.raises(fakelan.UsageError, match="data can't be 'abcd'"):
        lan.add({"lock": [{"when": {"command": 1}}]}).on(protocol="lock").reply(data="abcd")


def test_the_closest_rule_is_one_for_the_same_command(lan):
    rules = [{"when": {"command": 10}}, {"when": {"command": 12, "serial": "front"}}]
    lock = lan.add({"lock": {"rules": rules, "fallback": {"command": 0}}})
    ask(lock, command=12, serial="back")
    with pytest.raises(fakelan.TrafficError, match='serial: expected "front", got "back"'):
        lan.check()


@pytest.mark.parametrize("when_keys", [TYPES, {"command": int}], ids=["in when", "in if"])
def test_a_recording_takes_bytes_and_tells_the_originals_apart(lan, tmp_path, monkeypatch, when_keys):
    monkeypatch.setattr(Lock, "when_keys", when_keys)
    calls = [("KD48213975", b"\xf0"), ("KD48213976", b"\xf0"), ("KD48213976", b"\xf1")]
    capture = Wire()
    for number, (serial, data) in enumerate(calls):
        tag = bytes([0xA0, number])
        capture.tcp(True, frame(tag, 1, serial, data), device_port=7008)
        capture.tcp(False, frame(tag, data=bytes([0xE0 + number]) * 4), device_port=7008)
    folder = imported(capture.save(tmp_path / "c.pcap"))
    assert b"KD4821" not in written(folder)
    assert "warning" not in run("check", folder).output

    lock = lan.add(folder)
    for number, (serial, data) in reversed(list(enumerate(calls))):
        tag, _, _, answer = ask(lock, tag=b"\xbb\xcc", serial=serial, data=data)
        assert (tag, answer) == (b"\xbb\xcc", bytes([0xE0 + number]) * 4)


def test_a_long_field_of_binary_data_is_saved_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "FRAME", struct.Struct("!2sB10s40s"))
    settings = b"\xff\x01tulip"
    capture = Wire()
    capture.tcp(True, frame(b"\0\1"), device_port=7008)
    capture.tcp(False, frame(b"\0\1", data=settings), device_port=7008)
    file = capture.save(tmp_path / "c.pcap")

    assert "--keep-unreadable" in run("import", file, "-o", tmp_path / "default").output
    assert not (tmp_path / "default").exists()
    assert settings.hex().encode() in written(imported(file, "--keep-unreadable"))


def test_a_request_with_bytes_is_compared(lan, folder):
    fixture = folder("lock: [{when: {data: ff000000}, read: true, reply: {data: aabbccdd}}]")
    real = lan.add({"lock": [{"when": {"data": "ff000000"}, "reply": {"tag": "{{ request.tag }}"}}]})
    assert run("diff", fixture, real.url, "--value", "tag=0102").output == "1 compared, 0 drifted\n"


def test_the_log_names_the_fields_of_a_message_with_no_body(lan, tmp_path):
    real = lan.add({"modbus": {"rules": [{"when": {"function": 3}, "reply": {"values": [4711]}}]}})
    with (
        recording(real.url, tmp_path / "copy") as proxy,
        socket.create_connection((proxy.host, proxy.ports["modbus"]), timeout=30) as sock,
    ):
        sock.sendall(bytes.fromhex("0001 0000 0006 01 03 0000 0001"))
        assert sock.recv(100).endswith((4711).to_bytes(2))
    assert re.search(r"address, .* from the client\n.*values.* from the device", proxy.log)
    assert "[4711]" not in proxy.log
