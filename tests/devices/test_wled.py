import asyncio
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
import requests
from wled import WLED


@asynccontextmanager
async def connected(device):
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
async def listening(client):
    """A queue of the brightness in each push."""
    pushes = asyncio.Queue()
    await client.connect()
    task = asyncio.create_task(client.listen(lambda device: pushes.put_nowait(device.state.brightness)))
    try:
        async with asyncio.timeout(20):
            yield pushes
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.mark.parametrize(
    ("dump", "mac", "version", "brightness", "preset", "preset_brightness"),
    [
        (None, "02fa00000001", "0.15.0", 100, "Reading", 220),
        ("wled", "020000aabbcc", "0.15.3", 128, "My Preset", 128),
        ("wled-16", "020000aabbcc", "16.0.0", 128, "Reading", 220),
    ],
)
async def test_client_reads_commands_and_listens(
    serve, dump, mac, version, brightness, preset, preset_brightness
):
    async with connected(serve("wled", dump)) as client:
        device = await client.update()
        assert (device.info.mac_address, device.info.version) == (mac, version)
        async with listening(client) as pushes:
            assert await pushes.get() == brightness
            await client.master(brightness=7, transition=3)
            assert await pushes.get() == 7

        await client.segment(0, effect="Rainbow", palette="Lava", color_secondary=(1, 2, 3))
        await client.nightlight(on=True, duration=5)
        await client.sync(send=True, receive=False)
        await client.audio_reactive(on=True)
        state = (await client.update()).state
        assert state.audio_reactive.on
        segment = state.segments[0]
        assert (segment.effect_id, segment.palette_id, segment.brightness) == (9, 8, 255)
        assert (segment.color.secondary, segment.color.tertiary) == ((1, 2, 3), (0, 0, 0))
        assert (state.nightlight.on, state.nightlight.remaining) == (True, 300)
        assert (state.sync.send, state.sync.receive) == (True, False)

        await client.preset(preset)
        assert (device.state.preset_id, device.state.brightness) == (1, preset_brightness)
        await client.playlist(playlist := next(iter(device.playlists)))
        await client.next_playlist_entry()
        assert (device.state.playlist_id, device.state.preset_id) == (playlist, 1)
        await client.reset()
        assert (await client.update()).info.uptime.total_seconds() < 30


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ([{"on": "t"}], {"on": False}),
        ([{"on": "t"}, {"on": "t"}], {"on": True}),
        ([{"bri": 0}], {"on": False, "bri": 100}),
        ([{"on": False}, {"bri": 9}], {"on": True, "bri": 9}),
        ([{"ps": 2}, {"bri": 9}], {"ps": -1, "bri": 9}),
        ([{"ps": 99}], {"ps": -1, "bri": 100}),
        ([{"ps": 3}, {"ps": 2}], {"ps": 2, "pl": -1}),
    ],
)
def test_commands_follow_the_firmware(lan, commands, expected):
    wled = lan.add("wled")
    for command in commands:
        assert requests.post(f"{wled.url}/json", json=command).json() == {"success": True}
    state = requests.get(f"{wled.url}/json/state").json()
    assert {key: state[key] for key in expected} == expected


def test_segments_are_changed_added_and_deleted_by_id(lan):
    segments = [{"id": 1, "fx": 5}, {"id": 0, "stop": 0}, {"id": 2, "start": 0, "stop": 9}]
    state = requests.post(f"{lan.add('wled').url}/json/state", json={"seg": segments, "v": True}).json()
    assert [(each["id"], each["stop"], each.get("fx")) for each in state["seg"]] == [(1, 60, 5), (2, 9, None)]
    assert "v" not in state
    assert [each["len"] for each in state["seg"]] == [20, 9]


def test_a_saved_preset_brings_a_toggled_segment_back(lan):
    wled = lan.add("wled")

    def send(**command):
        requests.post(f"{wled.url}/json/state", json=command).raise_for_status()
        return [segment["on"] for segment in wled.state["json"]["state"]["seg"]]

    send(psave=7, n="Saved")
    assert send(seg=[{"id": 1, "on": "t"}]) == [True, False]
    assert send(ps=7) == [True, True]
    send(pdel=7)
    assert "7" not in wled.state["presets"]


def test_a_relative_step_is_unmatched_rather_than_stored(lan):
    wled = lan.add("wled")
    lan.expect_unmatched()
    requests.post(f"{wled.url}/json/state", json={"bri": "~10"})
    assert (len(wled.journal.unmatched), wled.state["json"]["state"]["bri"]) == (1, 100)


def test_a_body_that_is_not_json_gets_the_firmwares_error(lan):
    response = requests.post(f"{lan.add('wled').url}/json/state", data="{")
    assert (response.status_code, response.json()) == (400, {"error": 9})


async def test_websocket_takes_commands_and_closes_on_restart(lan, session):
    wled = lan.add("wled")
    async with session.ws_connect(f"{wled.url}/ws") as socket:
        assert (await socket.receive_json())["state"]["bri"] == 100
        await socket.send_json({"bri": 5})
        assert (await socket.receive_json())["state"]["bri"] == 5
        await socket.send_json({"bri": 5})
        assert await socket.receive_json() == {"success": True}
        await socket.send_json({"v": True})
        assert (await socket.receive_json()).keys() == {"state", "info"}
        await socket.send_str("p")
        assert await socket.receive_str() == "pong"
        (await session.get(f"{wled.url}/reset")).release()
        assert (await socket.receive()).data == 1012


async def test_uptime_follows_the_clock(lan, clock, session):
    wled = lan.add("wled")
    await clock.advance(3600)
    async with session.get(f"{wled.url}/json/info") as response:
        assert (await response.json())["uptime"] == 600 + 3600


async def test_client_sees_a_preset_that_the_test_adds(lan):
    wled = lan.add("wled")
    async with connected(wled) as client:
        await client.update()
        wled.state["presets"]["4"] = {"n": "Dim", "bri": 1}
        assert (await client.update()).presets[4].name == "Dim"
