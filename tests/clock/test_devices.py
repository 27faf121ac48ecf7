"""Unmodified clients and a LAN's devices on one clock."""

import asyncio

import httpx
import pytest
import requests
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from support.slow_device import POLLS_A_DAY, answers_of, expected, poll, slow_plug

START = 1767225600
PLUG = {"http": [{"when": "GET /status", "reply": {"json": {"at": "{{ now }}"}}}]}


async def test_every_poll_of_a_day_has_its_exact_outcome_and_duration(lan, clock):
    plug = slow_plug(lan)
    poller = asyncio.create_task(poll(plug.url))
    await clock.advance(24 * 3600)
    answers = answers_of(plug)
    assert (len(answers), set(answers)) == (POLLS_A_DAY, {"prompt", "late", "hang"})
    assert poller.result() == expected(answers)


async def test_httpx_times_out_on_the_clock(lan, clock):
    plug = lan.add(PLUG)
    plug.fault("hang", times=1)
    async with httpx.AsyncClient(timeout=30, trust_env=False) as client:
        with pytest.raises(httpx.ReadTimeout):
            await clock.run(client.get(f"{plug.url}/status"))
        assert clock.elapsed == 30
        plug.fault("delay", seconds=29.999)
        response = await clock.run(client.get(f"{plug.url}/status"))
    assert (response.json(), clock.elapsed) == ({"at": START + 30}, 59.999)


async def test_a_devices_timer_pushes_to_a_websocket_on_time(lan, clock):
    lamp = lan.add({"websocket": {}, "timers": {"every": 45, "push": {"text": "tick"}}})
    async with connect(f"ws://{lamp.address}", proxy=None) as socket:
        for due in 45, 90, 135:
            assert (await clock.run(socket.recv()), clock.elapsed) == ("tick", due)


async def test_websockets_keepalive_times_out_on_the_clock(lan, clock):
    lamp = lan.add({"websocket": {}})
    async with connect(f"ws://{lamp.address}", ping_interval=20, ping_timeout=15, proxy=None) as socket:
        await clock.advance(3600)
        lamp.fault("no_pong")
        with pytest.raises(ConnectionClosedError, match="keepalive ping timeout"):
            await clock.run(socket.recv())
    assert clock.elapsed == 3635


def test_a_sync_test_moves_the_devices_time(lan, clock):
    plug = lan.add(PLUG)
    clock.advance(3600)
    clock.jump(-600)
    assert requests.get(f"{plug.url}/status", timeout=10).json() == {"at": START + 3000}
