import asyncio
import json
import socket

import pytest
from pywizlight import PilotBuilder, wizlight
from pywizlight.discovery import REGISTER_MESSAGE
from pywizlight.push_manager import PushManager

from support import needs


def ask(bulb, datagram):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(10)
        client.sendto(datagram, (bulb.host, bulb.port))
        return json.loads(client.recv(4096))


@pytest.fixture
async def connect():
    clients = []

    def connect(device):
        clients.append(wizlight(device.host, port=device.ports["udp"]))
        return clients[-1]

    yield connect
    for client in clients:
        await client.async_close()
    await PushManager.get().stop_if_no_subs()


@pytest.mark.parametrize(
    ("dump", "mac", "module", "dimming"),
    [(None, "02fa00000003", "ESP01_SHRGB1C_31", 60), ("wiz", "020000aabbdd", "ESP01_SHRGB_03", 13)],
)
async def test_client_reads_commands_and_listens(serve, connect, dump, mac, module, dimming):
    needs.isolation()  # pushes go to a fixed port, which the client binds on every interface
    client = connect(serve("wiz", dump))
    assert (await client.getMac(), (await client.get_bulbtype()).name) == (mac, module)
    [pilot] = await client.updateState()
    assert (pilot.get_mac(), pilot.pilotResult["dimming"]) == (mac, dimming)
    assert await client.get_power() is None
    assert (await client.getWhiteRange())[0] == 2700

    await client.turn_on(PilotBuilder(rgbw=(1, 2, 3, 4), brightness=255))
    [pilot] = await client.updateState()
    assert (pilot.get_rgbww(), pilot.get_colortemp(), pilot.get_brightness()) == ((1, 2, 3, 0, 4), None, 255)
    await client.turn_on(PilotBuilder(scene=1))
    await client.set_speed(50)
    [pilot] = await client.updateState()
    assert (pilot.get_scene(), pilot.get_speed(), pilot.get_rgbw()) == ("Ocean", 50, None)
    await client.set_state(PilotBuilder(colortemp=3000))
    [pilot] = await client.updateState()
    assert (pilot.get_colortemp(), pilot.get_scene_id(), pilot.get_state()) == (3000, 0, True)
    await client.reboot()

    await client.turn_on(PilotBuilder(colortemp=4000))  # the client drops a push that tells it nothing new
    pushes = asyncio.Queue()
    assert await client.start_push(pushes.put_nowait)
    async with asyncio.timeout(20):
        [on_registering] = await pushes.get()
        await client.turn_off()
        [on_change] = await pushes.get()
    assert (on_registering.get_state(), on_change.get_state(), on_change.get_mac()) == (True, False, mac)


def test_discovery_is_answered_and_subscribes_nobody(lan):
    bulb = lan.add("wiz")
    assert ask(bulb, REGISTER_MESSAGE)["result"] == {"mac": "02fa00000003", "success": True}
    bulb.state["pilot"]["result"]["dimming"] = 10
    assert len(bulb.journal) == 1


def test_errors_follow_the_protocol(lan):
    bulb = lan.add("wiz")
    lan.expect_unmatched()
    error = {"code": -32601, "message": "Method not found"}
    assert ask(bulb, b'{"id": 4, "method": "fly"}') == {
        "id": 4,
        "method": "fly",
        "env": "pro",
        "error": error,
    }
    assert ask(bulb, b"{")["error"]["code"] == -32700
    assert len(bulb.journal.unmatched) == 2


@pytest.mark.parametrize("params", [{"dimming": 255}, {"dimming": "50"}, {"temp": 370}, {"temp": 12001}])
def test_a_value_out_of_range_is_refused(lan, params):
    bulb = lan.add("wiz")
    before = bulb.state.copy()
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.sendto(json.dumps({"method": "setPilot", "params": params}).encode(), (bulb.host, bulb.port))
        assert json.loads(client.recv(999))["error"]["code"] == -32602
    assert bulb.state == before
