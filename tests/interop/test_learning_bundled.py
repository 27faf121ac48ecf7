"""A bundled device is recorded through its real client. The client's test then passes with other values."""

import asyncio
from contextlib import suppress

import aiohttp
import pytest
from aioshelly.common import ConnectionOptions
from aioshelly.rpc_device import RpcDevice, RpcUpdateType
from elgato import Elgato
from pywizlight import PilotBuilder, wizlight
from pywizlight.push_manager import PushManager

import fakelan
from support import needs
from support.cli import serving
from support.clients import hue_client, wled_client
from support.recorder import recording


async def wled(device, brightnesses, effect, color, minutes):
    pushes = asyncio.Queue()
    async with wled_client(device) as client:
        assert (await client.update()).state.brightness == 100
        await client.connect()
        listening = asyncio.create_task(client.listen(lambda wled: pushes.put_nowait(wled.state.brightness)))
        assert await pushes.get() == 100
        for brightness in brightnesses:
            await client.master(brightness=brightness, transition=3)
            assert await pushes.get() == brightness
        if hasattr(device, "state"):
            device.state["json"]["state"]["bri"] = 1
            assert await pushes.get() == 1
        await client.segment(0, effect=effect[0], color_secondary=color)
        await pushes.get()
        await client.nightlight(on=True, duration=minutes)
        await pushes.get()
        listening.cancel()
        with suppress(asyncio.CancelledError):
            await listening
        state = (await client.update()).state
    assert (state.segments[0].effect_id, state.segments[0].color.secondary) == (effect[1], color)
    assert (state.nightlight.on, state.nightlight.duration) == (True, minutes)


async def elgato(device, brightness, color, temperature, name, duration):
    async with Elgato(device.host, port=device.ports["http"]) as client:
        assert (await client.state()).brightness == 40
        await client.info()
        await client.settings()
        await client.light(on=True, brightness=brightness)
        state = await client.state()
        assert (state.on, state.brightness, state.temperature) == (True, brightness, 250)
        await client.light(hue=color[0], saturation=color[1])
        state = await client.state()
        assert (state.hue, state.saturation, state.temperature) == (*color, None)
        await client.light(temperature=temperature)
        state = await client.state()
        assert (state.temperature, state.hue) == (temperature, None)
        await client.display_name(name)
        assert (await client.info()).display_name == name
        await client.transition_durations(switch_on=duration)
        assert (await client.settings()).switch_on_duration == duration
        await client.identify()


async def shelly(device, switches, name):
    pushes = asyncio.Queue()

    def updated(client, kind):
        if kind is RpcUpdateType.STATUS:
            pushes.put_nowait(client.status["switch:0"]["output"])

    async with aiohttp.ClientSession() as session:
        options = ConnectionOptions(device.host, port=device.ports["http"])
        client, is_on = await RpcDevice.create(session, None, options), False
        await client.initialize()
        client.subscribe_updates(updated)
        for wanted in switches:
            call = ("Switch.Toggle", {"id": 0}) if wanted is None else ("Switch.Set", {"id": 0, "on": wanted})
            assert await client.call_rpc(*call) == {"was_on": is_on}
            if wanted is not is_on:
                is_on = not is_on
                assert await pushes.get() is is_on
            assert (await client.call_rpc("Switch.GetStatus", {"id": 0}))["output"] is is_on
            assert pushes.empty()
        await client.call_rpc("Sys.SetConfig", {"config": {"device": {"name": name}}})
        await client.update_config()
        assert client.name == (await client.call_rpc("Shelly.GetDeviceInfo"))["name"] == name
        await client.shutdown()


async def wiz(device, color, brightness, scene, kelvin):
    client = wizlight(device.host, port=device.ports["udp"])
    try:
        await client.get_bulbtype()
        [pilot] = await client.updateState()
        assert pilot.get_colortemp() == 2700
        await client.turn_on(PilotBuilder(rgbw=color, brightness=brightness))
        [pilot] = await client.updateState()
        assert (pilot.get_rgbw(), pilot.get_colortemp(), pilot.get_brightness()) == (color, None, brightness)
        await client.turn_on(PilotBuilder(scene=scene))
        [pilot] = await client.updateState()
        assert (pilot.get_scene_id(), pilot.get_rgbw()) == (scene, None)
        await client.turn_on(PilotBuilder(colortemp=kelvin))
        [pilot] = await client.updateState()
        assert (pilot.get_colortemp(), pilot.get_scene_id()) == (kelvin, 0)
        pushes = asyncio.Queue()
        await client.turn_on(PilotBuilder(colortemp=kelvin + 100))  # the client drops a push with no news
        assert await client.start_push(pushes.put_nowait)
        assert (await pushes.get())[0].get_colortemp() == kelvin + 100
        await client.turn_off()
        assert (await pushes.get())[0].get_state() is False
        [pilot] = await client.updateState()
        assert pilot.get_state() is False
    finally:
        await client.async_close()
        await PushManager.get().stop_if_no_subs()


async def hue(device, number, brightness, color, mirek):
    async with hue_client(device, port="http") as (client, until):
        sofa, light = client.lights.items[0], client.lights.items[number]
        await client.lights.set_state(light.id, on=not (was_on := light.is_on), brightness=brightness)
        await until(lambda: light.brightness == brightness)
        assert light.is_on is not was_on
        await client.lights.set_state(sofa.id, color_xy=color)
        await until(lambda: (sofa.color.xy.x, sofa.color.xy.y) == color)
        assert not sofa.color_temperature.mirek_valid
        await client.lights.set_color_temperature(sofa.id, mirek)
        await until(lambda: sofa.color_temperature.mirek == mirek)
        assert sofa.color_temperature.mirek_valid
        if hasattr(device, "state"):
            [stored] = [each for each in device.state["resource"] if each["id"] == light.id]
            stored["dimming"]["brightness"] = 3
            await until(lambda: light.brightness == 3)


@pytest.mark.parametrize(
    ("use", "recorded", "new"),
    [
        (wled, ([7], ("Rainbow", 9), (1, 2, 3), 5), ([200, 31, 90], ("Blink", 1), (9, 8, 7), 45)),
        (elgato, (77, (120, 50), 200, "Studio", 9), (12, (300, 99), 333, "Desk", 450)),
        (shelly, ([True, None], "Pump"), ([None, True, False, False, True, None, None], "Fan")),
        (hue, (0, 12, (0.2, 0.3), 200), (1, 88, (0.5, 0.41), 444)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
async def test_the_client_passes_with_values_that_were_never_recorded(lan, tmp_path, use, recorded, new):
    real = lan.add(use.__name__)
    async with asyncio.timeout(25):
        with recording(real.url, tmp_path / "copy", "--insecure") as proxy:
            await use(proxy, *recorded)
        lan.remove(real)
        await use(lan.add(tmp_path / "copy"), *new)


async def test_wiz_passes_with_values_that_were_never_recorded(tmp_path):
    """It is recorded in a test, since the client and the proxy both need the port that a bulb pushes to."""
    needs.isolation()
    async with asyncio.timeout(25):
        with (
            serving("wiz", "--host", "127.0.0.2") as served,
            fakelan.Lan(record_mode="once", reach=True) as lan,
        ):
            real = fakelan.Record(served["devices"][0]["url"], options={"push_port": "38900"})
            await wiz(lan.add(tmp_path / "copy", record=real), (11, 22, 33, 44), 255, 4, 3000)
        with fakelan.Lan() as lan:
            await wiz(lan.add(tmp_path / "copy"), (90, 0, 7, 200), 51, 12, 5500)
