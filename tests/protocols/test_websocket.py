"""WebSocket behaviour. The frame-level cases follow the classes of the Autobahn suite, by its numbers."""

import json
import struct

import aiohttp
import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import fakelan
from fakelan import Reply
from support.wire import HANDSHAKE, read_all, read_until, tcp

CONT, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


def open_(device, path="/ws", **options):
    return connect(f"ws://{device.address}{path}", **options)


@pytest.fixture
def echo(lan):
    device = lan.add({"websocket": {"path": "/ws"}})
    device.on(protocol="websocket").call(lambda request: Reply(bytes=request.body, binary=request.binary))
    return device


def test_text_binary_fragments_and_pings(echo):
    with open_(echo) as ws:
        for message, expected in [("é", "é"), (b"\x00\xff", b"\x00\xff"), (["a", "b", "c"], "abc"), ("", "")]:
            ws.send(message)
            assert ws.recv(10) == expected
        assert ws.ping(b"beat").wait(10)
    assert echo.journal.find(kind="ping")[0].request.body == b"beat"
    assert echo.wait_for(kind="close").request.status == 1000


def test_speaks_first_and_keeps_state_for_each_connection(lan, folder):
    device = lan.add(
        folder("""
        websocket:
          path: /ws
          subprotocols: [v2, v1]
          on_connect:
            set: {connection.user: "{{ request.query.user }}"}
            reply: {text: "hello {{ connection.user }} on {{ connection.subprotocol }}"}
          rules:
            - when: {text: who, connection: {user: root}}
              reply: {text: boss}
            - when: who
              reply: {text: "{{ connection.user }}"}
        """)
    )
    with (
        open_(device, "/ws?user=ann", subprotocols=["v1", "v2"]) as ann,
        open_(device, "/ws?user=root", subprotocols=["v1"]) as root,
    ):
        assert (ann.recv(10), root.recv(10)) == ("hello ann on v2", "hello root on v1")
        ann.send("who")
        root.send("who")
        assert (ann.recv(10), root.recv(10)) == ("ann", "boss")


async def test_close_code_reaches_aiohttp(echo):
    echo.on(text="bye").reply(text="so long", close=4001, reason="done")
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{echo.url}/ws") as ws:
        await ws.send_str("bye")
        assert await ws.receive_str() == "so long"
        message = await ws.receive()
        assert (message.data, message.extra, ws.close_code) == (4001, "done", 4001)


CONVERSATION = """
    websocket:
      path: /ws
      conversation:
        - reply: {text: hello}
        - when: {json: {method: first}}
          reply: [{json: {id: "{{ request.json.id }}"}}, {text: push}]
        - when: {json: {method: second}}
          reply: {text: two}
        - reply: {close: 4001}
    """


def test_a_conversation_runs_in_order_on_each_connection(lan, folder):
    device = lan.add(folder(CONVERSATION))
    for _ in range(2):
        with open_(device) as ws:
            ws.send(json.dumps({"method": "first", "id": 7}))
            ws.send(json.dumps({"method": "second"}))
            assert [ws.recv(10) for _ in range(4)] == ["hello", '{"id":7}', "push", "two"]
            with pytest.raises(ConnectionClosed) as closed:
                ws.recv(10)
            assert closed.value.rcvd.code == 4001


def test_a_message_out_of_turn_is_unmatched(lan, folder):
    with open_(lan.add(folder(CONVERSATION))) as ws:
        ws.send(json.dumps({"method": "second"}))
        with pytest.raises(fakelan.TrafficError, match=r'device.yaml:5\n.*expected "first", got "second"'):
            lan.check()


def test_endpoints_keep_their_rules_and_pushes_apart(lan):
    device = lan.add({"websocket": [{"path": f"/{n}", "rules": [{"reply": {"text": n}}]} for n in "ab"]})
    with open_(device, "/a") as a, open_(device, "/b") as b:
        assert device.push("/b", text="only b") == 1
        a.send("?")
        b.send("?")
        assert [a.recv(10), b.recv(10), b.recv(10)] == ["a", "only b", "b"]


def test_a_handshake_is_an_http_request_like_any_other(lan, echo):
    echo.on("GET /ws", times=1).reply(status=503)
    with pytest.raises(InvalidStatus, match="503"):
        open_(echo).close()
    assert requests.get(f"{echo.url}/ws").status_code == 404
    with pytest.raises(fakelan.TrafficError, match=r"headers.upgrade: expected \"websocket\"|used up"):
        lan.check()


def test_bad_handshakes(echo):
    for bad, status in [((b"Version: 13", b"Version: 8"), b"426"), ((b"dGhl", b""), b"400")]:
        with tcp(echo) as sock:
            sock.sendall(HANDSHAKE.replace(*bad))
            assert read_until(sock, b"\r\n").split()[1] == status


def test_a_subscriber_that_never_reads_is_dropped(echo):
    with tcp(echo) as sock:
        sock.sendall(HANDSHAKE)
        echo.wait_for_subscriber()
        with pytest.raises(fakelan.UsageError, match="no subscriber"):
            [echo.push(bytes=bytes(2**20)) for _ in range(100)]
    assert any("too much unread" in entry.note for entry in echo.journal.recent())


def frame(opcode, data=b"", fin=True, rsv=0, masked=True):
    size = len(data)
    length = (
        bytes([size])
        if size < 126
        else struct.pack("!BH", 126, size)
        if size < 65536
        else struct.pack("!BQ", 127, size)
    )
    head = bytes([fin << 7 | rsv << 4 | opcode, masked << 7 | length[0]]) + length[1:]
    return head + bytes(4) * masked + data


