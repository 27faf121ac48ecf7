"""The live client and the device see each other's bytes, and replay gives the same."""

import gzip
import threading

import pytest
import requests

from support import wire
from support.recorder import firmware, ok, recording

SLOPPY = {
    "bare-line-feeds": b"HTTP/1.0 200 OK\nServer: x\r\n\nhi",
    "no-status-line": b'{"on": true}\n',
    "other-protocol": b"ICY 200 OK\r\nicy-name: x\r\n\r\nhi",
    "line-without-colon": b"HTTP/1.1 200 OK\r\nready\r\nContent-Length: 2\r\n\r\nhi",
    "length-too-large": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhi",
    "length-too-small": b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nhi",
    "length-in-words": b"HTTP/1.1 200 OK\r\nContent-Length: two\r\n\r\nhi",
    "chunks-that-are-none": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nhi there\r\n",
    "no-last-chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n",
    "head-never-ends": b"HTTP/1.1 200 OK\r\nServer: x\r\n",
}
TIDY = {
    "odd-case": b"HTTP/1.1 200 Fine\r\nx-ODD:1\r\nX-Latin: \xe9 \r\ncontent-LENGTH:  2\r\n\r\nhi",
    "chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;a=b\r\nh\r\n001\r\ni\r\n0\r\nSum: 1\r\n\r\n",
    "interim": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok(b"hi"),
    "packed": ok(gzip.compress(b"hi"), b"Content-Encoding: gzip"),
    "extra-line-end": ok(b"hi") + b"\r\n",
}


def get(device, name):
    return wire.exchange(device, b"GET /%b HTTP/1.1\r\nHost: x\r\n\r\n" % name.encode())


def test_replies_pass_byte_for_byte_and_sloppy_ones_replay_so(lan, tmp_path):
    replies = SLOPPY | TIDY
    with (
        firmware({f"/{name}": [reply, None] for name, reply in replies.items()}) as real,
        recording(real.url, tmp_path / "plug", "--keep-unreadable") as proxy,
    ):
        assert {name: get(proxy, name) for name in replies} == replies
    fake = lan.add(tmp_path / "plug")
    assert {name: get(fake, name) for name in SLOPPY} == SLOPPY
    assert {requests.get(f"{fake.url}/{name}").text for name in TIDY} == {"hi"}
    with wire.tcp(fake) as sock:  # only the close ends this one
        sock.sendall(b"GET /length-too-large HTTP/1.1\r\n\r\n")
        assert wire.read_all(sock) == SLOPPY["length-too-large"]


def test_requests_pass_byte_for_byte_but_for_the_address(tmp_path):
    sent = [
        b"GET /a?x=%2f&&y HTTP/1.1\r\nhOsT:  WHERE\r\nX-a: 1\r\nX-a: 2\r\nOrigin: http://WHERE\r\n\r\n",
        b"GET /a HTTP/1.1\nHost: WHERE\n\n",
        b"HEAD /head HTTP/1.1\r\nHost: WHERE\r\n\r\n",
        b"POST /a HTTP/1.1\r\nHost: WHERE\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n02\r\nbc\r\n0\r\n\r\n",
        b"BREW /a HTTP/1.0\r\nContent-Length: 3\r\n\r\nabc",
    ]
    replies = {"/a": ok(b"hi"), "/a?x=%2f&&y": ok(b"hi"), "/head": ok(b"hi")[:-2]}
    with firmware(replies) as real, recording(real.url, tmp_path / "plug") as proxy:
        pipelined = b"".join(sent).replace(b"WHERE", proxy.url[7:].encode())
        assert wire.exchange(proxy, pipelined) == ok(b"hi") * 2 + replies["/head"] + ok(b"hi") * 2
    assert real.heard == [each.replace(b"WHERE", real.address.encode()) for each in sent]


def test_a_client_that_waits_for_100_continue_gets_it(lan, tmp_path):
    real = lan.add({"http": [{"when": "PUT /a", "reply": {"text": "{{ request.text }}"}}]})
    with recording(real.url, tmp_path / "plug") as proxy, wire.tcp(proxy) as sock:
        sock.sendall(b"PUT /a HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert wire.read_until(sock, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(b"hi")
        assert wire.read_until(sock, b"hi").startswith(b"HTTP/1.1 200")
    assert requests.put(f"{lan.add(tmp_path / 'plug').url}/a", "hi").text == "hi"


@pytest.mark.parametrize("media_type", [b"text/event-stream", b"application/x-ndjson"])
def test_a_stream_reaches_the_client_while_it_lasts(lan, tmp_path, media_type):
    heard = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\nTransfer-Encoding: chunked\r\n\r\n" % media_type
    parts = [head + b"9\r\ndata: 1\n\n\r\n", lambda: b"9\r\ndata: 2\n\n\r\n0\r\n\r\n" * heard.wait(20), None]
    with (
        firmware({"/events": parts}) as real,
        recording(real.url, tmp_path / "plug") as proxy,
        requests.get(f"{proxy.url}/events", stream=True, timeout=10) as live,
    ):
        pieces = live.iter_content(None)
        assert next(pieces) == b"data: 1\n\n"
        heard.set()
        assert list(pieces) == [b"data: 2\n\n"]
    assert (
        requests.get(f"{lan.add(tmp_path / 'plug').url}/events", timeout=10).text == "data: 1\n\ndata: 2\n\n"
    )


def test_an_event_follows_its_command_and_a_stream_that_the_client_left_stays_open(lan, tmp_path):
    def listen(device):
        with requests.get(f"{device.url}/events", stream=True, timeout=10) as stream:
            requests.post(f"{device.url}/ring")
            assert next(stream.iter_content(None)) == b"data: ding\n\n"

    real = lan.add({"sse": {"path": "/events"}, "http": [{"when": "POST /ring", "push": {"text": "ding"}}]})
    with recording(real.url, tmp_path / "bell") as proxy:
        listen(proxy)
        real.wait_for(kind="close")
    listen(fake := lan.add(tmp_path / "bell"))
    assert not any(reply.close for entry in fake.journal for reply in entry.replies)


@pytest.mark.slow
def test_a_large_body_passes_both_ways(lan, tmp_path):
    body = b"0123456 " * 700_000
    with firmware({"/a": ok(body)}) as real, recording(real.url, tmp_path / "plug") as proxy:
        assert requests.post(f"{proxy.url}/a", body).content == body
    assert real.heard[0].endswith(b"\r\n\r\n" + body)


def test_a_request_with_no_reply_is_listed(tmp_path):
    with (
        firmware({"/a": ok(b"hi"), "/reboot": [None]}) as real,
        recording(real.url, tmp_path / "plug") as proxy,
    ):
        assert get(proxy, "a") == ok(b"hi")
        assert get(proxy, "reboot") == b""
    assert "#2 GET: not recorded: it had no whole reply" in proxy.log
