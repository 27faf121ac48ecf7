"""Matching, state and the journal behave alike on every protocol that has rules, with other people's clients."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest
from websockets.sync.client import connect

import fakelan
from fakelan import Reply
from support.wire import read_until, tcp, udp


def http_client(device, stack):
    if device.url.startswith("https"):
        connection = http.client.HTTPSConnection(device.address, timeout=10, context=device.tls.context)
    else:
        connection = http.client.HTTPConnection(device.address, timeout=10)
    stack.enter_context(closing(connection))

    def send(text):
        connection.close()
        connection.request("POST", "/", text)

    return send, lambda: connection.getresponse().read()


def websocket_client(device, stack):
    ws = stack.enter_context(connect(f"ws://{device.address}/", max_queue=None))
    return ws.send, lambda: ws.recv(10)


def tcp_client(device, stack):
    sock = stack.enter_context(tcp(device, "tcp"))
    return lambda text: sock.sendall(f"{text}\n".encode()), lambda: read_until(sock, b"\n")


def udp_client(device, stack):
    sock = stack.enter_context(udp(device))
    return lambda text: sock.send(text.encode()), lambda: sock.recv(65536)


CLIENTS = {
    "http": http_client,
    "https": http_client,
    "websocket": websocket_client,
    "tcp": tcp_client,
    "udp": udp_client,
}
RULES = [
    {"when": {"json": {"get": "n"}}, "reply": {"json": {"n": "{{ state.n }}"}}},
    {
        "when": {"json": {"set": {"$present": True}}},
        "set": {"n": "{{ request.json.set }}"},
        "reply": {"json": "ok"},
    },
    {"when": {"json": {"get": "next"}}, "sequence": [{"reply": {"json": 1}}, {"reply": {"json": 2}}]},
    {"when": {"json": {"get": "once"}}, "times": 1, "reply": {"json": "once"}},
    {"when": {"json": {"get": "big"}, "state": {"n": 9}}, "reply": {"json": "big"}},
    {"when": {"json": {"get": "broken"}}, "set": {"n": 5}, "reply": {"json": "{{ state.nope }}"}},
]


class Client:
    def __init__(self, lan, transport, stack):
        self.protocol = "http" if transport == "https" else transport
        section = {"rules": RULES, "fallback": {"json": "what?"}}
        self.device = lan.add({"state": {"n": 0}, self.protocol: section}, tls=transport == "https")
        self._send, self._receive = CLIENTS[transport](self.device, stack)

    def send(self, **message):
        self._send(json.dumps(message))

    def receive(self):
        return json.loads(self._receive())

    def ask(self, **message):
        self.send(**message)
        return self.receive()

    def fault(self, kind, **options):
        return self.device.fault(kind, protocol=self.protocol, **options)


@pytest.fixture(params=CLIENTS)
def client(request, lan):
    with ExitStack() as stack:
        yield Client(lan, request.param, stack)


def test_state_is_shared_with_the_test(client):
    assert client.ask(set=[1, True]) == "ok"
    assert client.device.state["n"] == [1, True]
    client.device.state["n"] = "x"
    assert client.ask(get="n") == {"n": "x"}


def test_a_sequence_repeats_its_last_step(client):
    assert [client.ask(get="next") for _ in range(3)] == [1, 2, 2]


def test_a_used_up_rule_says_so(lan, client):
    assert [client.ask(get="once") for _ in range(2)] == ["once", "what?"]
    with pytest.raises(fakelan.TrafficError, match=r"used up \(times: 1\)"):
        lan.check()


def test_matching_on_state(lan, client):
    assert client.ask(get="big") == "what?"
    client.device.state["n"] = 9
    assert client.ask(get="big") == "big"
    with pytest.raises(fakelan.TrafficError, match=r"state.n: expected 9, got 0"):
        lan.check()


def test_a_fallback_answers_but_the_message_is_unmatched(lan, client):
    assert client.ask(get="nxt") == "what?"
    assert [entry.request.json for entry in client.device.journal.unmatched] == [{"get": "nxt"}]
    with pytest.raises(fakelan.TrafficError, match=r'\[2\]\)\n  json.get: expected "next", got "nxt"'):
        lan.check()


def test_a_failed_rule_writes_nothing(lan, client):
    client.send(get="broken")
    client.device.wait_for(json={"get": "broken"})
    assert client.device.state["n"] == 0
    with pytest.raises(fakelan.TrafficError, match="state has no 'nope'"):
        lan.check()


def test_the_newest_rule_from_the_test_wins(client):
    client.device.on(json={"get": "n"}).reply(json="older")
    client.device.on(json={"get": "n"}, times=1).call(lambda request: Reply(json=request.protocol))
    assert [client.ask(get="n") for _ in range(2)] == [client.protocol, "older"]


def test_a_handler_may_act_and_leave_the_answer_to_the_next_rule(client):
    client.device.on(json={"get": "n"}).call(lambda request: request.device.state.update(n=7))
    assert client.ask(get="n") == {"n": 7}


def test_the_journal_has_the_message_as_soon_as_it_is_sent(client):
    for number in range(1, 30):
        client.send(set=number)
        assert client.device.journal.find(json={"set": number})[0].reply.json == "ok"


def test_hang_for_the_next_message_only(client):
    fault = client.fault("hang", times=1)
    client.send(get="next")
    assert client.ask(get="next") == 2
    assert fault.hits == 1
