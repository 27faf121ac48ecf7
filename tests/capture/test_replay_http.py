"""HTTP from a capture, through a folder, to real clients."""

import gzip
import json
import re
import socket
import zlib

import aiohttp
import brotli
import httpx
import pytest
import requests
import zstandard

from fakelan import TrafficError
from support.captures import HOST, Wire, contents, entry, har, imported, run

DOCUMENT = b'{"power": 12, "password": "tr0ub4dor-and-3"}'
REDACTED = {"power": 12, "password": "redacted-1"}


def wire(device, path):
    with socket.create_connection((device.host, device.port), 5) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n".encode())
        return connection.makefile("rb").read()


@pytest.mark.parametrize("stored", [DOCUMENT, gzip.compress(DOCUMENT)], ids=["plain", "packed"])
async def test_a_gzip_label_is_not_trusted(lan, tmp_path, stored):
    headers = [("Content-Encoding", "gzip"), ("Content-Length", "3"), ("Content-Type", "application/json")]
    url = lan.add(imported(har(tmp_path, entry("/s", stored, headers=headers)))).url + "/s"
    async with aiohttp.ClientSession() as session, session.get(url) as reply:
        assert await reply.json() == requests.get(url).json() == httpx.get(url).json() == REDACTED


@pytest.mark.parametrize(
    ("label", "pack"),
    [("br", brotli.compress), ("zstd", zstandard.compress), ("deflate", zlib.compress)],
)
def test_a_packed_reply_is_stored_decoded_and_replays_plain(lan, tmp_path, label, pack):
    folder = imported(har(tmp_path, entry("/s", pack(DOCUMENT), headers=[("Content-Encoding", label)])))
    assert json.loads(contents(folder)["bodies/get-s.json"]) == REDACTED
    head, _, body = wire(lan.add(folder), "/s").partition(b"\r\n\r\n")
    assert b"encoding" not in head.lower()
    assert json.loads(body) == REDACTED


