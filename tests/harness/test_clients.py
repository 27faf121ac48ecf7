"""Real client libraries: closed, they leave nothing behind; left open, they are reported."""

import asyncio

import aiohttp
import httpx
import pytest
import websockets

import fakelan
from fakelan_harness import Plugin, PluginFailure, PluginTestHost, TestClock

DEVICE = {"http": [{"when": "GET /", "reply": {"text": "ok"}}], "websocket": {"path": "/ws"}}
TIMEOUT = 30  # a first start imports its client library and makes certificates


async def with_aiohttp(device, tls):
    session = aiohttp.ClientSession()
    async with session.get(device.url, ssl=tls or True) as reply:
        await reply.read()
    return session.close


async def with_httpx(device, tls):
    client = httpx.AsyncClient(verify=tls or False)
    await client.get(device.url)
    return client.aclose


async def with_websockets(device, tls):
    return (await websockets.connect(f"ws{device.url[4:]}/ws", ssl=tls, proxy=None)).close


async def with_streams(device, tls):
    _, writer = await asyncio.open_connection(device.host, device.port, ssl=tls)
    return writer.close  # and no wait_closed


@pytest.fixture(params=[with_aiohttp, with_httpx, with_websockets, with_streams])
def client(request):
    return request.param


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("virtual", [False, True])
async def test_a_closed_client_is_no_leak(client, tls, virtual):
    class Sample(Plugin):
        async def start(self):
            self.on_dispose(await client(device, device.tls.context if tls else None))

    with fakelan.Lan(clock=TestClock() if virtual else None) as lan:
        device = lan.add(DEVICE, tls=tls)
        async with PluginTestHost.start(Sample, timeout=TIMEOUT) as host:
            pass
    assert host.sent[-1] == {"type": "stopped"}
    assert host.logs == []


async def test_an_open_client_is_reported(client, lan):
    class Sample(Plugin):
        async def start(self):
            self.close = await client(device, None)

    device = lan.add(DEVICE)
    host = await PluginTestHost.start(Sample, timeout=TIMEOUT)
    with pytest.raises(PluginFailure, match=f"left behind a connection to {device.address}"):
        await host.stop()
    if closing := host.plugin.close():
        await closing
