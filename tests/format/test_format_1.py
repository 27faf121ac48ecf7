"""Fixtures that 0.1.0 stored still open and answer. The files are frozen: mend the code, and never them."""

import json
from pathlib import Path

import pytest
import requests
from kasa import Device, DeviceConfig
from websockets.sync.client import connect

import fakelan
from support import real_software as real
from support import wire

FIXTURES = Path(__file__).parents[2] / "test/fixtures"
DEVICES, RECORDINGS = FIXTURES / "format-1", FIXTURES / "recorded"
TOOLS = pytest.mark.parametrize("suffix", ["", "-tshark"])


def test_wled(lan):
    strip = lan.add(DEVICES / "wled")
    with connect(f"ws://{strip.address}/ws", proxy=None) as socket:
        assert json.loads(socket.recv(10))["state"]["on"] is True
        assert requests.post(f"{strip.url}/json/state", json={"on": "t"}).json() == {"success": True}
        assert json.loads(socket.recv(10))["state"]["on"] is False


def test_elgato(lan):
    url = f"{lan.add(DEVICES / 'elgato').url}/elgato/lights"
    requests.put(url, json={"lights": [{"brightness": 37}]})
    assert requests.get(url).json()["lights"][0]["brightness"] == 37


def test_fronius(lan):
    served = requests.get(f"{lan.add(DEVICES / 'fronius').url}/solar_api/v1/GetPowerFlowRealtimeData.fcgi")
    assert served.json() == json.loads((DEVICES / "fronius/GetPowerFlowRealtimeData.json").read_bytes())


def test_hue(lan):
    bridge = lan.add(DEVICES / "hue")
    url, trust = f"{bridge.url}/clip/v2/resource/light", bridge.tls.ca_file
    assert requests.get(url, verify=trust).status_code == 403
    lights = requests.get(url, verify=trust, headers={"hue-application-key": "fakelan"}).json()["data"]
    assert {light["type"] for light in lights} == {"light"}


def test_shelly(lan):
    with connect(f"ws://{lan.add(DEVICES / 'shelly').address}/rpc", proxy=None) as socket:
        socket.send(
            json.dumps({"id": 7, "src": "me", "method": "Switch.Set", "params": {"id": 0, "on": True}})
        )
        answer = json.loads(socket.recv(10))
    assert (answer["id"], answer["result"]) == (7, {"was_on": False})


def test_cloud(lan):
    url = lan.add(DEVICES / "cloud").url
    grant = requests.post(f"{url}/oauth/token", {"grant_type": "client_credentials"}, auth=("fakelan",) * 2)
    proof = {"Authorization": f"Bearer {grant.json()['access_token']}"}
    assert [requests.get(f"{url}/v1/devices", headers=each).status_code for each in (proof, {})] == [200, 401]


def test_upnp(lan):
    assert (
        "<friendlyName>Kitchen speaker<" in requests.get(f"{lan.add(DEVICES / 'upnp').url}/device.xml").text
    )


def test_wiz(lan):
    with wire.udp(lan.add(DEVICES / "wiz")) as sock:
        for call in ({"method": "setPilot", "params": {"dimming": 37}}, {"method": "getPilot"}):
            sock.send(json.dumps(call).encode())
            answer = json.loads(sock.recv(65536))
    assert answer["result"]["dimming"] == 37


async def test_kasa(lan):
    plug = lan.add(DEVICES / "kasa")
    client = await Device.connect(config=DeviceConfig(plug.host, port_override=plug.ports["tcp"]))
    await client.set_alias("Toaster")
    await client.update()
    await client.disconnect()
    assert client.alias == "Toaster"


def test_list_items_with_a_colon_that_were_written_without_quotes(lan):
    url = lan.add(DEVICES / "filters").url
    assert requests.post(f"{url}/run", json={"filter": ["reachable:true", 'name:"hall"']}).text == "ok"


@TOOLS
def test_a_recording_of_nginx(lan, suffix):
    answers = real.browse(lan.add(folder := RECORDINGS / f"nginx{suffix}").url)
    assert [each[0] for each in answers] == [200, 200, 200, 404, 200, 200, 200]
    assert answers[0][3] == (folder / "bodies/get-status.json").read_bytes()


@TOOLS
def test_a_recording_of_a_websocket(lan, suffix):
    heard = real.chat(lan.add(RECORDINGS / f"websockets{suffix}").url)
    assert heard[2:] == ["in two fragments", b"cba", (4001, "done")]


@TOOLS
def test_a_recording_of_avahi(lan, suffix):
    lan.add(RECORDINGS / f"avahi{suffix}")
    [found] = fakelan.discover("_http._tcp", address=lan.mdns[0], port=lan.mdns[1])
    assert (found.name, found.txt) == ("Büro Printer", {"path": "/admin"})