@pytest.mark.parametrize("label", ["br", "zstd", "gzip"])
def test_a_reply_that_cannot_be_decoded_is_named(tmp_path, label):
    cut = {"br": brotli, "zstd": zstandard, "gzip": gzip}[label].compress(bytes(range(256)) * 9)[:-9]
    capture = Wire()
    capture.tcp(True, b"GET /s HTTP/1.1\r\n\r\n")
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: {label}\r\nContent-Length: {len(cut)}\r\n\r\n"
    capture.tcp(False, head.encode() + cut)
    result = run("import", capture.save(tmp_path / "c.pcap"), "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert f"left out packet 1: its '{label}' body can't be decoded" in result.output


def test_each_framing_is_kept_and_lengths_follow_redaction(lan, tmp_path):
    capture, ok = Wire(), b"HTTP/1.1 200 OK\r\n"
    chunks = b"1e\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (DOCUMENT[:30], len(DOCUMENT) - 30, DOCUMENT[30:])
    replies = {
        "length": ok + b"Content-Length: %d\r\n\r\n%b" % (len(DOCUMENT), DOCUMENT),
        "chunks": ok + b"Transfer-Encoding: chunked\r\n\r\n" + chunks,
        "close": ok + b"\r\n" + DOCUMENT,
        "sloppy": b"HTTP/1.0 200 OK\nContent-Length: %d\n\n%b" % (len(DOCUMENT), DOCUMENT),
    }
    for port, (name, reply) in enumerate(replies.items(), 50000):
        capture.tcp(True, f"GET /{name} HTTP/1.1\r\n\r\n".encode(), port)
        capture.tcp(False, reply, port, fin=True)
    device = lan.add(imported(capture.save(tmp_path / "c.pcap")))
    framings = {
        name: re.findall(rb"Content-Length: \d+|chunked", wire(device, f"/{name}")) for name in replies
    }
    length = [b"Content-Length: %d" % len(json.dumps(REDACTED))]
    assert framings == {"length": length, "chunks": [b"chunked"], "close": [], "sloppy": length}
    assert [requests.get(f"{device.url}/{name}").json() for name in replies] == [REDACTED] * 4


def test_two_cookies_stay_two_lines_in_order(lan, tmp_path):
    cookies = ["a=s3cr3t-one; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "b=s3cr3t-two; Path=/"]
    device = lan.add(imported(har(tmp_path, entry("/", "hi", headers=[("Set-Cookie", c) for c in cookies]))))
    assert httpx.get(device.url).headers.get_list("set-cookie") == [
        "a=redacted-1; Expires=Wed, 21 Oct 2037 07:28:00 GMT",
        "b=redacted-2; Path=/",
    ]


def test_the_real_address_becomes_the_fakes(lan, tmp_path):
    headers = [("Location", f"http://{HOST}/next"), ("Set-Cookie", f"s=abc; Domain={HOST}; Path=/")]
    body = {"live": f"ws://{HOST}:80/ws", "ip": HOST, "neighbour": f"{HOST}1"}
    folder = imported(har(tmp_path, entry("/", status=302, headers=headers), entry("/next", body)))
    device = lan.add(folder)
    reply = requests.get(device.url)
    assert reply.url == f"{device.url}/next"
    assert f"Domain={device.host};" in reply.history[0].headers["set-cookie"]
    assert reply.json() == {**body, "live": f"ws://{device.host}:{device.port}/ws", "ip": device.host}


def test_each_request_has_its_own_sequence(lan, tmp_path):
    answers = [(1, "off"), (2, "x"), (1, "on"), (2, "y"), (1, "on")]
    folder = imported(har(tmp_path, *(entry(f"/s?p={p}", text) for p, text in answers)))
    url = lan.add(folder).url
    assert [requests.get(f"{url}/s?p={p}").text for p in (2, 2, 2, 1, 1, 1)] == [
        "x",
        "y",
        "y",
        "off",
        "on",
        "on",
    ]
    assert contents(folder)["device.yaml"].count(b"file:") == 4


def test_bodies_tell_requests_apart_and_ids_are_echoed(lan, tmp_path):
    calls = [
        entry("/rpc", {"id": n, "result": n}, method="POST", sent={"id": n, "method": "get", "params": [n]})
        for n in (1, 2)
    ]
    lamps = [entry("/lamp", {"id": n, "of": n}, method="PUT", sent={"id": n}) for n in (1, 2)]
    url = lan.add(imported(har(tmp_path, *calls, *lamps))).url
    sent = {"params": [2], "method": "get", "id": "z"}
    assert requests.post(f"{url}/rpc", json=sent).json() == {"id": "z", "result": 2}
    assert requests.put(f"{url}/lamp", json={"id": 2}).json() == {"id": 2, "of": 2}


def test_a_challenge_is_for_requests_without_a_credential(lan, tmp_path):
    challenge = [("WWW-Authenticate", 'Digest realm="r", nonce="n", qop="auth"')]
    proof = [("Authorization", 'Digest username="bob", response="0123456789abcdef"')]
    capture = har(
        tmp_path, entry("/", status=401, headers=challenge), entry("/", "in", request_headers=proof)
    )
    url = lan.add(imported(capture)).url
    assert [requests.get(url, auth=requests.auth.HTTPDigestAuth("a", "b")).text for _ in "12"] == ["in", "in"]


def test_recorded_text_is_never_a_template(lan, tmp_path):
    body = "{{ 7 * 7 }} {% if"
    small = [entry("/{a}", body, headers=[("X-A", body), ("X-B", f"{body} http://{HOST}/"), ("X-C", "08")])]
    for name, entries in (("small.har", small), ("large.har", small * 400)):
        device = lan.add(imported(har(tmp_path, *entries, name=name)))
        reply = requests.get(device.url + "/{a}")
        assert (reply.text, reply.headers["x-a"], reply.headers["x-c"]) == (body, body, "08")
        assert reply.headers["x-b"] == f"{body} {device.url}/"


def test_no_request_is_marked_as_a_read(tmp_path):
    folder = imported(har(tmp_path, entry("/status", '{"power": 5}')))
    assert b"read:" not in contents(folder)["device.yaml"]


@pytest.mark.parametrize(
    ("recorded", "with_more"),
    [
        ({"token": "a", "on": True}, {"json": {"token": "b", "on": True, "reset": True}}),
        ({"items": [{"pwd": "a"}]}, {"json": {"items": [{"pwd": "b", "reset": True}]}}),
        ({"method": "m", "params": {"pwd": "a"}}, {"json": {"method": "m", "params": {"pwd": "b", "n": 1}}}),
        ("pwd=a&on=1", {"data": {"pwd": "b", "on": "1", "reset": "1"}}),
    ],
)
def test_a_credential_in_a_body_lets_no_other_field_in(lan, tmp_path, recorded, with_more):
    is_form = isinstance(recorded, str)
    headers = [("Content-Type", "application/x-www-form-urlencoded")] * is_form
    call = entry("/a?key=Zq81xK4mPw77", "done", method="POST", sent=recorded, request_headers=headers)
    url = lan.add(imported(har(tmp_path, call))).url + "/a?key=mine"
    assert requests.post(url, **{"data" if is_form else "json": recorded}).text == "done"
    assert requests.post(url, **with_more).status_code == 404
    with pytest.raises(TrafficError, match="no rule for POST /a"):
        lan.check()


def test_a_client_may_go_on_sending_its_network_and_position(lan, tmp_path):
    wifi = {"ssid": "Casa Rossi", "pass": "x1"}
    calls = entry("/wifi", "joined", method="POST", sent=wifi), entry("/sun?lat=52.52&lon=13.41", "up")
    url = lan.add(imported(har(tmp_path, *calls))).url
    assert requests.post(f"{url}/wifi", json=wifi).text == "joined"
    assert requests.get(f"{url}/sun?lat=52.52&lon=13.41").text == "up"


def test_a_large_request_makes_the_device_file_json(lan, tmp_path):
    upload = "a line of a log\n" * 20_000
    folder = imported(har(tmp_path, entry("/log", "kept", method="POST", sent=upload)))
    assert "device.json" in contents(folder)
    assert requests.post(lan.add(folder).url + "/log", upload).text == "kept"


def test_an_id_deep_in_a_header_mapping_is_echoed_in_its_own_place(lan, tmp_path):
    def message(number):
        return {"meta": {"headers": {"request_id": number}}}

    device = lan.add(imported(har(tmp_path, entry("/rpc", message(7), method="POST", sent=message(7)))))
    assert requests.post(device.url + "/rpc", json=message(8)).json() == message(8)


@pytest.mark.parametrize("sent", [["method", {"token": "8f86d081884c7d65aa"}], {"<<": "rewind"}])
def test_a_request_with_a_word_that_means_something_elsewhere_replays(lan, tmp_path, sent):
    device = lan.add(imported(har(tmp_path, entry("/key", "done", method="POST", sent=json.dumps(sent)))))
    assert requests.post(device.url + "/key", json=sent).text == "done"
