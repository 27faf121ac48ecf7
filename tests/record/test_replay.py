"""Faults that users report in other recorders, through the live proxy and on replay."""

import gzip
import json
import re
import sys

import aiohttp
import brotli
import httpx
import pytest
import requests
import zstandard
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support import wire
from support.recorder import firmware, ok, recording, written

STATUS = b'{"power": 3412}'
JSON = b"Content-Type: application/json"


def get(device, path):
    return wire.exchange(device, b"GET %b HTTP/1.1\r\nHost: x\r\n\r\n" % path.encode())


def record(folder, replies):
    with firmware(replies) as real, recording(real.url, folder) as proxy:
        for path in replies:
            get(proxy, path)
    return proxy.log


async def test_a_gzip_label_is_not_trusted(lan, tmp_path):
    bodies = {"/packed": gzip.compress(STATUS), "/plain": STATUS}
    record(
        tmp_path / "plug", {path: ok(body, JSON, b"Content-Encoding: gzip") for path, body in bodies.items()}
    )
    fake = lan.add(tmp_path / "plug")
    for url in (fake.url + path for path in bodies):
        async with aiohttp.request("GET", url) as response:
            assert (
                await response.json() == requests.get(url).json() == httpx.get(url).json() == {"power": 3412}
            )


def test_brotli_and_zstd_are_stored_decoded(lan, tmp_path, monkeypatch):
    log = record(
        tmp_path / "plug",
        {
            "/br": ok(brotli.compress(STATUS), JSON, b"Content-Encoding: br"),
            "/zstd": ok(zstandard.compress(STATUS), JSON, b"Content-Encoding: zstd"),
            "/broken": ok(brotli.compress(STATUS * 99)[:-3], JSON, b"Content-Encoding: br"),
        },
    )
    assert re.search(r"#3 GET.*\bbr\b", log)
    assert b"3412" in written(tmp_path / "plug")
    for decoder in ("brotli", "zstandard"):
        monkeypatch.setitem(sys.modules, decoder, None)
    fake = lan.add(tmp_path / "plug")
    for path in ("/br", "/zstd"):
        head, _, body = get(fake, path).partition(b"\r\n\r\n")
        assert b"content-encoding" not in head.lower()
        assert json.loads(body) == {"power": 3412}


def test_each_framing_is_kept_and_lengths_follow_redaction(lan, tmp_path):
    body = b'{"password": "a rather long pass phrase"}'
    start = b"HTTP/1.1 200 OK\r\n" + JSON + b"\r\n"
    chunks = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    replies = {"/length": ok(body, JSON), "/chunks": start + chunks, "/close": [start + b"\r\n" + body, None]}
    record(tmp_path / "plug", replies)
    fake = lan.add(tmp_path / "plug")
    answers = [requests.get(fake.url + path) for path in replies]
    [redacted] = {answer.content for answer in answers}
    assert len(redacted) != len(body)
    assert json.loads(redacted).keys() == {"password"}
    framings = [
        (each.headers.get("Content-Length"), each.headers.get("Transfer-Encoding")) for each in answers
    ]
    assert framings == [(str(len(redacted)), None), (None, "chunked"), (None, None)]


def test_two_cookies_stay_two_lines(lan, tmp_path):
    cookies = [
        b"Set-Cookie: b=9f8e7d6c5b4a; Expires=Wed, 21 Oct 2099 07:28:00 GMT",
        b"Set-Cookie: a=1a2b3c4d5e6f",
    ]
    record(tmp_path / "plug", {"/login": ok(b"", *cookies)})
    first, second = re.findall(rb"Set-Cookie: [^\r]*", get(lan.add(tmp_path / "plug"), "/login"))
    assert re.fullmatch(rb"Set-Cookie: b=[^;]+; Expires=Wed, 21 Oct 2099 07:28:00 GMT", first)
    assert second.startswith(b"Set-Cookie: a=")
    assert not re.search(b"9f8e7d6c5b4a|1a2b3c4d5e6f", written(tmp_path / "plug"))


