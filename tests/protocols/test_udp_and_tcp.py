"""UDP and raw TCP."""

import socket

import pytest

import fakelan
from support.wire import is_silent, read_all, read_until, tcp, udp

UDP = """
    udp:
      - {when: {json: {id: 1}}, reply: {json: {id: "{{ request.json.id }}"}}}
      - {when: ping, reply: [{text: po}, {text: ng}]}
      - {when: {bytes: "00 ff"}, reply: {bytes: "ff 00"}}
      - {when: {bytes: {$regex: "^aa(?P<rest>..)$"}}, reply: {text: "{{ request.params.rest }}"}}
      - when: {json: {register: {$present: true}}}
        subscribe: {to: "udp://{{ request.json.register }}"}
    """


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_json_text_and_bytes(lan, folder, host):
    with udp(lan.add(folder(UDP), host=host)) as sock:
        for message in (b'{"id": 1, "more": 2}', b"ping", b"\x00\xff", b"\xaa\x01"):
            sock.send(message)
        assert [sock.recv(100) for _ in range(5)] == [b'{"id":1}', b"po", b"ng", b"\xff\x00", b"01"]


@pytest.mark.parametrize("datagram", [b"", b"other", b'{"id": true}'])
def test_an_unmatched_or_empty_datagram_is_journalled_and_not_answered(lan, folder, datagram):
    lan.expect_unmatched()
    device = lan.add(folder(UDP))
    with udp(device) as sock:
        sock.send(datagram)
        assert [entry.request.body for entry in device.journal.unmatched] == [datagram]
        assert is_silent(sock, device)


def test_a_burst_is_all_in_the_journal_at_once(lan):
    device = lan.add({"udp": [{}]})
    with udp(device) as sock:
        for _ in range(200):
            sock.send(b"x")
    assert len(device.journal) == 200


def test_pushes_to_a_registered_address(lan, folder):
    device = lan.add(folder(UDP))
    with udp(device) as sock:
        sock.send(b'{"register": "127.0.0.1:%d"}' % sock.getsockname()[1])
        assert device.wait_for_subscriber("udp") == 1
        device.push(text="news")
        assert sock.recv(100) == b"news"


def test_a_reply_too_large_for_a_datagram_fails_the_test(lan):
    device = lan.add({"udp": [{"reply": {"text": "x" * 70_000}}]})
    with udp(device) as sock:
        sock.send(b"?")
        with pytest.raises(fakelan.TrafficError, match="at most 65507 bytes"):
            lan.check()


ECHO = [{"reply": {"text": "<{{ request.text }}>"}}]


@pytest.mark.parametrize(
    ("framing", "sent", "expected"),
    [
        ("line", b"a\r\nb\n", b"<a>\n<b>\n"),
        ({"delimiter": "\r"}, b"a\rb\r", b"<a>\r<b>\r"),
        ({"length": 4}, b"\0\0\0\1a\0\0\0\0", b"\0\0\0\3<a>\0\0\0\2<>"),
        ({"length": 2, "byteorder": "little"}, b"\1\0a", b"\3\0<a>"),
    ],
)
@pytest.mark.parametrize("size", [1, 100])
def test_tcp_framing(lan, framing, sent, expected, size):
    device = lan.add({"tcp": {"framing": framing, "rules": ECHO}})
    with tcp(device, "tcp") as sock:
        for start in range(0, len(sent), size):
            sock.sendall(sent[start : start + size])
            device.journal.recent()
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == expected


def test_custom_framing_and_a_codec_come_from_device_py(lan, folder):
    code = """
        class Pairs:
            def split(self, buffer):
                return (buffer[:2], 2) if len(buffer) >= 2 else None

            def frame(self, body):
                return body + b";"

        class Shout:
            decode = staticmethod(bytes.lower)
            encode = staticmethod(bytes.upper)
        """
    spec = """
        tcp:
          framing: {custom: Pairs}
          codec: Shout
          on_connect: {reply: {text: hi}}
          rules: [{when: ab, reply: {text: yes}}]
        """
    with tcp(lan.add(folder(spec, {"device.py": code})), "tcp") as sock:
        sock.sendall(b"ABAB")
        read_until(sock, b"HI;YES;YES;")


@pytest.mark.parametrize(
    ("sent", "cause"), [(b"\xff\xff\xff\xff", "over the limit"), (b"\0\0\0\5ab", "inside a frame")]
)
def test_bad_frames_fail_the_test(lan, sent, cause):
    with tcp(lan.add({"tcp": {"framing": {"length": 4}, "rules": ECHO}}), "tcp") as sock:
        sock.sendall(sent)
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == b""
    with pytest.raises(fakelan.TrafficError, match=cause):
        lan.check()


def test_white_space_after_the_last_line_is_no_frame(lan):
    device = lan.add({"tcp": ECHO})
    with tcp(device, "tcp") as sock:
        sock.sendall(b"on\r\n ")
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == b"<on>\n"
    assert [entry.problem for entry in device.journal if entry.problem] == []


def test_a_last_line_with_no_end_fails_the_test(lan):
    with tcp(lan.add({"tcp": ECHO}), "tcp") as sock:
        sock.sendall(b" on")
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == b""
    with pytest.raises(fakelan.TrafficError, match="inside a frame with no end: b' on'"):
        lan.check()


def test_ports_that_share_a_number_on_the_real_device_do_here(lan):
    device = lan.add({"ports": {"tcp": 9999, "udp": 9999}, "tcp": [], "udp": []})
    assert device.ports["tcp"] == device.ports["udp"] == device.port != 9999


def test_commands_count_even_if_the_client_leaves_without_reading(lan):
    device = lan.add({"tcp": ECHO})
    for _ in range(20):
        with tcp(device, "tcp") as sock:
            sock.sendall(b"command\n" * 50)
    assert device.wait_for(text="command", count=1000)


def test_a_frame_with_no_end_is_in_the_report(lan):
    lan.expect_unmatched()
    with tcp(lan.add({"tcp": ECHO}), "tcp") as sock:
        sock.sendall(b"a\r")
        assert r"device is waiting on a frame with no end: b'a\r'" in lan.report()


def test_a_bare_string_is_the_text_from_python_too(lan):
    device = lan.add({"tcp": ECHO})
    device.on("READ", protocol="tcp").reply(text="42")
    device.fault("hang", when="SKIP", protocol="tcp")
    with tcp(device, "tcp") as sock:
        sock.sendall(b"SKIP\nREAD\n")
        assert read_until(sock, b"\n") == b"42\n"


def test_a_datagram_to_the_other_ip_version_is_refused(lan):
    with pytest.raises(fakelan.UsageError, match="other IP version"):
        lan.add(host="::1").push("udp://127.0.0.1:9", text="lost")
