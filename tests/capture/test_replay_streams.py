"""WebSockets, event streams, UDP and discovery from a capture."""

import json
import socket
from functools import partial

import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Close, Frame, Opcode
from websockets.sync.client import connect

from fakelan import TrafficError
from fakelan.protocols.mdns import packets as dns
from support.captures import Wire, entry, har, imported, websocket


def dial(device, path):
    return connect(device.url.replace("http", "ws") + path, proxy=None)


def take(connection):
    return json.loads(connection.recv(5))


def test_frames_replay_in_order_with_their_kind(lan, tmp_path):
    talk = websocket(
        "/ws", (1, "receive", "hi"), (1, "receive", b"\0\xff"), (2, "send", b"\1"), (3, "receive", b"{}")
    )
    silent = [{**websocket("/null"), "_webSocketMessages": None}, websocket("/absent")]
    del silent[1]["_webSocketMessages"]
    device = lan.add(imported(har(tmp_path, talk, *silent), "--keep-unreadable"))
    with dial(device, "/ws") as ws:
        ws.send(b"\1")
        assert [ws.recv(5) for _ in range(3)] == ["hi", b"\0\xff", b"{}"]
    for path in ("/null", "/absent"):
        with dial(device, path) as ws:
            assert ws.ping().wait(5)


