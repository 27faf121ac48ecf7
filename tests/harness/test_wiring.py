import pytest
from pydantic import BaseModel

import fakelan
from fakelan_harness import Plugin, PluginTestHost, Response, TestClock, browse

PLUG = {"http": [], "mdns": {"type": "_plug._tcp", "txt": {"Model": "S"}}}


class Finder(Plugin):
    class Config(BaseModel):
        host: str = ""

    discoverable = ["host"]

    @classmethod
    async def discover(cls, field, config):
        found = await browse("_plug._tcp", timeout=60, **config)
        return [{"label": service.txt["model"], "value": str(service.port)} for service in found]


async def test_browse_asks_the_lan_and_does_not_wait_out_its_timeout(lan, clock):
    ports = {str(lan.add(PLUG).port) for _ in range(2)}
    found = await PluginTestHost.discover(Finder, "host")
    assert {(entry["label"], entry["value"]) for entry in found} == {("S", port) for port in ports}
    assert clock.elapsed == 0


async def test_a_running_plugin_browses_the_lan_too(lan, start_host):
    plug = lan.add(PLUG)

    class Sample(Plugin):
        async def catalog(self):
            return [service.port for service in await browse("_plug._tcp")]

    assert await (await start_host(Sample)).catalog() == [plug.port]


async def test_an_address_that_the_plugin_gives_is_kept():
    with fakelan.Lan() as named, fakelan.Lan():
        plug = named.add(PLUG)
        address, port = named.mdns
        assert await PluginTestHost.discover(Finder, "host") == []
        found = await PluginTestHost.discover(Finder, "host", {"address": address, "port": port})
    assert found == [{"label": "S", "value": str(plug.port)}]


async def test_only_outside_a_host_does_browse_ask_the_group(monkeypatch):
    asked = []

    async def discover(type, **where):
        asked.append(where)
        return []

    monkeypatch.setattr(fakelan, "discover", discover)
    assert await PluginTestHost.discover(Finder, "host") == asked == []
    await browse("_plug._tcp")
    assert asked == [{"address": "224.0.0.251", "port": 5353, "timeout": 3}]


async def test_a_host_is_on_the_lans_clock():
    with fakelan.Lan(clock=(clock := TestClock())):
        async with PluginTestHost.start(Plugin) as host:
            assert host.plugin.clock is clock


async def test_a_host_is_on_the_clock_fixture(start_host, clock):
    assert isinstance(clock, TestClock)
    assert (await start_host(Plugin)).plugin.clock is clock
    async with PluginTestHost.start(Plugin) as host:
        assert host.plugin.clock is clock


async def test_a_host_and_its_lan_must_share_a_clock(lan):
    with pytest.raises(fakelan.UsageError, match="the host and the open LAN are on different clocks"):
        await PluginTestHost.start(Plugin, clock=TestClock())
    async with PluginTestHost.start(Plugin, clock=fakelan.Clock()) as host:  # both are real time
        assert host.status == "running"


@pytest.mark.parametrize("virtual", [False, True])
async def test_a_devices_webhook_reaches_the_route(virtual):
    class Sample(Plugin):
        def start(self):
            self.route("POST", "/event", lambda request: self.log.info(request.json()["a"]) or Response(202))

    with fakelan.Lan(clock=TestClock() if virtual else None) as lan:
        plug = lan.add(PLUG)
        async with PluginTestHost.start(Sample, listen=True) as host:
            plug.push(f"{host.url}/event", json={"a": "pressed"})
            assert (await plug.wait_for(protocol="webhook")).answer.status == 202
            assert host.logs[0]["message"] == "pressed"
