from contextlib import asynccontextmanager
from datetime import timedelta

from kasa import Device, DeviceConfig, Discover, Module

from support import needs


@asynccontextmanager
async def connected(device):
    client = await Device.connect(config=DeviceConfig(device.host, port_override=device.ports["tcp"]))
    try:
        yield client
    finally:
        await client.disconnect()


async def test_client_discovers_reads_and_commands(serve):
    needs.isolation()  # discovery also tries fixed ports
    device = serve("kasa")
    client = await Discover.discover_single(device.host, port=device.ports["udp"])
    try:
        await client.update()
        assert (client.alias, client.model, client.mac) == ("Kettle", "HS110", "02:FA:00:00:00:07")
        energy, led = client.modules[Module.Energy], client.modules[Module.Led]
        assert (client.is_on, energy.current_consumption, energy.consumption_total) == (True, 115, 4.2)
        assert {"state", "voltage", "consumption_today", "on_since", "cloud_connection"} <= {
            name for name, feature in client.features.items() if feature.value is not None
        }

        await client.turn_off()
        await client.set_alias("Toaster")
        await led.set_led(False)
        await energy.erase_stats()
        await client.reboot()
        await client.update()
        assert (client.is_on, client.alias, led.led) == (False, "Toaster", False)
        assert (energy.current_consumption, energy.voltage, energy.consumption_total) == (0, 230, 0)
        assert [network.ssid for network in await client.wifi_scan()] == ["fakelan"]
    finally:
        await client.disconnect()


async def test_each_call_of_a_batch_has_its_own_error(lan):
    async with connected(lan.add("kasa")) as client:
        calls = {
            "oven": {"bake": {}},
            "system": {"fly": {}, "set_relay_state": {}, "set_led_off": {"off": 1}},
        }
        answer = await client.protocol.query(calls)
    assert answer["oven"] == {"err_code": -1, "err_msg": "module not support"}
    assert [each["err_code"] for each in answer["system"].values()] == [-2, -3, 0]


async def test_time_follows_the_clock(lan, clock):
    async with connected(lan.add("kasa")) as client:
        before, since = client.time, client.on_since
        await clock.advance(3630)
        await client.update()
        assert (client.time - before, client.on_since) == (timedelta(seconds=3630), since)
