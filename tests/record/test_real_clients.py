"""Unmodified clients get the same from a bundled device, through the proxy, as from its recording."""

import asyncio
import copy
from contextlib import suppress

import aiohttp
import pytest
from aioshelly.common import ConnectionOptions
from aioshelly.rpc_device import RpcDevice, RpcUpdateType
from elgato import Elgato
from pyfronius import Fronius
from pywizlight import PilotBuilder, wizlight

from support import needs
from support.clients import wled_client
from support.recorder import recording


async def use_wled(device):
    pushes = asyncio.Queue()
    async with wled_client(device) as client:
        seen = [(await client.update()).state.brightness]
        await client.connect()
        listening = asyncio.create_task(client.listen(lambda wled: pushes.put_nowait(wled.state.brightness)))
        seen.append(await pushes.get())
        for brightness in (7, 200):
            await client.update()  # a round trip, in which a push that came too early would arrive
            assert pushes.empty()
            await client.master(brightness=brightness)
            seen.append(await pushes.get())
        listening.cancel()
        with suppress(asyncio.CancelledError):
            await listening
        await client.segment(0, effect="Rainbow")
        state = (await client.update()).state
    assert [*seen, state.brightness, state.segments[0].effect_id] == [100, 100, 7, 200, 200, 9]
    return state


async def use_shelly(device):
    pushes, seen = asyncio.Queue(), []

    def updated(client, kind):
        if kind is RpcUpdateType.STATUS:
            pushes.put_nowait(client.status["switch:0"]["output"])

    async with aiohttp.ClientSession() as session:
        client = await RpcDevice.create(
            session, None, ConnectionOptions(device.host, port=device.ports["http"])
        )
        await client.initialize()
        client.subscribe_updates(updated)
        for on in (True, False, True):
            seen.append((await client.call_rpc("Switch.GetStatus", {"id": 0}))["output"])
            assert pushes.empty()
            assert await client.call_rpc("Switch.Set", {"id": 0, "on": on}) == {"was_on": not on}
            assert await pushes.get() is on
        result = client.name, client.model, copy.deepcopy(client.status["switch:0"])
        await client.shutdown()
    assert seen == [False, True, False]
    return result


async def use_elgato(device):
    async with Elgato(device.host, port=device.ports["http"]) as client:
        name, before = (await client.info()).product_name, await client.state()
        await client.light(on=True, brightness=77)
        after = await client.state()
        await client.identify()
        assert (before.brightness, after.brightness) == (40, 77)
        return name, before, after, await client.settings()


async def use_wiz(device):
    needs.isolation()
    client = wizlight(device.host, port=device.ports["udp"])
    try:
        kind, [before] = await client.get_bulbtype(), await client.updateState()
        await client.turn_on(PilotBuilder(colortemp=3000, brightness=255))
        [after] = await client.updateState()
        assert after.get_mac() == await client.getMac()
        assert (after.get_colortemp(), after.get_brightness()) == (3000, 255)
        return kind, before.get_brightness(), await client.get_power()
    finally:
        await client.async_close()


async def use_fronius(device):
    async with aiohttp.ClientSession() as session:
        client = Fronius(session, device.url)
        answers = await client.fetch()
        assert [client.error_code(answer) for answer in answers] == [0] * 12
        return [sorted(answer) for answer in answers], (await client.current_power_flow())["power_grid"]


@pytest.mark.parametrize("use", [use_wled, use_shelly, use_elgato, use_wiz, use_fronius])
async def test_the_client_gets_the_same_live_and_on_replay(lan, tmp_path, use):
    real = lan.add(use.__name__.removeprefix("use_"))
    async with asyncio.timeout(60):
        with recording(real.url, tmp_path / "copy") as proxy:
            live = await use(proxy)
        lan.remove(real)
        assert await use(lan.add(tmp_path / "copy")) == live
