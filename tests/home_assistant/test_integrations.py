"""Home Assistant's own integrations, with nothing mocked beyond what its test plugin mocks."""

import asyncio
from datetime import timedelta

import aiodns
import pytest
from homeassistant.config_entries import ConfigEntryState
from homeassistant.const import EVENT_STATE_CHANGED
from homeassistant.core import callback
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.setup import async_setup_component
from homeassistant.util.dt import utcnow
from pytest_homeassistant_custom_component.common import MockConfigEntry, async_fire_time_changed

from fakelan import TrafficError

SHELF = "light.shelf_main"


@pytest.fixture(autouse=True)
def _firmware_checks(lan):
    lan.expect_blocked("api.github.com", "gc-updates.elgato.com")


async def set_up(hass, domain, host, unique_id):
    entry = MockConfigEntry(domain=domain, data={"host": host}, unique_id=unique_id, minor_version=2)
    entry.add_to_hass(hass)
    await hass.config_entries.async_setup(entry.entry_id)
    await hass.async_block_till_done()
    assert entry.state is ConfigEntryState.LOADED


async def becomes(hass, entity, state):
    changed = asyncio.Event()
    stop = hass.bus.async_listen(EVENT_STATE_CHANGED, callback(lambda _: changed.set()))
    try:
        async with asyncio.timeout(20):
            while hass.states.get(entity).state != state:
                await changed.wait()
                changed.clear()
    finally:
        stop()


async def after_a_poll(hass, entity, state):
    await hass.async_block_till_done()
    async_fire_time_changed(hass, utcnow() + timedelta(seconds=11))
    await becomes(hass, entity, state)


async def follows_a_push(hass, strip, light):
    await strip.wait_for_subscriber()
    for power, state in [(False, "off"), (True, "on")]:
        strip.state["json"]["state"]["on"] = power
        await becomes(hass, light, state)


async def hangs_up(hass, strip):
    """How a test with a WebSocket ends: aiohttp restarts its heartbeat timer when its own close is answered."""
    strip.offline()
    await hass.async_block_till_done(wait_background_tasks=True)


@pytest.mark.parametrize("has_websocket", [True, False])
async def test_wled_shows_its_state_and_takes_a_command(hass, lan, has_websocket):
    strip = lan.add("wled", state={"json": {"info": {"ws": 0 if has_websocket else -1}}})
    await set_up(hass, "wled", strip.host, strip.state["json"]["info"]["mac"])
    assert hass.states.get(SHELF).state == "on"
    assert hass.states.get(SHELF).attributes["brightness"] == 100

    await hass.services.async_call("light", "turn_on", {"entity_id": SHELF, "brightness": 42}, blocking=True)
    assert strip.state["json"]["state"]["bri"] == 42
    if has_websocket:
        await follows_a_push(hass, strip, SHELF)
        await hangs_up(hass, strip)


async def test_a_polled_wled_goes_unavailable_and_recovers(hass, lan):
    strip = lan.add("wled", state={"json": {"info": {"ws": -1}}})
    await set_up(hass, "wled", strip.host, strip.state["json"]["info"]["mac"])
    strip.offline()
    await after_a_poll(hass, SHELF, "unavailable")
    strip.online()
    await after_a_poll(hass, SHELF, "on")


async def test_a_wled_with_a_websocket_goes_unavailable_and_recovers(hass, lan, clock):
    """As in a power cut, it first falls silent. After a mere close, the integration keeps the last state."""
    strip = lan.add("wled")
    await clock.run(set_up(hass, "wled", strip.host, strip.state["json"]["info"]["mac"]))
    await follows_a_push(hass, strip, SHELF)

    silence = [strip.fault("hang"), strip.fault("no_pong")]
    await clock.advance(50)
    strip.offline()
    await clock.advance(60)
    assert hass.states.get(SHELF).state == "unavailable"

    for fault in silence:
        fault.release()
    strip.online()
    await clock.advance(30)
    assert hass.states.get(SHELF).state == "on"
    await follows_a_push(hass, strip, SHELF)
    await clock.run(hangs_up(hass, strip))


@pytest.mark.parametrize("own_address", [False, True])
async def test_elgato(hass, lan, own_address):
    key_light = lan.add("elgato", own_address=own_address)
    await set_up(hass, "elgato", key_light.host, key_light.state["info"]["serialNumber"])
    [light] = hass.states.async_entity_ids("light")
    assert hass.states.get(light).state == "off"

    await hass.services.async_call("light", "turn_on", {"entity_id": light, "brightness": 255}, blocking=True)
    assert key_light.state["lights"]["lights"] == [{"on": 1, "brightness": 100, "temperature": 250}]
    await becomes(hass, light, "on")

    key_light.offline()
    await after_a_poll(hass, light, "unavailable")
    key_light.online()
    await after_a_poll(hass, light, "on")


async def test_two_wleds_by_name(hass, lan):
    for brightness, light in [(11, SHELF), (22, "light.shelf_2_main")]:
        strip = lan.add("wled", state={"json": {"state": {"bri": brightness}}})
        await set_up(hass, "wled", strip.hostname, strip.state["json"]["info"]["mac"])
        await follows_a_push(hass, strip, light)
        assert hass.states.get(light).attributes["brightness"] == brightness
        await hangs_up(hass, strip)


async def test_wleds_config_flow_completes_from_its_mdns_record(hass, lan, monkeypatch):
    # This would change the Zeroconf class for every later test.
    monkeypatch.setattr("homeassistant.components.zeroconf.install_multiple_zeroconf_catcher", lambda _: None)
    strip = lan.add("wled")
    discovered = asyncio.Event()
    hass.bus.async_listen("config_entry_discovered", lambda _: hass.loop.call_soon_threadsafe(discovered.set))

    assert await async_setup_component(hass, "zeroconf", {})
    await asyncio.wait_for(discovered.wait(), 20)
    await hass.async_block_till_done(wait_background_tasks=True)
    [flow] = hass.config_entries.flow.async_progress()
    assert (flow["handler"], flow["step_id"]) == ("wled", "zeroconf_confirm")

    entry = (await hass.config_entries.flow.async_configure(flow["flow_id"], {}))["result"]
    await hass.async_block_till_done()
    assert (entry.data["host"], entry.unique_id) == (strip.host, strip.state["json"]["info"]["mac"])
    await follows_a_push(hass, strip, SHELF)
    await hangs_up(hass, strip)


async def test_a_look_up_through_aiodns_is_blocked(hass, lan):
    with pytest.raises(OSError, match="fakelan blocked a look-up"):
        await async_get_clientsession(hass).get("http://cloud.example")
    with pytest.raises(TrafficError, match=r"cloud\.example"):
        lan.check()


async def test_aiodns_itself_finds_devices_and_is_guarded(lan):
    strip = lan.add("wled")
    async with aiodns.DNSResolver(nameservers=["127.0.0.1"]) as resolver:
        found = await resolver.getaddrinfo(strip.hostname)
        assert {node.addr[0].decode() for node in found.nodes} == {strip.host}
        for look_up in (
            resolver.getaddrinfo("a.example"),
            resolver.query_dns("b.example", "TXT"),
            resolver.getnameinfo(("192.0.2.60", 80)),
        ):
            with pytest.raises(aiodns.error.DNSError, match="fakelan blocked"):
                await look_up
    with pytest.raises(TrafficError, match=r"(?s)a\.example.*b\.example"):
        lan.check()
