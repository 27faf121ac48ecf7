"""Raw TCP's framing is inferred only where that is certain, and is otherwise an option."""

import pytest

import fakelan
from fakelan.protocols.tcp.inference import inferred
from support import wire
from support.captures import Wire, imported, run
from support.recorder import recording, written


@pytest.mark.parametrize(
    ("requests", "replies", "expected"),
    [
        ([b"a\nb\r\n"], [b"ok\n"], "line"),
        ([b'{\n"a": 1}\r\n  '], [], {"delimiter": "\r\n"}),
        ([b"PWR?\r"], [b"PWR1\r\n"], {"delimiter": "\r"}),
        ([b"<a/>\0<b/>\0"], [], {"delimiter": "\0"}),
        ([b"\0\0\0\3ab\n"], [b"\0\0\0\1a"], {"length": 4}),
        ([b"\2\0ab"], [], {"length": 2, "byteorder": "little"}),
        ([], [b"t=21\n"], "line"),
        ([b"!" + b"a" * 32 + b"\n"], [b"ok\n"], "line"),
        ([b"!" + b"a" * 32 + b"\n"], [], None),  # a line, or 33 bytes after their length
        ([b"a\n", b"b"], [], None),
        ([b"\xaa\x55\x01\n"], [], None),
    ],
)
def test_inference(requests, replies, expected):
    assert inferred(requests, replies) == expected


def test_a_console_replays_byte_for_byte_with_its_secret_replaced(lan, tmp_path):
    def use(device):
        with wire.tcp(device, "tcp") as sock:
            seen = [wire.read_until(sock, b"> ")]
            sock.sendall(b"wi")
            sock.sendall(b"fi\r\n")
            seen.append(wire.read_until(sock, b"> "))
            sock.sendall(b"bye\r\n")
            return [*seen, wire.read_all(sock)]

    rules = [
        {"when": "wifi", "reply": [{"raw": True, "text": each} for each in ("password=hun", "ter22\r\n> ")]},
        {"when": "bye", "reply": {"raw": True, "text": "bye\r\n", "close": True}},
    ]
    real = lan.add({"tcp": {"on_connect": {"reply": {"raw": True, "text": "hello\r\n> "}}, "rules": rules}})
    with recording(real.url, tmp_path / "console") as proxy:
        assert use(proxy) == [b"hello\r\n> ", b"password=hunter22\r\n> ", b"bye\r\n"]
    assert r"has the framing delimiter:\r\n" in proxy.log
    assert use(lan.add(tmp_path / "console")) == [b"hello\r\n> ", b"password=redacted-1\r\n> ", b"bye\r\n"]
    assert b"ter22" not in written(tmp_path / "console")


def test_an_uncertain_framing_is_refused_until_it_is_given(lan, tmp_path):
    capture = Wire()
    capture.tcp(True, b"on;off;")
    capture.tcp(False, b"1;0;")
    options = [capture.save(tmp_path / "c.pcap"), "--protocol", "tcp=80"]
    refused = run("import", "-o", tmp_path / "out", *options)
    assert (refused.exit_code, "its framing is not certain" in refused.output) == (1, True)
    assert (
        "framing is line, " in run("import", "-o", tmp_path / "out", *options, "--option", "framing=;").output
    )
    with wire.tcp(lan.add(imported(*options, "--option", "framing=delimiter:;")), "tcp") as sock:
        sock.sendall(b"on;off;")
        assert wire.read_until(sock, b"0;") == b"1;0;"


def test_a_tests_own_rule_keeps_a_command_from_the_real_device(lan, tmp_path):
    real = lan.add({"tcp": [{"reply": {"text": "real"}}]})
    with fakelan.Lan(record_mode="once") as own:
        copy = own.add(tmp_path / "copy", record=fakelan.Record(real.url, options={"framing": "line"}))
        copy.on(protocol="tcp", text="open").reply(text="fake")
        with wire.tcp(copy, "tcp") as sock, sock.makefile("rb") as lines:
            sock.sendall(b"state\nopen\n")
            assert {lines.readline(), lines.readline()} == {b"real\n", b"fake\n"}
    with pytest.raises(fakelan.TrafficError, match="need a framing"), fakelan.Lan(record_mode="once") as own:  # noqa: PT012
        copy = own.add(tmp_path / "other", record=real.url)
        copy.on(protocol="tcp", text="open").reply(text="fake")
        with wire.tcp(copy, "tcp") as sock:
            assert wire.read_all(sock) == b""
    assert [entry.request.text for entry in real.journal if entry.replies] == ["state"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"url": "tcp://127.0.0.1"}, "expected a device's URL"),
        ({"url": "nonesuch://127.0.0.1:9"}, "expected a device's URL"),
        ({"url": "websocket://127.0.0.1:9"}, "no port of its own"),
        ({"url": "127.0.0.1", "also": {"tcp": None}}, "give the device's tcp port"),
        ({"url": "127.0.0.1", "options": {"framing": "line"}}, "there is no option 'framing'"),
        ({"url": "udp://127.0.0.1:9", "options": {"push_port": "x"}}, "push_port is a number"),
    ],
)
def test_refusals(tmp_path, keys, cause):
    with fakelan.Lan(record_mode="once") as lan, pytest.raises(fakelan.UsageError, match=cause):
        lan.add(tmp_path / "copy", record=fakelan.Record(**keys))
