import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import urlsplit

import pytest
import requests


def events(response):
    name = None
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def flood(served, count, last):
    """Sends requests in one go, and waits until the last, which is unmatched, has been answered."""
    address = urlsplit(served.url)
    with socket.create_connection((address.hostname, address.port), 20) as sock, ThreadPoolExecutor() as pool:
        ending = b"GET %b HTTP/1.1\r\nConnection: close\r\n\r\n" % last
        pool.submit(sock.sendall, b"GET /status HTTP/1.1\r\n\r\n" * count + ending)
        while sock.recv(1 << 20):
            pass


def test_entries_have_readable_bodies(served, api):
    requests.post(f"{served.url}/echo?a=1", json={"on": True}, headers={"X-Key": "k"})
    requests.post(f"{served.url}/echo", data=b"\xff\x00")
    first, second = api.get("/devices/plug/journal").json()["entries"]
    request = first["request"]
    assert (request["method"], request["path"], request["query"]) == ("POST", "/echo", {"a": "1"})
    assert (request["json"], request["headers"]["x-key"]) == ({"on": True}, "k")
    assert (first["replies"][0]["status"], first["replies"][0]["text"]) == (200, '{"on": true}')
    assert first["rule"].endswith("plug/device.yaml:8")
    assert second["request"]["bytes"] == "ff00"


def test_a_body_is_cut_between_characters(served, api):
    requests.post(f"{served.url}/echo", data="ééé".encode())
    request = api.get("/journal?body=3").json()["entries"][0]["request"]
    assert (request["text"], request["size"], request["cut"]) == ("é", 6, True)


def test_a_journal_is_searched(served, api):
    for path in ("/status?n=1", "/nothing", "/status?n=2"):
        requests.get(served.url + path)

    def targets(**query):
        return [
            e["request"]["target"] for e in api.get("/devices/plug/journal", params=query).json()["entries"]
        ]

    assert targets(request="GET /status") == ["/status?n=1", "/status?n=2"]
    assert targets(unmatched=True) == ["/nothing"]
    assert targets(limit=1) == ["/status?n=2"]
    assert targets(protocol="udp") == targets(limit=0) == []
    api.delete("/devices/plug/journal")
    assert targets() == []


def test_a_journal_says_what_it_dropped(served, api):
    flood(served, 10_009, b"/last")
    assert api.get("/devices/plug/journal?limit=1").json()["dropped"] == 10


def test_a_wait_ends_when_the_message_comes(served, api):
    wait = {"when": {"request": "POST /echo", "json": {"n": 2}}, "timeout": 20}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.post, "/devices/plug/journal/wait", json=wait)
        requests.post(f"{served.url}/echo", json={"n": 1})
        assert api.get("/health").json() == {"status": "ok"}
        requests.post(f"{served.url}/echo", json={"n": 2})
        assert waiting.result().json()["request"]["json"] == {"n": 2}


def test_a_wait_that_times_out_shows_the_traffic(served, api):
    requests.get(f"{served.url}/status")
    reply = api.post("/devices/plug/journal/wait", json={"when": "GET /status", "count": 2, "timeout": 0.01})
    assert reply.status_code == 408
    assert "waited 0.01 s for 2 of GET /status, and saw 1\nrecent traffic:" in reply.json()["error"]


def test_problems_are_listed_unless_expected(served, api):
    def titles():
        return [entry["problem"]["title"] for entry in api.get("/problems").json()["entries"]]

    requests.get(f"{served.url}/statu")
    requests.get(f"{served.url}/probe")
    problem = api.get("/problems").json()["entries"][0]["problem"]
    assert problem["differences"] == [{"field": "path", "expected": "/status", "got": "/statu"}]
    assert titles() == ["no rule for GET /statu", "no rule for GET /probe"]
    api.post("/expect-unmatched", json={"when": "GET /probe"})
    assert titles() == ["no rule for GET /statu"]
    api.delete("/expect-unmatched")
    requests.get(f"{served.url}/probe?again")
    assert titles() == ["no rule for GET /statu", "no rule for GET /probe?again"]


def test_the_stream_has_every_device_in_order(served, api):
    other = api.post("/devices", json={"source": "plug", "name": "other"}).json()["url"]
    requests.get(f"{served.url}/status?old")
    requests.get(f"{served.url}/status?recent")
    with (
        api.stream("GET", "/journal/stream?recent=1") as whole,
        api.stream("GET", "/journal/stream?device=other") as one,
    ):
        requests.get(f"{served.url}/status?new")
        requests.get(f"{other}/status?other")
        targets = [entry["request"]["target"] for _, entry in islice(events(whole), 3)]
        assert targets == ["/status?recent", "/status?new", "/status?other"]
        assert next(events(one))[1]["device"] == "other"


def test_a_limited_stream_counts_what_it_skips_and_keeps_problems(served, api):
    with api.stream("GET", "/journal/stream?rate=10") as stream:
        flood(served, 3000, b"/last")
        entries, skipped = [], 0
        for name, data in events(stream):
            if name == "entry":
                entries.append(data)
            else:
                skipped += data["count"]
            if len(entries) + skipped == 3001:
                break
    assert skipped > 2000
    assert entries[-1]["problem"]["title"] == "no rule for GET /last"


@pytest.mark.slow
def test_a_reader_that_stalls_holds_up_no_device(served, api):
    with api.stream("GET", "/journal/stream") as stream:
        flood(served, 60_000, b"/last")
        assert next(data for name, data in events(stream) if name == "skipped")["count"] > 0
