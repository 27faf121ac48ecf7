"""A protocol that a device.py brings, and the mistakes that its author may make."""

import json
import socket

import pytest

import fakelan
from support.wire import read_until, tcp, udp

CODE = """
    from fakelan.protocol import *

    class Words(FrameCodec):
        def read(self, buffer):
            if (end := buffer.find(b";")) < 0:
                return None
            verb, *numbers = buffer[:end].decode().split()
            return Message(verb=verb, numbers=[int(each) for each in numbers]), end + 1

        def write(self, message, request):
            return " ".join([message.get("verb", "ok"), *map(str, message.get("numbers", []))]).encode() + b";"

    class Calc(Protocol):
        name = "calc"
        carrier = CARRIER
        codec = Words
        when_keys = reply_keys = {"verb": str, "numbers": list[int]}

        @property
        def faults(self):
            busy = lambda victim: victim.encode(Reply(verb="busy", numbers=[int(victim.options["code"])]))
            return {**super().faults, "busy": FaultKind(busy, {"code": 1})}
"""
RULES = """
    ports: {calc: 7000}
    state: {total: 0}
    calc:
      rules:
        - when: {verb: add}
          set: {total: "{{ state.total + request.numbers | sum }}"}
          reply: {numbers: ["{{ state.total }}"]}
      fallback: {verb: what}
"""


def calculator(folder, carrier="Stream()", rules=RULES, code=CODE):
    return folder(rules, {"device.py": code.replace("CARRIER", carrier)})


@pytest.mark.parametrize(("carrier", "connect"), [("Stream()", tcp), ("Datagram()", udp)])
def test_it_is_served_matched_by_field_and_faulted(lan, folder, carrier, connect):
    device = lan.add(calculator(folder, carrier))
    assert device.url == f"calc://{device.address}"
    with connect(device, "calc") as sock:

        def ask(text):
            sock.sendall(text)
            return sock.recv(99)

        assert ask(b"add 2 3;") == b"ok 5;"
        device.on(numbers=[0]).reply(verb="zero")
        assert ask(b"add 0;") == b"zero;"
        device.fault("busy", code=7, times=1, when={"verb": "add"})
        assert ask(b"add 1;") == b"busy 7;"
        assert ask(b"ad 1;") == b"what;"
    [entry] = device.journal.find(verb="add", numbers=[2, 3])
    assert (entry.request.numbers, entry.summary()) == ([2, 3], "verb=add numbers=[2,3] -> numbers=[5]")
    with pytest.raises(fakelan.TrafficError, match='verb: expected "add", got "ad"'):
        lan.check()


def test_bytes_that_its_codec_cannot_read_fail_the_test_and_end_the_connection(lan, folder):
    device = lan.add(calculator(folder))
    with socket.create_connection((device.host, 7000), 10) as sock:
        sock.sendall(b"add 1;add x;")
        assert read_until(sock, b";") == b"ok 1;"
        assert sock.recv(99) == b""
    with pytest.raises(fakelan.TrafficError, match=r"can't read calc from .*ValueError"):
        lan.check()


def test_half_a_frame_in_a_datagram_is_not_joined_to_the_next(lan, folder):
    with udp(lan.add(calculator(folder, "Datagram()")), "calc") as sock:
        sock.send(b"add 1")
        sock.send(b"add 2;")
        assert sock.recv(99) == b"ok 2;"
    with pytest.raises(fakelan.TrafficError, match="it ends inside a frame"):
        lan.check()


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("calc: [{when: {verbs: add}}]", "when.verbs: unknown key; did you mean 'verb'"),
        ("calc: [{when: {path: /a}}]", "a calc message has no path"),
        ("calc: [{reply: {status: 200}}]", "a calc reply has no status"),
        ("calc: [{reply: {numbers: [a]}}]", "numbers can't be .*expected a whole number"),
        ("{calc: [], http: [{reply: {verb: a}}]}", "a http reply has no verb"),
        ("{calc: [], faults: [drop]}", "calc can't express the fault drop"),
    ],
)
def test_mistakes_in_its_rules(lan, folder, rules, cause):
    with pytest.raises(fakelan.FixtureError, match=cause):
        lan.add(calculator(folder, rules=rules))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"calc"', '"state"', "a protocol's name is a lower-case word that a device file does not use"),
        ('"calc"', '"http"', "there are two protocols named http"),
        ('{"verb": str', '{"text": str', "can't have a field named 'text'"),
    ],
)
def test_mistakes_in_its_declaration(lan, folder, old, new, cause):
    with pytest.raises(fakelan.FixtureError, match=cause):
        lan.add(calculator(folder, code=CODE.replace(old, new)))


def test_it_is_known_only_to_its_own_device(lan, folder):
    lan.add(calculator(folder))
    with pytest.raises(fakelan.FixtureError, match="calc: unknown key"):
        lan.add({"calc": []})
    with pytest.raises(fakelan.UsageError, match="a reply has no jsn; did you mean 'json'"):
        lan.add().on("GET /").reply(jsn=1)


@pytest.mark.parametrize(("protocol", "connect", "end"), [("tcp", tcp, b"\n"), ("udp", udp, b"")])
def test_each_connection_has_a_codec_of_its_own(lan, folder, protocol, connect, end):
    code = """
        class Session:
            seen = 0
            def decode(self, data):
                self.seen += 1
                return data
            def encode(self, data):
                return b"%d" % self.seen
    """
    rules = json.dumps({protocol: {"codec": "Session", "rules": [{"reply": {"text": "x"}}]}})
    device = lan.add(folder(rules, {"device.py": code}))
    with connect(device, protocol) as first, connect(device, protocol) as second:
        for sock, count in [(first, b"1"), (first, b"2"), (second, b"1")]:
            sock.sendall(b"hi" + end)
            assert sock.recv(99) == count + end