def served(opcode, data=b""):
    return frame(opcode, data, masked=False)


def close(code, reason=b""):
    return frame(CLOSE, struct.pack("!H", code) + reason)


def converse(device, frames, chop=None):
    with tcp(device) as sock:
        sock.sendall(HANDSHAKE)
        assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in read_until(sock, b"\r\n\r\n")
        data = b"".join(frames)
        for start in range(0, len(data), chop or len(data)):
            sock.sendall(data[start : start + (chop or len(data))])
            device.journal.recent(1)
        return read_all(sock)


SPLIT = "κόσμε".encode()
ACCEPTED = {
    **{f"1 size {n} op {op}": ([frame(op, b"*" * n)], [served(op, b"*" * n)])
       for op in (TEXT, BINARY) for n in (0, 125, 126, 65535, 65536)},
    "2 empty ping": ([frame(PING)], [served(PONG)]),
    "2 largest ping": ([frame(PING, b"\xfe" * 125)], [served(PONG, b"\xfe" * 125)]),
    "2 unasked pong": ([frame(PONG, b"x")], []),
    "2 many pings": ([frame(PING, b"%d" % n) for n in range(10)], [served(PONG, b"%d" % n) for n in range(10)]),
    "5 fragments": ([frame(TEXT, b"a", False), frame(CONT, b"", False), frame(CONT, b"b")], [served(TEXT, b"ab")]),
    "5 empty first fragment": ([frame(BINARY, b"", False), frame(CONT, b"b")], [served(BINARY, b"b")]),
    "5 ping between": ([frame(TEXT, b"a", False), frame(PING), frame(CONT, b"b")], [served(PONG), served(TEXT, b"ab")]),
    "6 split in a character": ([frame(TEXT, SPLIT[:1], False), frame(CONT, SPLIT[1:])], [served(TEXT, SPLIT)]),
    "7 close between fragments": ([frame(TEXT, b"a", False)], []),
    "9 large": ([frame(BINARY, bytes(2**20))], [served(BINARY, bytes(2**20))]),
}  # fmt: skip
REFUSED = {
    "2 ping too large": ([frame(PING, bytes(126))], 1002),
    **{f"3 reserved bits {n}": ([frame(TEXT, b"a", rsv=n)], 1002) for n in range(1, 8)},
    **{f"4 opcode {n}": ([frame(n)], 1002) for n in (3, 4, 5, 6, 7, 11, 12, 13, 14, 15)},
    "5 fragmented ping": ([frame(PING, b"a", False), frame(CONT, b"b")], 1002),
    "5 nothing to continue": ([frame(CONT, b"a")], 1002),
    "5 new message inside one": ([frame(TEXT, b"a", False), frame(TEXT, b"b")], 1002),
    **{f"6 {bad.hex()}": ([frame(TEXT, bad)], 1007)
       for bad in (b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80", b"\xce")},
    "6 bad text, then a close": ([frame(TEXT, b"\xff"), close(1000)], 1007),
    "7 one-byte close": ([frame(CLOSE, b"a")], 1002),
    "7 reason not UTF-8": ([close(1000, b"\xff")], 1007),
    **{f"7 code {n}": ([close(n)], 1002) for n in (0, 999, 1004, 1005, 1006, 1016, 2999, 5000)},
    "unmasked": ([frame(TEXT, b"a", masked=False)], 1002),
    "over the limit": ([struct.pack("!BBQ", 0x82, 0xFF, 2**40)], 1009),
}  # fmt: skip


@pytest.mark.parametrize("case", ACCEPTED)
def test_valid_frames(echo, case):
    sent, expected = ACCEPTED[case]
    wanted = b"".join(expected) + served(CLOSE, b"\x03\xe8")
    assert converse(echo, [*sent, close(1000)]) == wanted
    if len(wanted) < 200:
        assert converse(echo, [*sent, close(1000)], chop=1) == wanted


@pytest.mark.parametrize("case", REFUSED)
def test_invalid_frames_fail_the_connection_after_the_good_ones(lan, echo, case):
    sent, code = REFUSED[case]
    wire = converse(echo, [frame(TEXT, b"ok"), *sent, frame(TEXT, b"too late")])
    assert wire[:5] + wire[6:8] == served(TEXT, b"ok") + b"\x88" + struct.pack("!H", code)
    assert b"too late" not in wire
    with pytest.raises(fakelan.TrafficError, match="can't read websocket"):
        lan.check()


@pytest.mark.parametrize("code", [1000, 1001, 1011, 3000, 4999])
def test_a_close_is_echoed_and_nothing_follows(echo, code):
    assert converse(echo, [close(code), frame(PING), frame(TEXT, b"x")]) == served(
        CLOSE, struct.pack("!H", code)
    )


def test_frames_sent_with_the_handshake_are_not_lost(echo):
    with tcp(echo) as sock:
        sock.sendall(HANDSHAKE + frame(TEXT, b"early"))
        read_until(sock, served(TEXT, b"early"))


def test_an_overlay_adds_to_an_endpoint(lan):
    lan.expect_unmatched()
    rules = [{"when": "old", "reply": {"text": "kept"}}]
    device = lan.add({"websocket": {"path": "/ws", "rules": rules, "fallback": {"text": "?"}}})
    device.overlay(websocket={"on_connect": {"reply": {"text": "hi"}}, "subprotocols": ["v1"]})
    with open_(device, subprotocols=["v1"]) as ws:
        device.overlay(websocket={"fallback": {"text": "new"}})
        ws.send("old")
        ws.send("other")
        assert [ws.subprotocol, *(ws.recv(10) for _ in range(3))] == ["v1", "hi", "kept", "new"]
