"""The public contract suite, on every built-in protocol. It must notice any one fault that does nothing."""

import socket
import struct
from contextlib import ExitStack

import pytest

from fakelan import Lan
from fakelan._engine.faults import TLS, ActiveFault
from fakelan._format.protocols import built_in
from fakelan._lan.ports import Ports
from fakelan._net.certificates import Tls
from fakelan._table import ON_USE
from fakelan.protocol import Message
from fakelan.protocol._client import Client
from fakelan.protocol.contract import Contract, DeliveryContract
from fakelan.protocols import http, mdns, modbus, mqtt, ssdp, sse, tcp, udp, webhook, websocket
from support.mqtt import hello, packet
from support.wire import HANDSHAKE, read_until

RULES = [{"when": {"text": "ask"}, "reply": {"text": "an answer"}}]


class TestHttp(Contract):
    protocol = http.Http
    device = {"http": RULES}
    request = b"POST /a HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\nask"
    when = {"path": "/a"}


class TestWebSocket(Contract):
    protocol = websocket.WebSocket
    device = {"websocket": {"path": "/ws", "rules": RULES}}
    request = b"\x81\x83\0\0\0\0ask"
    events = {"ping": b"\x89\x84\0\0\0\0ping"}
    when = {"text": "ask"}

    def connect(self, device):
        sock = super().connect(device)
        sock.sendall(HANDSHAKE)
        read_until(sock, b"\r\n\r\n")
        return sock


class TestTcp(Contract):
    protocol = tcp.Tcp
    device = {"tcp": RULES}
    request = Message(b"ask")
    when = {"text": "ask"}


class TestUdp(Contract):
    protocol = udp.Udp
    device = {"udp": RULES}
    request = Message(b"ask")
    when = {"text": "ask"}


class TestModbus(Contract):
    protocol = modbus.Modbus
    device = {"state": {"level": 7}, "modbus": {"holding_registers": [{"name": "level"}]}}
    request = Message(unit=1, function="read_holding_registers", address=0, quantity=1)
    when = {"point": "level"}


class TestSsdp(Contract):
    protocol = ssdp.Ssdp
    device = {"ssdp": {"udn": "uuid:1", "location": "/d.xml"}}
    request = Message(method="M-SEARCH", target="*", headers={"MAN": '"ssdp:discover"', "ST": "uuid:1"})
    when = {"method": "M-SEARCH"}


class TestMdns(DeliveryContract):
    protocol = mdns.Mdns
    device = {"mdns": {"type": "_lamp._tcp"}}
    request = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + b"\5_lamp\4_tcp\5local\0\0\x0c\0\1"
    when = {"text": "PTR _lamp._tcp.local"}


class TestSse(DeliveryContract):
    protocol = sse.Sse
    device = {"sse": {}}

    def connect(self, device):
        sock = super().connect(device)
        sock.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        read_until(sock, b"\r\n\r\n")
        return sock

    def ask(self, device, sock, event="message"):
        device.push(text="an event")


class TestWebhook(DeliveryContract):
    """The receiver is a second device, which passes each request's body on as a datagram."""

    protocol = webhook.Webhook
    device = {}

    def connect(self, device):
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.bind(("127.0.0.1", 0))
        push = {"to": f"udp://127.0.0.1:{sock.getsockname()[1]}", "text": "{{ request.text }}"}
        self.receiver = Lan.current().add({"http": [{"push": push}]})
        return sock

    def ask(self, device, sock, event="message"):
        device.push(self.receiver.url, text="a call")


class TestMqtt(Contract):
    protocol = mqtt.Mqtt
    device = {
        "ports": {"mqtt": 1883},
        "mqtt": [{"when": "ask", "reply": {"topic": "out", "text": "an answer"}}],
    }
    request = Message(b"now", topic="ask")
    events = {"ping": packet(0xC0)}
    when = {"topic": "ask"}
    name, hears = "", "out"

    def connect(self, device):
        sock = super().connect(device)
        sock.sendall(hello(name=self.name) + packet(0x82, b"\0\1", self.hears, b"\0"))
        read_until(sock, b"\x90\3\0\1\0")
        return sock

    def test_requests_may_come_in_any_pieces_and_each_client_has_its_own(self, client):
        """Every subscriber of a topic gets an answer, so the second client needs a topic of its own."""
        self.name = self.hears = "other"
        client.device.on(topic="ask", if_="peer.address == 'other'").reply(topic="other", text="its answer")
        super().test_requests_may_come_in_any_pieces_and_each_client_has_its_own(client)


CONTRACTS = [
    TestHttp,
    TestWebSocket,
    TestTcp,
    TestUdp,
    TestModbus,
    TestSsdp,
    TestMdns,
    TestSse,
    TestWebhook,
    TestMqtt,
]


def test_every_built_in_protocol_is_under_contract():
    assert {each.protocol.name for each in CONTRACTS} == {*built_in(), *ON_USE}


@pytest.mark.parametrize(
    ("contract", "kind"), [(each, kind) for each in CONTRACTS for kind in each().fault_kinds()]
)
def test_the_contract_fails_when_a_fault_does_nothing(lan, clock, monkeypatch, contract, kind):
    suite, certificate = contract(), Tls._server_context
    monkeypatch.setattr(Tls, "_server_context", lambda self, fault: certificate(self, None))
    monkeypatch.setattr(Ports, "refuses", lambda *_: False)
    with ExitStack() as stack:
        client = Client(suite, lan.add(suite.device), clock, stack)
        leads = kind not in TLS.faults and suite.protocol().faults[kind].leads
        monkeypatch.setattr(ActiveFault, "corrupt", lambda self, effects, *rest: [] if leads else effects)
        suite.timeout = 10 if kind in TLS.faults else 0.05
        with pytest.raises((AssertionError, pytest.fail.Exception)):
            suite.test_a_fault_does_what_it_says(lan, client, kind)
