"""Real clients, connected to a device, for the tests that several folders have of them."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from aiohue import HueBridgeV2
from wled import WLED


@asynccontextmanager
async def wled_client(device):
    """The client always dials port 80, so its session turns each request to the device's port."""

    async def redirect(request, send):
        request.url = request.url.with_port(device.ports["http"])
        return await send(request)

    async with (
        aiohttp.ClientSession(middlewares=[redirect]) as session,
        WLED(device.host, session=session) as client,
    ):
        yield client


@asynccontextmanager
async def hue_client(device, key="fakelan", port="https"):
    """The client, and a function that waits until its events have made a condition true."""
    client, news = HueBridgeV2(f"{device.host}:{device.ports[port]}", key), asyncio.Event()

    async def until(condition):
        while not condition():
            news.clear()
            await news.wait()

    client.events.subscribe(lambda *_: news.set())
    client.subscribe(lambda *_: news.set())
    try:
        async with asyncio.timeout(300):
            await client.initialize()
        await until(lambda: client.events.connected)
        yield client, lambda condition: asyncio.wait_for(until(condition), 20)
    finally:
        await client.close()