@pytest.mark.parametrize("suffix", [".pcap", ".pcapng"])
def test_a_conversation_echoes_the_id_and_keeps_its_close_code(lan, tmp_path, suffix):
    capture = Wire()
    capture.tcp(True, b"GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
    hello = Frame(Opcode.TEXT, b'{"hello":1}').serialize(mask=False)
    capture.tcp(False, b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n" + hello)
    for from_client, data in [
        (True, b'{"id":1,"get":"a"}'),
        (False, b'{"id":1,"a":5}'),
        (False, b'{"push":6}'),
    ]:
        capture.tcp(from_client, Frame(Opcode.TEXT, data).serialize(mask=from_client))
    capture.tcp(False, Frame(Opcode.CLOSE, Close(4001, "bye").serialize()).serialize(mask=False))
    with dial(lan.add(imported(capture.save(tmp_path / f"c{suffix}"))), "/ws") as ws:
        ws.send('{"id":7,"get":"a"}')
        assert [take(ws) for _ in range(3)] == [{"hello": 1}, {"id": 7, "a": 5}, {"push": 6}]
        with pytest.raises(ConnectionClosed) as closed:
            ws.recv(5)
    assert closed.value.rcvd == Close(4001, "bye")


def test_a_push_follows_the_post_that_caused_it_and_not_a_poll(lan, tmp_path):
    states = websocket("/ws", (0.01, "receive", {"on": False}), (5.2, "receive", {"on": True}))
    post = entry("/state", "ok", method="POST", sent={"on": True}, at=5)
    device = lan.add(imported(har(tmp_path, states, post, entry("/info", "i", at=5.1))))
    with dial(device, "/ws") as ws:
        assert take(ws) == {"on": False}
        requests.get(device.url + "/info")
        assert ws.ping().wait(5)
        with pytest.raises(TimeoutError):
            ws.recv(0)
        requests.post(device.url + "/state", json={"on": True})
        assert take(ws) == {"on": True}


def test_calls_may_come_in_another_order_from_another_client(lan, tmp_path):
    talk = websocket(
        "/rpc",
        (1, "send", {"id": 1, "src": "a", "method": "Info"}),
        (1.1, "send", {"id": 2, "src": "a", "dst": "plug", "method": "Set", "params": {"id": 0, "on": True}}),
        (1.2, "receive", {"id": 1, "src": "plug", "dst": "a", "result": "info"}),
        (1.3, "receive", {"id": 2, "src": "plug", "dst": "a", "result": {"id": 2}}),
        (1.4, "receive", {"src": "plug", "dst": "a", "method": "Notify"}),
    )
    with dial(lan.add(imported(har(tmp_path, talk))), "/rpc") as ws:
        ws.send(json.dumps({"id": 8, "src": "b", "method": "Set", "params": {"on": True, "id": 0}}))
        ws.send(json.dumps({"id": 9, "src": "b", "dst": "plug", "method": "Info"}))
        assert [take(ws) for _ in range(3)] == [
            {"id": 8, "src": "plug", "dst": "b", "result": {"id": 2}},
            {"src": "plug", "dst": "b", "method": "Notify"},
            {"id": 9, "src": "plug", "dst": "b", "result": "info"},
        ]


def test_an_event_split_in_its_secret_is_redacted(lan, tmp_path):
    capture = Wire()
    capture.tcp(True, b"GET /events HTTP/1.1\r\n\r\n")
    capture.tcp(
        False, b'HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: hi\n\ndata: {"pass":"hun'
    )
    capture.tcp(False, b'ter22"}\n\n')
    device = lan.add(imported(capture.save(tmp_path / "c.pcap")))
    with requests.get(device.url + "/events", stream=True, timeout=5) as reply:
        lines = reply.iter_lines(1)
        assert [next(lines) for _ in range(3)] == [b": hi", b"", b'data: {"pass":"redacted-1"}']


def test_datagrams_replay_and_pushes_go_where_the_client_asks(lan, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as client, socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        capture = Wire()
        udp = partial(capture.udp, port=2000, device_port=2001)  # the listener never gets these
        udp(True, {"method": "register", "params": {"phoneIp": "192.168.7.2"}})
        udp(False, {"method": "register", "result": 1})
        udp(True, {"method": "set"})  # lost, and sent again
        udp(True, {"method": "set"})
        udp(False, {"method": "set", "result": 2})
        udp(False, {"method": "sync"}, port=listener.getsockname()[1])
        device = lan.add(imported(capture.save(tmp_path / "c.pcapng")))
        client.settimeout(5)
        listener.settimeout(5)
        client.connect((device.host, device.ports["udp"]))
        client.send(b'{"method":"register","params":{"phoneIp":"127.0.0.1"}}')
        assert json.loads(client.recv(999))["result"] == 1
        client.send(b'{"method":"set"}')
        assert json.loads(client.recv(999))["result"] == 2
        assert json.loads(listener.recv(999)) == {"method": "sync"}


def test_one_mac_address_has_one_stand_in_everywhere(lan, tmp_path):
    body = json.dumps({"mac": "A4:CF:12:9B:3E:71", "id": "a4cf129b3e71", "a4-cf-12-9b-3e-71": "wled-9b3e71"})
    capture, name = Wire(), "lamp-A4CF129B3E71._wled._tcp.local"
    capture.tcp(True, b"GET /d/A4CF129B3E71 HTTP/1.1\r\n\r\n")
    capture.tcp(False, f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    records = [dns.Record(name, "SRV", ("lamp.local", 80)), dns.Record(name, "TXT", (b"x=a4cf129b3e71",))]
    packet = dns.DNSOutgoing(0x8400)
    for record in records:
        packet.add_answer_at_time(dns._write(record, 120), 0)
    capture.udp(False, packet.packets()[0], 5353, 5353)
    device = lan.add(imported(capture.save(tmp_path / "c.pcap")))
    assert requests.get(device.url + "/d/02FACE000001").json() == {
        "mac": "02:FA:CE:00:00:01",
        "id": "02face000001",
        "02-fa-ce-00-00-01": "wled-000001",
    }
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(dns.query("_wled._tcp.local"), (device.host, device.ports["mdns"]))
        found = {record.type: record.data for record in dns.parse(client.recv(9000)).records}
    assert (found["PTR"], found["TXT"]) == ("lamp-02FACE000001._wled._tcp.local", (b"x=02face000001",))
    assert found["SRV"][1] == device.port


def test_segments_may_be_reordered_and_repeated(lan, tmp_path):
    capture = Wire()
    capture.tcp(True, b"GET / HTTP/1.1\r\n\r\n")
    for piece in (b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n", b"ab", b"cd", b"ef"):
        capture.tcp(False, piece)
    capture.packets = [capture.packets[number] for number in (0, 1, 4, 2, 2, 0, 3)]
    assert requests.get(lan.add(capture.save(tmp_path / "c.pcap")).url).text == "abcdef"


def test_a_streams_query_is_matched(lan, tmp_path):
    rooms = [websocket(f"/ws?token=Zq81xK4mPw77&room={n}", (1, "receive", f"room {n}")) for n in (1, 2)]
    url = lan.add(imported(har(tmp_path, *rooms))).url.replace("http", "ws")
    for number in (2, 1, 2):
        with connect(f"{url}/ws?room={number}&token=mine", proxy=None) as ws:
            assert ws.recv(5) == f"room {number}"
    for query in ("room=3&token=mine", "room=1&token=mine&more=1"):
        with pytest.raises(InvalidStatus):
            connect(f"{url}/ws?{query}", proxy=None)
        with pytest.raises(TrafficError, match="no rule for GET /ws"):
            lan.check()


def test_events_carry_the_id_of_the_clients_subscription(lan, tmp_path):
    socket = websocket(
        "/ws",
        (1, "send", {"id": 1, "type": "subscribe"}),
        (2, "receive", {"id": 1, "type": "result"}),
        (3, "send", {"id": 2, "type": "call"}),
        (3.1, "receive", {"id": 2, "type": "result"}),
        (3.2, "receive", {"id": 1, "type": "event"}),
        (9.1, "receive", {"id": 1, "type": "late"}),
    )
    device = lan.add(har(tmp_path, socket, entry("/go", "x", method="POST", at=9)))
    with connect(device.url.replace("http", "ws") + "/ws", proxy=None) as ws:
        ws.send('{"id": 70, "type": "subscribe"}')
        ws.send('{"id": 71, "type": "call"}')
        assert [json.loads(ws.recv(5))["id"] for _ in range(3)] == [70, 71, 70]
        requests.post(f"{device.url}/go")
        assert json.loads(ws.recv(5)) == {"id": 70, "type": "late"}
