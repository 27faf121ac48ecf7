"""fakelan diff."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from click.testing import CliRunner

from fakelan._cli import main
from fakelan._recording.drift.shapes import changes
from support.recorder import firmware, recording

READ = """
http:
  - {when: GET /status, read: true, reply: {json: {power: 5, relays: [{on: true}]}}}
  - {when: GET /toggle, reply: {json: {}}}
"""
SAME = {"power": 7.5, "relays": [{"on": False}, {"on": True}]}


def diff(*arguments):
    result = CliRunner().invoke(main, ["diff", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, [line for line in result.output.splitlines() if "not confirmed" not in line]


def test_a_recording_sends_only_its_reads_and_readings_are_no_drift(lan, tmp_path):
    real = lan.add({"state": {"s": {"power": 5, "fw": "1"}}, "http": [{"reply": {"json": "{{ state.s }}"}}]})
    with recording(real.url, tmp_path / "plug") as proxy:
        for path in ("/status", "/relay/0?turn=on", "/reboot", "/relay/toggle"):
            requests.get(proxy.url + path)
        requests.post(f"{proxy.url}/status")
    real.journal.clear()
    real.state["s"] = {"power": 0.5, "fw": "2"}
    assert diff(tmp_path / "plug", real.url, "--confirm", "GET /status") == (0, ["1 compared, 0 drifted"])
    assert [str(entry.request) for entry in real.journal] == ["GET /status"]
    real.state["s"] = {"power": "5", "volts": 230}
    expected = ["  power: was number, now string", "  fw: gone", "  volts: new (number)"]
    assert diff(tmp_path / "plug", real.url) == (1, ["GET /status", *expected, "1 compared, 1 drifted"])


@pytest.mark.parametrize(
    ("reply", "change"),
    [
        ({"status": 404}, "status: was 200, now 404"),
        ({"status": 302, "headers": {"Location": "/toggle"}}, "status: was 200, now 302"),
        ({"text": "<html>"}, "body: was JSON, now not JSON"),
        ({"json": []}, "body: was object, now list"),
        ({"json": SAME, "delay": 60}, "no answer: TimeoutError"),
    ],
)
def test_drift(lan, folder, reply, change):
    real = lan.add({"http": [{"when": "GET /status", "reply": reply}]})
    timeout = ["--timeout", 0.1] if "delay" in reply else []
    assert diff(folder(READ), real.url, *timeout) == (
        1,
        ["GET /status", f"  {change}", "1 compared, 1 drifted"],
    )


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        ([{"a": None, "b": 1, "c": [1], "d": []}], {"a": 1, "b": None, "c": [], "d": [1]}, []),
        ([{"a": 1}, {"a": "x", "b": 1}], {"a": "y"}, []),
        ([{"a": 1}], {"a": True}, ["a: was number, now boolean"]),
        ([{"a": [{"b": 1}]}], {"a": [{"b": 1}, {"b": "x"}]}, ["a[].b: was number, now string"]),
        ([{"switch:0": {"on": 1}}], {"switch:0": {}}, ['["switch:0"].on: gone']),
        ([{"02face000001": {"on": 1}}], {"A4CF12B37E01": {"on": 2}}, []),
        ([{"02face000001": {"on": 1}}], {"A4CF12B37E01": {}}, ['["02face000001"].on: gone']),
    ],
)
def test_shapes(recorded, live, expected):
    assert list(changes(recorded, [live])) == expected


@pytest.mark.parametrize(
    ("auth", "options"),
    [
        ({"scheme": "basic", "user": "me", "password": "s3:cret"}, ["--user", "me:s3:cret"]),
        ({"scheme": "digest", "user": "me", "password": "s3cret"}, ["--user", "me:s3cret"]),
        ({"scheme": "bearer", "tokens": ["s3cret"]}, ["-H", "Authorization: Bearer s3cret"]),
    ],
)
def test_live_credentials(lan, folder, auth, options):
    real = lan.add({"http": {"auth": auth, "rules": [{"reply": {"json": SAME}}]}})
    code, lines = diff(folder(READ), real.url)
    assert (code, lines[1]) == (2, "0 compared, 0 drifted, 1 could not be compared")
    assert "GET /status: could not be compared: the device wants credentials" in lines[0]
    assert diff(folder(READ), real.url, *options) == (0, ["1 compared, 0 drifted"])


def test_users_mark_more_and_give_values(lan, folder):
    fixture = folder("""
        http:
          - {when: "GET /api/{key}/lights?all=1", read: true, reply: {json: {n: 1}}}
          - when: {request: POST /rpc, json: {method: get, token: {$present: true}}}
            read: true
            sequence: [{reply: {json: {n: 1}}}, {reply: {json: {n: 1, late: 1}}}]
        udp:
          - {when: {json: {method: getPilot}}, read: true, reply: {json: {n: 1}}}
    """)
    real = lan.add({"http": [{"reply": {"json": {"n": 2}}}], "udp": [{"reply": {"json": {"n": "2"}}}]})
    code, lines = diff(
        fixture, real.url, "--udp", real.ports["udp"], "--value", "key=a/b", "--value", "token=t"
    )
    assert (code, lines[1:]) == (1, ["  n: was number, now string", "3 compared, 1 drifted"])
    assert [str(entry.request) for entry in real.journal][:3] == [
        "GET /api/a%2Fb/lights?all=1",
        'POST /rpc {"method":"get","token":"t"}',
        '{"method":"getPilot"}',
    ]
    code, lines = diff(fixture, real.url, "--value", "key=k")
    assert lines[0].endswith("not sent: it needs a value for token: give --value token=...")
    assert (code, lines[-1]) == (2, "1 compared, 0 drifted, 2 could not be compared")


def test_a_datagram_is_sent_again_and_may_be_answered_from_another_port(folder):
    fixture = folder("udp: [{when: ping, read: true, reply: {json: {n: 1}}}]")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as device,
        socket.socket(type=socket.SOCK_DGRAM) as other_port,
        socket.socket(type=socket.SOCK_DGRAM) as other_host,
        ThreadPoolExecutor() as pool,
    ):
        device.bind(("127.0.0.1", 0))
        device.settimeout(20)
        other_host.bind(("127.0.0.2", 0))
        result = pool.submit(diff, fixture, f"udp://127.0.0.1:{device.getsockname()[1]}", "--timeout", 30)
        _, client = device.recvfrom(99)
        assert device.recv(99) == b"ping"
        other_host.sendto(b"[]", client)
        other_port.sendto(b'{"n": 2}', client)
        assert result.result() == (0, ["1 compared, 0 drifted"])


def test_a_redacted_path_needs_its_live_value(lan, tmp_path):
    body = {"mac": "A4:CF:12:B3:7E:01", "token": "Zq81xK4mPw77"}
    real = lan.add({"http": [{"when": "GET /api/Zq81xK4mPw77/a4cf12b37e01", "reply": {"json": body}}]})
    with recording(real.url, tmp_path / "plug") as proxy:
        requests.get(f"{proxy.url}/api/Zq81xK4mPw77/a4cf12b37e01")
    options = [tmp_path / "plug", real.url, "--value", "credential=Zq81xK4mPw77", "--confirm", "GET /api/*"]
    assert "give --value 02face000001=..." in diff(*options)[1][0]
    assert diff(*options, "--value", "02face000001=a4cf12b37e01") == (0, ["1 compared, 0 drifted"])


def test_sloppy_firmware(folder):
    fixture = folder(r"""
        http: [{when: GET /a, read: true, reply: {raw: true, text: "HTTP/1.0 200 OK\nServer: x\r\n\n{\"n\": 1}"}}]
    """)
    with firmware({"/a": [b'HTTP/1.0 200 OK\nServer: x\r\n\n{"m": 1}', None]}) as real:
        assert diff(fixture, real.url)[1][1:3] == ["  n: gone", "  m: new (number)"]


def test_trouble_with_a_file_is_not_taken_for_drift(folder, monkeypatch):
    def load(path):
        raise PermissionError(13, "Permission denied", "lamp")

    monkeypatch.setattr("fakelan._cli.diff.load", load)  # root, who may run this, can read anything
    assert diff(folder(READ), "http://127.0.0.1") == (2, ["Error: [Errno 13] Permission denied: 'lamp'"])


def test_refusals(lan, folder):
    def error(*arguments):
        code, lines = diff(*arguments)
        assert code == 2
        return lines[-1]

    real = lan.add({"http": [{"reply": {"json": SAME}}]}, tls=True)
    assert "has nothing to send" in error(folder(files={"status.json": "{}"}, name="bare"), real.url)
    assert "--insecure accepts it" in error(folder(READ), real.url)
    assert "--header takes NAME:VALUE" in error(folder(READ), real.url, "-H", "token")
    assert diff(folder(READ), real.url, "--insecure")[0] == 0
    real.offline()
    assert f"can't reach {real.url}" in error(folder(READ), real.url)
