from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from kasa import Device, DeviceConfig, Discover, KasaException, Module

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


RULE = {"name": "Tea", "enable": 1, "wday": [1] * 7, "repeat": 1, "sact": 1, "stime_opt": 0, "smin": 420}


async def test_rules_are_added_edited_and_deleted(lan):
    async with connected(lan.add("kasa")) as client:
        schedule = client.modules[Module.IotSchedule]
        first, second = [(await schedule.call("add_rule", RULE))["id"] for _ in range(2)]
        await schedule.call("edit_rule", RULE | {"id": second, "smin": 480})
        await schedule.set_enabled(False)
        await client.update()
        assert [(rule.id, rule.smin) for rule in schedule.rules] == [(first, 420), (second, 480)]
        assert schedule.data["get_rules"]["enable"] == 0

        await schedule.delete_rule(gone := schedule.rules[0])
        with pytest.raises(KasaException, match="entry not exist"):
            await schedule.delete_rule(gone)
        await client.update()
        assert [rule.id for rule in schedule.rules] == [second]
        await schedule.delete_all_rules()
        await client.update()
        assert schedule.rules == []


async def test_a_factory_reset_forgets_what_the_owner_set(lan):
    plug = lan.add("kasa")
    modules = plug.state["modules"]
    async with connected(plug) as client:
        await client.wifi_join("home", "hunter22")
        await client.modules[Module.IotCloud].call("bind", {"username": "me", "password": "hunter22"})
        await client.modules[Module.IotSchedule].call("add_rule", RULE)
        assert (modules["netif"]["get_stainfo"]["ssid"], modules["cnCloud"]["get_info"]["binded"]) == (
            "home",
            1,
        )
        await client.factory_reset()
        await client.update()
        assert (client.alias, client.modules[Module.IotSchedule].rules) == ("TP-LINK_Smart Plug_0007", [])
    assert modules["cnCloud"]["get_info"]["binded"] == 0
