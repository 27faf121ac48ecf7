"""Clients that send much and read little. What waits for them is bounded, and nothing is lost in silence."""

import gzip
import socket
import tracemalloc
from contextlib import contextmanager

import pytest

import fakelan
from fakelan.protocols.tcp.framing import Delimited
from support.wire import exchange, read_all, read_until, tcp, udp

GET = b"GET / HTTP/1.1\r\n\r\n"


@contextmanager
def growing_less_than(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[0] < size
    finally:
        tracemalloc.stop()


def notes(device):
    return [entry.note for entry in device.journal.recent(100) if entry.note]


@pytest.mark.parametrize("offer", [b"h2c", b"websocket"])
def test_many_pipelined_upgrades_that_are_declined(lan, offer):
    request = b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: %b\r\n\r\n" % offer
    assert exchange(lan.add({"http": [{}]}), request * 1100).count(b"200 OK") == 1100


def test_a_request_behind_a_late_refusal_of_a_handshake_is_answered(lan):
    device = lan.add({"http": [{}]})
    with tcp(device) as sock:
        with device.fault("hold"):
            sock.sendall(b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n" + GET)
            sock.shutdown(socket.SHUT_WR)
            device.wait_for("GET /")
        assert read_all(sock).count(b"200 OK") == 2


def test_pipelined_headers_count_towards_the_journals_size(lan):
    device = lan.add({"http": [{}]})
    exchange(device, GET + b"GET / HTTP/1.1\r\na: %b\r\n\r\n" % (b"x" * 9000))
    assert device.journal[1].size > 9000


def test_a_body_is_unpacked_only_once(lan):
    device, once = lan.add({"http": [{}]}), gzip.compress(bytes(1000))
    twice, label = gzip.compress(once), b"Content-Encoding: gzip\r\n"
    exchange(device, b"PUT / HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (label * 2, len(twice), twice))
    assert device.journal[0].request.body == once


def test_a_line_in_pieces_is_searched_from_its_start_once(lan, monkeypatch):
    searched, split = [], Delimited.split

    def counting(self, buffer):
        searched.append(len(buffer) - self._searched)
        return split(self, buffer)

    monkeypatch.setattr(Delimited, "split", counting)
    device = lan.add({"tcp": {"framing": {"delimiter": "END"}, "rules": [{}]}})
    with tcp(device, "tcp") as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in [b"x"] * 50 + [b"E", b"N", b"D"]:
            sock.sendall(piece)
            device.journal.recent()
        assert device.wait_for(text="x" * 50)
    assert sum(searched) <= 53 * len(b"xEND")


def test_small_replies_that_are_not_read_take_little_room():
    with fakelan.Lan(journal_limit=10) as lan:
        device = lan.add({"tcp": [{"reply": {"text": "k"}}]})
        with tcp(device, "tcp") as sock:
            device.wait_for_subscriber()
            (stream,) = device._server.ports.listeners["tcp"].streams
            while stream.unsent < 500_000:
                device.push(bytes=bytes(50_000))
            with growing_less_than(500_000):
                sock.sendall(b"\n" * 10_000 + b"last\n")
                device.wait_for(text="last", timeout=60)
            sock.shutdown(socket.SHUT_WR)
            assert read_all(sock).count(b"k\n") == 10_001


@pytest.mark.parametrize(("kind", "options"), [("hold", {}), ("delay", {"seconds": 9}), ("drip", {})])
def test_large_pending_replies_stop_the_reading(lan, clock, kind, options):
    device = lan.add({"tcp": [{"reply": {"text": "x" * 2**22}}]})
    device.fault(kind, **options)
    with tcp(device, "tcp") as sock:
        sock.sendall(b"\n" * 30)
        device.wait_for(count=15)
        assert device.faults[0].hits == 16


def test_all_held_replies_come_when_released_however_large(lan):
    device = lan.add({"tcp": [{"reply": {"text": "x" * 2**22}}]})
    with tcp(device, "tcp") as sock:
        with device.fault("hold"):
            sock.sendall(b"\n" * 20)
            sock.shutdown(socket.SHUT_WR)
            device.wait_for(count=15)
        assert read_all(sock).count(b"\n") == 20


@pytest.mark.parametrize(("limit", "value"), [("PENDING_REPLIES", 5), ("PENDING_BYTES", 10)])
def test_a_subscriber_with_too_many_held_pushes_is_dropped(lan, monkeypatch, limit, value):
    monkeypatch.setattr(f"fakelan._net.connection.{limit}", value)
    device = lan.add({"tcp": []})
    device.fault("hold", protocol="tcp")
    with tcp(device, "tcp"):
        device.wait_for_subscriber()
        with pytest.raises(fakelan.UsageError, match="no subscriber"):
            [device.push(text="x") for _ in range(20)]
    assert "too much unread" in notes(device)[0]


def test_held_webhooks_are_bounded(lan, monkeypatch):
    monkeypatch.setattr("fakelan.protocols.webhook.outbox.PENDING_REPLIES", 5)
    device, receiver = lan.add(), lan.add({"http": [{}]})
    with device.fault("hold", protocol="webhook"):
        for _ in range(6):
            device.push(receiver.url, text="x")
        assert notes(device) == [f"not sent: 5 requests wait for {receiver.url}"]
    assert device.wait_for(protocol="webhook", count=5, timeout=60)


def test_held_datagrams_are_bounded(lan, monkeypatch):
    monkeypatch.setattr("fakelan._net.datagram.PENDING_REPLIES", 5)
    device = lan.add({"udp": [{"reply": {"text": "{{ count }}"}}]})
    with udp(device) as sock:
        with device.fault("hold"):
            for _ in range(6):
                sock.send(b"?")
            assert notes(device) == ["not sent: 5 datagrams wait"]
        assert [sock.recv(10) for _ in range(5)] == [b"1", b"2", b"3", b"4", b"5"]


def test_passing_udp_senders_do_not_cost_another_its_state(lan, monkeypatch):
    monkeypatch.setattr("fakelan._net.datagram.SUBSCRIBERS", 2)
    rules = [{"when": "in", "set": {"connection.a": 1}}, {"reply": {"json": "{{ connection }}"}}]
    device = lan.add({"udp": rules})
    with udp(device) as first, udp(device) as second, udp(device) as third:
        first.send(b"in")
        for sock, state in [(second, b"{}"), (third, b"{}"), (first, b'{"a":1}')]:
            sock.send(b"?")
            assert sock.recv(100) == state
        second.send(b"in")
        third.send(b"in")
        assert notes(device)[0].startswith(f"forgot the state of 127.0.0.1:{first.getsockname()[1]}:")


def test_unmatched_messages_do_not_each_keep_a_list_of_the_rules(lan):
    lan.expect_unmatched()
    device = lan.add()
    for number in range(2000):
        device.on(f"GET /{number}").reply()
    with growing_less_than(2_000_000):
        assert exchange(device, GET * 300).count(b"404 Not Found") == 300


def test_a_tls_client_is_no_subscriber_before_its_handshake(lan):
    device = lan.add({"tcp": []}, tls=True)
    with tcp(device, "tcp") as sock:
        with pytest.raises(fakelan.UsageError, match="no subscriber"):
            device.push(text="early")
        assert "waiting on a TLS handshake" in lan.report()
        with device.tls.context.wrap_socket(sock, server_hostname=device.host) as secured:
            device.wait_for_subscriber()
            device.push(text="now")
            assert read_until(secured, b"\n") == b"now\n"
