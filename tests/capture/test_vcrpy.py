"""Cassettes that vcrpy writes in the test, with each client that it supports."""

import asyncio
import io

import aiohttp
import httpx
import pytest
import requests
import vcr

from support.captures import imported, run
from support.origin import CALLS, answers, origin

# vcrpy's JSON serializer takes only bodies that are UTF-8.
BINARY = ("/gzip", "/br", "/latin", "/bom", "/picture", "/echo/bytes")


@pytest.fixture(scope="module")
def url():
    with origin() as address:
        yield address


def with_requests(url, calls):
    return answers(url, calls)


def with_httpx(url, calls):
    with httpx.Client(follow_redirects=True, trust_env=False) as client:
        replies = [client.request(m, url + target, headers=h, content=body) for m, target, h, body in calls]
        return [(reply.status_code, reply.content) for reply in replies]


def with_aiohttp(url, calls):
    return by_aiohttp(
        url, [(m, target, {"headers": h, "data": body or None}) for m, target, h, body in calls]
    )


def by_aiohttp(url, calls):
    async def call_all():
        found = []
        async with aiohttp.ClientSession() as session:
            for method, target, options in calls:
                async with session.request(method, url + target, **options) as reply:
                    found.append((reply.status, await reply.read()))
        return found

    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(call_all())
    finally:
        loop.close()


@pytest.mark.parametrize("serializer", ["yaml", "json"])
@pytest.mark.parametrize("client", [with_requests, with_httpx, with_aiohttp])
def test_a_client_gets_what_it_got_from_the_real_server(lan, tmp_path, capsys, url, client, serializer):
    calls = [call for call in CALLS if serializer == "yaml" or call[1] not in BINARY]
    expected = client(url, calls)
    with vcr.use_cassette(str(path := tmp_path / f"calls.{serializer}"), serializer=serializer):
        client(url, calls)
    assert client(lan.add(path).url, calls) == expected
    assert capsys.readouterr().err == ""
    assert client(lan.add(imported(path, "--keep-unreadable")).url, calls) == expected


@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_aiohttp_arguments_are_matched_as_aiohttp_sends_them(lan, tmp_path, url, serializer):
    arguments = [
        {"json": {"on": True, "level": 5, "name": "5", "off": "off", "scale": 1e-05, "zone": None}},
        {"json": {"day": "2024-01-02", "lights": [{"id": 1}], "state": {}}},
        {"json": {"string": "a"}},
        {"json": [1, 2]},
        {"json": {}},
        {"data": {"room": "Küche 1", "level": 5, "on": True, "id": [1, 2]}},
        {"data": [("id", "1"), ("id", "3")]},
        {"data": "plain text"},
        {"params": {"room": "a b"}},
    ]
    calls = [("POST", f"/echo/{number}", options) for number, options in enumerate(arguments)]
    with vcr.use_cassette(str(path := tmp_path / f"calls.{serializer}"), serializer=serializer):
        expected = by_aiohttp(url, calls)
    device = lan.add(path)
    assert by_aiohttp(device.url, calls) == expected
    lan.expect_unmatched()
    assert by_aiohttp(device.url, [("POST", "/echo/2", {"json": {"string": "b"}})])[0][0] == 404


def test_a_form_with_a_file_takes_any_body_and_is_listed(lan, tmp_path, url):
    calls = [("POST", "/echo/upload", {"data": {"firmware": io.BytesIO(b"\0\xff")}})]
    with vcr.use_cassette(str(path := tmp_path / "calls.yaml")):
        [(_, expected)] = by_aiohttp(url, calls)
    assert (
        "kept entry 0: the request's body was not saved" in run("import", path, "-o", tmp_path / "out").output
    )
    assert (
        requests.post(f"{lan.add(tmp_path / 'out').url}/echo/upload", files={"a": b"b"}).content == expected
    )


def test_a_body_from_a_file_is_matched(lan, tmp_path, url):
    with vcr.use_cassette(str(path := tmp_path / "calls.yaml")):
        expected = requests.post(f"{url}/echo/file", io.BytesIO(b"a file")).content
    lan.expect_unmatched()
    target = f"{lan.add(path).url}/echo/file"
    assert (requests.post(target, b"a file").content, requests.post(target, b"b").status_code) == (
        expected,
        404,
    )
