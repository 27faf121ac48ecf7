import asyncio
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp
import pytest

from fakelan import UsageError
from fakelan_harness import Plugin, PluginError, PluginFailure, PluginTestHost, Request, Response


class Sample(Plugin):
    def start(self):
        self.requests = []
        self.remove = self.route("post", "/event", self.event)
        self.route("POST", "/raises", lambda request: 1 / 0)

    async def event(self, request):
        self.requests.append(request)
        return Response(201, "grüß", {"X-Seen": request.headers.get("x-token", "")})


@pytest.fixture
async def host(start_host):
    return await start_host(Sample, listen=True)


async def test_a_request_reaches_its_route(host):
    answer = await host.http("/event", "Post", {"X-Token": "t"}, {"a": "1"}, '{"on": true}')
    assert (answer.status, answer.body, answer.headers["x-seen"]) == (201, "grüß", "t")
    assert host.plugin.requests == [Request("POST", "/event", {"X-Token": "t"}, {"a": "1"}, '{"on": true}')]
    assert host.plugin.requests[0].json() == {"on": True}


async def test_a_query_may_be_written_in_the_path(host):
    await host.http("/event?a=%C3%BC&b=", query={"c": "3"})
    assert host.plugin.requests[0].query == {"a": "ü", "b": "", "c": "3"}


async def test_defaults(host):
    host.plugin.route("POST", "/", lambda request: Response())
    answer = await host.http("/")
    assert (answer.status, answer.headers, answer.body) == (200, {}, "")


async def test_no_route_or_the_wrong_method_is_404(host):
    assert await host.http("/other") == await host.http("/event", "GET") == Response(404, "not found")
    host.plugin.remove()
    assert (await host.http("/event")).status == 404


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda request: 1 / 0, "division by zero"),
        (lambda request: None, "malformed answer: POST / gave None, not a Response"),
        (lambda request: Response(99), "malformed answer: status"),
        (lambda request: Response(600), "malformed answer: status"),
        (lambda request: Response(body=b""), "malformed answer: body is text"),
        (lambda request: Response(headers={"A": 1}), "malformed answer: headers"),
    ],
)
async def test_a_bad_handler_raises(host, handler, error):
    host.plugin.route("POST", "/", handler)
    with pytest.raises(PluginError, match=error):
        await host.http("/")


async def test_mistakes_are_named(host, start_host):
    with pytest.raises(UsageError, match="the route POST /event is already registered"):
        host.plugin.route("POST", "/event", print)
    with pytest.raises(UsageError, match="starts with /"):
        host.plugin.route("POST", "event", print)
    with pytest.raises(UsageError, match="body is text, not bytes"):
        host.http("/event", body=b"")
    with pytest.raises(UsageError, match="start it with listen=True"):
        (await start_host(Sample)).url  # noqa: B018


async def test_a_real_request_reaches_the_route(host):
    assert host.plugin.webhook_url == host.url
    async with aiohttp.ClientSession(host.url) as client:
        async with client.post("/event?a=1", data="ü", headers={"X-Token": "t"}, expect100=True) as answer:
            assert (answer.status, await answer.read()) == (201, "grüß".encode())
            assert answer.headers["X-Seen"] == "t"
        async with client.post("/event", data=b"\xff") as answer:
            assert (answer.status, await answer.text()) == (400, "a webhook's body must be text")
        async with client.get("/event") as answer:
            assert answer.status == 404
    assert [(request.query, request.body) for request in host.plugin.requests] == [({"a": "1"}, "ü")]


async def test_a_handler_that_fails_a_real_request_gives_502_and_fails_the_test(host):
    async with aiohttp.request("POST", f"{host.url}/raises") as answer:
        assert answer.status == 502
    with pytest.raises(PluginFailure, match="the webhook POST /raises failed: division by zero"):
        await host.stop()


async def test_stopping_closes_the_port_and_its_connections(host):
    address = "127.0.0.1", urlsplit(host.url).port
    reader, writer = await asyncio.open_connection(*address)
    await host.stop()
    assert await reader.read() == b""
    writer.close()
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection(*address)


@pytest.mark.parametrize("turns", range(6))
@pytest.mark.parametrize("sent", [b"", b"POST /event HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nhalf"])
async def test_a_connection_that_is_arriving_ends_with_the_host(sent, turns):
    before = asyncio.all_tasks()
    host = await PluginTestHost.start(Sample, listen=True)
    with socket.create_connection(("127.0.0.1", urlsplit(host.url).port), timeout=5) as client:
        client.sendall(sent)
        for _ in range(turns):
            await asyncio.sleep(0)
        await host.stop()
        with suppress(ConnectionResetError):
            assert client.recv(1) == b""
    assert asyncio.all_tasks() == before