def test_links_name_the_proxy_and_then_the_fake(lan, tmp_path):
    def visit(device):
        with requests.Session() as session:
            answers = [session.get(device.url + path) for path in ("/old", "/packed", "/escaped")]
            assert [cookie.domain.lstrip(".") for cookie in session.cookies] == [device.host]
        assert answers[0].url == f"{device.url}/new"
        assert [answer.json() for answer in answers] == [{"live": f"ws{device.url[4:]}/ws"}] * 3

    replies = {}
    with firmware(replies) as real:
        link = b'{"live": "ws://%b/ws"}' % real.address.encode()
        cookie = b"Set-Cookie: sid=77aa88bb99cc; Domain=127.0.0.2; Path=/"
        replies["/old"] = ok(b"", b"Location: http://ADDRESS/new", cookie, status=b"302 Found")
        replies["/new"] = ok(link, JSON)
        replies["/packed"] = ok(gzip.compress(link), JSON, b"Content-Encoding: gzip")
        replies["/escaped"] = ok(link.replace(b"/", b"\\/"), JSON)
        with recording(real.url, tmp_path / "plug") as proxy:
            visit(proxy)
        real.heard.clear()
        visit(lan.add(tmp_path / "plug"))
    assert real.heard == []


def test_digest_authentication(lan, tmp_path):
    auth = {"scheme": "digest", "user": "admin", "password": "hunter2-hunter2"}
    real = lan.add(
        {"http": {"auth": auth, "rules": [{"when": "GET /status", "reply": {"json": {"on": True}}}]}}
    )

    def status(device, password):
        return httpx.get(f"{device.url}/status", auth=httpx.DigestAuth("admin", password)).status_code

    with recording(real.url, tmp_path / "plug") as proxy:
        assert [status(proxy, each) for each in ("hunter2-hunter2", "wrong", "hunter2-hunter2")] == [
            200,
            401,
            200,
        ]
    for entry in real.journal:
        for digest in re.findall(r'response="(\w+)"', entry.request.headers.get("authorization", "")):
            assert digest.encode() not in written(tmp_path / "plug")
    fake = lan.add(tmp_path / "plug")
    assert [status(fake, "any") for _ in range(4)] == [200, 401, 200, 200]  # the password is not known
    fake.overlay(http={"auth": {"scheme": "digest", "password": "chosen"}})
    assert [status(fake, each) for each in ("chosen", "wrong", "chosen")] == [200, 401, 200]


def test_no_secret_is_written_and_any_credential_replays(lan, tmp_path):
    secrets = [f"{word}Q7x9Lm2Pz4" for word in ("bearer", "cookie", "query", "form", "json", "frame")]

    def use(device, bearer, cookie, query, form, body, frame):
        headers = {"aUTHORIZATION": f"Bearer {bearer}", "COOKIE": f"sid={cookie}"}
        answers = [
            requests.get(f"{device.url}/status", headers=headers),
            requests.get(f"{device.url}/query", {"api_key": query}, headers=headers),
            requests.post(f"{device.url}/form", {"password": form}, headers=headers),
            requests.post(f"{device.url}/json", json={"auth": {"token": body}}, headers=headers),
        ]
        with connect(f"ws{device.url[4:]}/ws", additional_headers=headers) as socket:
            socket.send(json.dumps({"type": "auth", "access_token": frame}))
            return [answer.text for answer in answers], json.loads(socket.recv(10))

    reply = {"text": "{{ request.path }}", "headers": {"sEt-CoOkIe": "sid=issuedQ7x9Lm2Pz4"}}
    real = lan.add(
        {"websocket": {"rules": [{"reply": {"json": {"type": "ok"}}}]}, "http": [{"reply": reply}]}
    )
    with recording(real.url, tmp_path / "plug") as proxy:
        live = use(proxy, *secrets)
    assert live == (["/status", "/query", "/form", "/json"], {"type": "ok"})
    assert b"q7x9lm2pz4" not in (written(tmp_path / "plug") + proxy.log.encode()).lower()
    assert use(lan.add(tmp_path / "plug"), *"abcdef") == live


def test_a_websocket_keeps_its_order_and_close_code_under_a_new_id(lan, tmp_path):
    def talk(device, number):
        with connect(f"ws{device.url[4:]}/rpc") as socket:
            heard = [json.loads(socket.recv(10))]
            socket.send(json.dumps({"id": number, "method": "get"}))
            heard += [json.loads(socket.recv(10)), json.loads(socket.recv(10))]
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv(10)
        assert heard == [{"hello": 1}, {"id": number, "result": "on"}, {"event": "hot"}]
        assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4001, "bye")

    replies = [
        {"json": {"id": "{{ request.json.id }}", "result": "on"}},
        {"json": {"event": "hot"}, "close": 4001, "reason": "bye"},
    ]
    real = lan.add(
        {"websocket": {"on_connect": {"reply": {"json": {"hello": 1}}}, "rules": [{"reply": replies}]}}
    )
    with recording(real.url, tmp_path / "plug") as proxy:
        talk(proxy, 1)
    talk(lan.add(tmp_path / "plug"), 7)
