"""A tutorial: read it from the top. Every request goes over a real socket, and nothing sleeps."""

from datetime import timedelta

import pytest

from fakelan_harness import PluginError, PluginTestHost, Value

from .plugin import SmartPlug


@pytest.fixture
def plug(lan):
    """The device in fixtures/plug, on ports of its own."""
    return lan.add("plug", state={"meter": {"watts": 40}})


@pytest.fixture
async def host(start_host, plug, clock):
    """The plugin, running against that device. The host stops when the test ends."""
    host = await start_host(SmartPlug, {"url": plug.url}, listen=True)
    await clock.advance(0)  # no time passes, but all traffic settles: the WebSocket is open after this
    return host


# Before a plugin starts, its user finds a device and tries the connection.


async def test_the_plug_is_found_by_mdns(plug):
    found = await PluginTestHost.discover(SmartPlug, "url")
    assert found == [{"label": "plug", "value": plug.url, "detail": "Plug S"}]


async def test_the_connection_test_names_the_firmware(plug):
    assert (
        await PluginTestHost.test_connection(SmartPlug, {"url": plug.url}) == "Found Plug S, firmware 1.4.2"
    )


async def test_the_connection_test_fails_on_a_locked_plug(plug):
    plug.on("GET /info").reply(status=401)
    with pytest.raises(PluginError, match="401"):
        await PluginTestHost.test_connection(SmartPlug, {"url": plug.url})


# Time stands still until the test moves it, for the plugin, aiohttp and the device alike.


async def test_the_meter_is_polled_once_a_minute(host, plug, clock):
    power = await host.add_sensor("power")
    plug.state["meter"]["watts"] = 1500

    await clock.advance(59)
    assert host.values(power) == [Value.number(40)]
    await clock.advance(1)
    assert host.values(power) == [Value.number(40), Value.number(1500)]

    await clock.advance(timedelta(hours=1))
    assert len(plug.journal.find("GET /meter")) == 62


async def test_a_poll_that_hangs_is_given_up_after_ten_seconds(host, plug, clock):
    plug.fault("hang", when="GET /meter", times=1)
    await clock.advance(69)
    assert host.status == "running"
    await clock.advance(1)
    assert host.status_message == "The meter can't be read: timed out"


# These are findings of `pytest --fakelan-sweep`, kept as ordinary tests.


@pytest.mark.parametrize("trouble", ["html", "no body", "missing watts"])
async def test_a_bad_reading_is_reported_until_the_next_good_one(host, plug, clock, trouble):
    plug.trouble(f"GET /meter: {trouble}")
    await clock.advance(60)
    assert host.status_message.startswith("The meter can't be read")
    await clock.advance(60)
    assert host.status == "running"


async def test_a_bad_push_makes_the_plugin_connect_again(host, plug, clock):
    plug.push("websocket", text="{")
    await clock.advance(1)
    assert host.status == "degraded"
    await clock.advance(5)
    assert host.status == "running"


# One state lies behind HTTP and the WebSocket.


async def test_the_switch_turns_the_relay_on(host, plug):
    switch = await host.add_actuator("switch")
    await host.actuate(switch, Value.string("on"))  # converted to the boolean that the switch accepts
    assert plug.state["relay"]["on"] is True


async def test_a_change_at_the_plug_is_pushed(host, plug):
    relay = await host.add_sensor("relay")
    plug.state["relay"]["on"] = True
    assert await host.next(relay) == Value.boolean(True)


# With listen=True the host has a port, and the plugin has told the device of it.


async def test_a_press_arrives_by_webhook(host, plug):
    button = await host.add_sensor("button")
    plug.push("webhook", json={"press": "double"})
    assert await host.next(button) == Value.string("double")


async def test_a_malformed_webhook_is_refused(host):
    assert (await host.http("/button", body="{")).status == 400


async def test_the_plugin_is_degraded_while_the_plug_is_away(host, plug, clock):
    relay = await host.add_sensor("relay")
    plug.offline()
    await clock.advance(120)
    assert (host.status, host.status_message) == ("degraded", "The plug is not connected")
    assert await host.find(kind="notice", text="not connected")

    plug.state["relay"]["on"] = True
    plug.online()
    await clock.advance(60)
    assert host.status == "running"
    assert host.values(relay) == [Value.boolean(False), Value.boolean(True)]


# What the plugin shows to its user.


async def test_everything_in_the_catalog_can_be_added(host):
    [node] = await host.catalog()
    add = {"sensor": host.add_sensor, "actuator": host.add_actuator}
    added = [await add[entry["kind"]](entry["capability"], entry["params"]) for entry in node["entries"]]
    assert added == ["sensor-1", "sensor-2", "sensor-3", "actuator-4"]


async def test_the_panels_button_refreshes_its_tile(host, plug):
    plug.state["meter"]["watts"] = 7
    assert await host.press("Refresh") == "The meter was read"
    assert await host.find(kind="tile") == [{"label": "Power", "value": 7, "unit": "W"}]
