import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohue import HueBridgeV2, create_app_key
from aiohue.discovery import discover_bridge
from aiohue.errors import AiohueException, LinkButtonNotPressed, Unauthorized
from aiohue.v2.models.feature import EffectStatus


@asynccontextmanager
async def connected(device, key="fakelan"):
    """The client, and a function that waits until its events have made a condition true."""
    client, news = HueBridgeV2(f"{device.host}:{device.ports['https']}", key), asyncio.Event()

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


@pytest.mark.parametrize(
    ("dump", "bridge_id", "lights"), [(None, "02fa00fffe000005", 2), ("hue", "aabbccddeeffggh", 8)]
)
async def test_client_reads_commands_and_listens(serve, caplog, dump, bridge_id, lights):
    async with connected(serve("hue", dump)) as (client, until):
        assert (client.bridge_id, len(client.lights.items)) == (bridge_id, lights)
        light = next(each for each in client.lights if each.supports_color and each.effects)
        await client.lights.set_state(
            light.id, on=False, brightness=12, color_xy=(0.2, 0.3), transition_time=400
        )
        await until(lambda: light.brightness == 12)
        assert (light.is_on, light.color.xy.y, light.color_temperature.mirek_valid) == (False, 0.3, False)
        await client.lights.set_color_temperature(light.id, 200)
        await until(lambda: light.color_temperature.mirek == 200)
        assert light.color_temperature.mirek_valid
        await client.lights.set_state(light.id, effect=EffectStatus.CANDLE)
        await until(lambda: light.effects.status is EffectStatus.CANDLE)
        await client.lights.set_flash(light.id)
        await client.lights.set_flash(light.id, short=True)

        for group in client.groups.grouped_light:
            await client.groups.grouped_light.set_state(group.id, on=True, brightness=33)
        await until(lambda: all(group.dimming.brightness == 33 for group in client.groups.grouped_light))
        for scene in client.scenes:
            await client.scenes.recall(scene.id)
        await until(lambda: all(scene.status.active.value == "static" for scene in client.scenes.scene))
        await until(lambda: all(scene.state.value == "active" for scene in client.scenes.smart_scene))

        motion = client.sensors.motion.items[0]
        await client.sensors.motion.set_enabled(motion.id, False)
        await until(lambda: not motion.enabled)
        await client.request("delete", f"clip/v2/resource/motion/{motion.id}")
        await until(lambda: motion.id not in client.sensors.motion)
        with pytest.raises(AiohueException, match="Not Found"):
            await client.lights.turn_on("nobody")
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_groups_and_scenes_reach_their_lights(lan):
    async with connected(lan.add("hue")) as (client, until):
        sofa, ceiling = client.lights
        [group], [scene] = client.groups.grouped_light, client.scenes
        await client.groups.grouped_light.set_state(group.id, on=True, color_xy=(0.1, 0.2))
        await until(lambda: ceiling.is_on and sofa.color.xy.x == 0.1)
        assert not ceiling.supports_color
        assert ceiling.color_temperature.mirek == 366
        await client.scenes.recall(scene.id)
        await until(lambda: (sofa.brightness, ceiling.brightness) == (30, 10))


async def test_a_change_by_the_test_is_an_event(lan):
    bridge = lan.add("hue")
    async with connected(bridge) as (client, until):
        assert client.sensors.temperature.items[0].temperature.value == 21
        assert client.sensors.button.items
        motion = next(each for each in bridge.state["resources"] if each["type"] == "motion")
        motion["motion"]["motion_report"]["motion"] = True
        await until(lambda: client.sensors.motion[motion["id"]].motion.value)


async def test_the_clients_keepalive_is_answered(lan, clock):
    async with connected(lan.add("hue")) as (client, _):
        await clock.advance(150)
        [geofence] = client.sensors.geofence_client
        assert len(geofence.name) > len("aiohue_")
        assert client.events.connected


async def test_discovery_pairing_and_a_wrong_key(lan):
    bridge = lan.add("hue", state={"link_button": False})
    found = await discover_bridge(bridge.address)
    assert (found.id, found.supports_v2) == ("02fa00000005", True)
    with pytest.raises(LinkButtonNotPressed):
        await create_app_key(bridge.address, "test")
    bridge.state["link_button"] = True
    assert await create_app_key(bridge.address, "test") == "fakelan"
    with pytest.raises(Unauthorized):
        async with connected(bridge, "wrong"):
            pass
