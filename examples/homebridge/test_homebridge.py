"""Real Homebridge, with a real plugin, and two fake plugs. Run `npm install`, then `pytest`."""

from pathlib import Path

import aiohttp

MODULES = Path(__file__).parent / "node_modules"
COMMAND = [MODULES / ".bin/homebridge", "--insecure", "--debug", "-U", ".", "-P", MODULES]
PIN, ON = "031-45-154", "25"  # 25 is HomeKit's number for the characteristic "On"


async def test_homebridge_follows_two_plugs(lan, clock, start_program, unused_tcp_port):
    lamp, heater = lan.add("kasa", name="lamp"), lan.add("kasa", name="heater")
    infos = [plug.state["modules"]["system"]["get_sysinfo"] for plug in (lamp, heater)]
    infos[0].update(alias="lamp", relay_state=0)
    infos[1].update(alias="heater", relay_state=0)
    bridge = {"name": "Bridge", "username": "02:00:00:00:00:01", "port": unused_tcp_port, "pin": PIN}
    config = {"bridge": bridge, "platforms": [{"platform": "TplinkSmarthome", "name": "Kasa"}]}
    homebridge = await start_program(COMMAND, files={"config.json": config}, ready="is running on port")
    await homebridge.wait_for("Adding: [lamp]")  # the plugin finds them by broadcast
    await homebridge.wait_for("Adding: [heater]")

    async with aiohttp.ClientSession(f"http://127.0.0.1:{unused_tcp_port}") as homekit:
        listed = await (await clock.run(homekit.get("/accessories"))).json(content_type=None)
        [accessory] = [each for each in listed["accessories"] if "'lamp'" in str(each)]
        [on] = [c for each in accessory["services"] for c in each["characteristics"] if c["type"] == ON]
        change = {"characteristics": [{"aid": accessory["aid"], "iid": on["iid"], "value": True}]}
        await clock.run(homekit.put("/characteristics", json=change, headers={"Authorization": PIN}))
    assert [info["relay_state"] for info in infos] == [1, 0]

    lamp.offline()
    await homebridge.wait_for("Device Offline: [lamp]")

    before = len(heater.journal.find(protocol="udp"))
    await clock.advance(3600)
    assert len(heater.journal.find(protocol="udp")) - before == 360  # a broadcast every 10 s
