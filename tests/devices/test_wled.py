import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
import requests

from support.clients import wled_client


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
    async with wled_client(serve("wled", dump)) as client:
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
        assert (device.state.playlist_id, device.state.preset_id) == (playlist, 1)
        await client.next_playlist_entry()
        assert (await client.update()).state.preset_id == (1 if dump == "wled" else 2)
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
        ([{"ps": 3}, {"np": True}], {"ps": 2, "pl": 3}),
        ([{"ps": 3}, {"np": True}, {"np": True}], {"ps": 1, "pl": 3}),
        ([{"playlist": {"ps": [1], "repeat": 1, "end": 2}}, {"np": True}], {"ps": 2, "pl": -1}),
        ([{"ps": 3}, {"seg": {"fx": 4}}], {"ps": -1, "pl": -1}),
        ([{"ps": 3}, {"seg": {"sx": 4}}], {"ps": -1, "pl": 3}),
        ([{"ps": 2}, {"ps": "1~2~"}], {"ps": 1}),
        ([{"psave": 7, "bri": 9}], {"bri": 9}),
        ([{"bri": "~10"}, {"bri": "~-"}], {"bri": 109}),
        ([{"bri": "~200"}], {"bri": 255}),
        ([{"bri": 256}], {"on": False, "bri": 100}),
        ([{"on": 0, "bri": 12.5}], {"on": True, "bri": 100}),
        ([{"on": False}, {"on": "t", "bri": 9}], {"on": True, "bri": 9}),
        ([{"brightness": 9}], {"brightness": None, "bri": 100}),
    ],
)
def test_commands_follow_the_firmware(lan, commands, expected):
    wled = lan.add("wled")
    for command in commands:
        assert requests.post(f"{wled.url}/json", json=command).json() == {"success": True}
    state = requests.get(f"{wled.url}/json/state").json()
    assert {key: state.get(key) for key in expected} == expected


def test_segments_are_changed_added_and_deleted_by_id(lan):
    segments = [{"id": 1, "fx": 5}, {"id": 0, "stop": 0}, {"id": 2, "start": 0, "stop": 9}]
    state = requests.post(f"{lan.add('wled').url}/json/state", json={"seg": segments, "v": True}).json()
    assert [(each["id"], each["stop"], each["fx"]) for each in state["seg"]] == [(1, 60, 5), (2, 9, 0)]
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


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"bri": 0}], {"on": False, "bri": 255}),
        ([{"on": False}, {"bri": 9}], {"on": True, "bri": 9}),
        ([{"len": 5}], {"stop": 45, "len": 5}),
        ([{"stop": 999}], {"stop": 60}),
        ([{"frz": "t"}], {"frz": True}),
        ([{"speed": 3, "sx": [3], "rev": 1}], {"speed": None, "sx": 64, "rev": False}),
        ([{"fx": 250, "pal": 100, "c3": 99}], {"fx": 0, "pal": 0, "c3": 31}),
        ([{"col": ["FF8000", {"g": 7}, 6600]}], {"col": [[255, 128, 0], [0, 7, 0], [255, 255, 253]]}),
        ([{"col": [[], [1, 2, 3, 4]]}], {"col": [[0, 120, 255], [1, 2, 3], [0, 0, 0]]}),
        ([{"cct": 2700}], {"cct": 25}),
        ([{"n": "Left"}, {"bri": 3}], {"n": "Left"}),
        ([{"n": "Left"}, {"start": 41}], {"n": None}),
    ],
)
def test_a_segment_follows_the_firmware(lan, changes, expected):
    url = f"{lan.add('wled').url}/json/state"
    for change in changes:
        segment = requests.post(url, json={"seg": [{"id": 1, **change}], "v": True}).json()["seg"][1]
    assert {key: segment.get(key) for key in expected} == expected


def test_no_value_breaks_a_command(lan):
    wled = lan.add("wled")
    state = wled.state["json"]["state"].copy()
    with requests.Session() as client:
        for value in (None, True, -1, 1.5, 10**12, "", "x", "9~1r", [], [[]], [None], {}, {"ps": 1}):
            top = dict.fromkeys([*state, "psave", "pdel", "np", "playlist", "n", "o"], value)
            nested = {name: dict.fromkeys(state[name], value) for name in ("nl", "udpn")}
            segment = dict.fromkeys(state["seg"][0].keys() - {"id", "start", "stop", "len"}, value)
            for command in (top, nested, {"seg": segment}, {"seg": {"id": value, "stop": value}}):
                assert client.post(f"{wled.url}/json", json=command).json() == {"success": True}
    assert wled.state["json"]["state"].keys() == state.keys()


def test_a_preset_has_the_brightness_only_if_that_is_asked_for(lan):
    wled = lan.add("wled")
    requests.post(f"{wled.url}/json", json={"psave": 7, "bri": 9})
    requests.post(f"{wled.url}/json", json={"psave": 8, "ib": True})
    assert [wled.state["presets"][number].get("bri") for number in "78"] == [None, 9]


def test_the_configuration_is_read_and_changed(lan):
    wled = lan.add("wled")
    requests.post(f"{wled.url}/json/cfg", json={"id": {"name": "Porch"}, "other": 1})
    config = requests.get(f"{wled.url}/json/cfg").json()
    assert (config["id"]["name"], config["hw"]["led"]["total"], "other" in config) == ("Porch", 60, False)
    assert requests.get(f"{wled.url}/json/info").json()["name"] == "Porch"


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
    async with wled_client(wled) as client:
        await client.update()
        wled.state["presets"]["4"] = {"n": "Dim", "bri": 1}
        assert (await client.update()).presets[4].name == "Dim"
