import socket

import pytest
import requests
from aiohue import create_app_key
from aiohue.discovery import discover_bridge
from aiohue.errors import AiohueException, LinkButtonNotPressed, Unauthorized
from aiohue.v2.models.feature import EffectStatus

from support import needs
from support.clients import hue_client


@pytest.mark.parametrize(
    ("dump", "bridge_id", "lights"), [(None, "02fa00fffe000005", 2), ("hue", "aabbccddeeffggh", 8)]
)
async def test_client_reads_commands_and_listens(serve, caplog, dump, bridge_id, lights):
    async with hue_client(serve("hue", dump)) as (client, until):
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
        scene = client.scenes.scene.items[0]
        await client.request("delete", f"clip/v2/resource/scene/{scene.id}")
        await until(lambda: scene.id not in client.scenes.scene)
        with pytest.raises(AiohueException, match="Not Found"):
            await client.lights.turn_on("nobody")
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_groups_and_scenes_reach_their_lights(lan):
    async with hue_client(lan.add("hue")) as (client, until):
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
    async with hue_client(bridge) as (client, until):
        assert client.sensors.temperature.items[0].temperature.value == 21
        assert client.sensors.button.items
        motion = next(each for each in bridge.state["resources"] if each["type"] == "motion")
        motion["motion"]["motion_report"]["motion"] = True
        await until(lambda: client.sensors.motion[motion["id"]].motion.value)


async def test_the_clients_keepalive_is_answered(lan, clock):
    async with hue_client(lan.add("hue")) as (client, _):
        await clock.advance(150)
        [geofence] = client.sensors.geofence_client
        assert len(geofence.name) > len("aiohue_")
        assert client.events.connected


async def test_discovery_pairing_and_a_wrong_key(lan):
    bridge = lan.add("hue", state={"link_button": False})
    for address in (bridge.host, bridge.address):
        found = await discover_bridge(address)
        assert (found.id, found.supports_v2) == ("02fa00000005", True)
    with pytest.raises(LinkButtonNotPressed):
        await create_app_key(bridge.address, "test")
    bridge.state["link_button"] = True
    assert await create_app_key(bridge.address, "test") == "fakelan"
    with pytest.raises(Unauthorized):
        async with hue_client(bridge, "wrong"):
            pass


SOFA, CEILING, ROOM = (f"00000000-0000-4000-8000-0000000000{number}" for number in (21, 31, 61))
KEY = {"hue-application-key": "fakelan"}


def send(bridge, method, path, body=None):
    return requests.request(method, bridge.url + path, json=body, headers=KEY, verify=bridge.tls.ca_file)


def resource(bridge, id):
    return next(each for each in bridge.state["resources"] if each["id"] == id)


@pytest.mark.parametrize(
    ("body", "keyword", "place"),
    [
        ({"on": {"on": False}, "dimming": {"brightness": 254}}, "maximum", "dimming/brightness"),
        ({"color_temperature": {"mirek": 2700}}, "maximum", "color_temperature/mirek"),
        ({"color_temperature": {"mirek": 152}}, "minimum", "color_temperature/mirek"),
        ({"color_temperature": {"mirek": 200.5}}, "type", "color_temperature/mirek"),
        ({"on": True}, "type", "on"),
        ({"on": {"on": 1}}, "type", "on/on"),
        ({"color": {"xy": [0.1, 0.2]}}, "type", "color/xy"),
        ({"color": {"xy": {"x": 0.1}}}, "required", "color/xy"),
        ({"alert": {"action": "select"}}, "enum", "alert/action"),
        ({"children": [{"rid": SOFA}]}, "required", "children/0"),
    ],
)
def test_a_value_that_the_api_forbids_is_400_and_changes_nothing(lan, body, keyword, place):
    bridge = lan.add("hue")
    before = bridge.state.copy()
    for path in (f"light/{SOFA}", f"grouped_light/{ROOM}"):
        response = send(bridge, "PUT", f"/clip/v2/resource/{path}", body)
        assert response.status_code == 400
        assert (
            f"'{keyword}', details: {{instanceRef: '#/{place}'" in response.json()["errors"][0]["description"]
        )
    assert bridge.state == before


def test_a_light_takes_what_it_can_and_reports_the_rest(lan):
    bridge = lan.add("hue")
    body = {"on": {"on": True}, "color": {"xy": {"x": 0.1, "y": 0.2}}}
    body["dimming_delta"] = {"action": "down", "brightness_delta": 40}
    response = send(bridge, "PUT", f"/clip/v2/resource/light/{CEILING}", body)
    [error] = response.json()["errors"]
    assert (response.status_code, "(.color) is not supported" in error["description"]) == (207, True)
    assert [resource(bridge, each)["dimming"]["brightness"] for each in (SOFA, CEILING, ROOM)] == [80, 40, 60]
    assert send(bridge, "PUT", f"/clip/v2/resource/light/{CEILING}", {"owner": None}).status_code == 207
    assert resource(bridge, CEILING)["owner"]["rtype"] == "device"
    assert send(bridge, "POST", "/clip/v2/resource/scene", {"actions": [{}]}).status_code == 400
    assert send(bridge, "DELETE", f"/clip/v2/resource/light/{CEILING}").status_code == 405


@pytest.mark.parametrize(("tls", "status"), [(None, 404), (False, 200)])
def test_the_plain_port_has_only_api_v1(lan, tls, status):
    bridge = lan.add("hue", tls=tls)
    plain = f"http://{bridge.host}:{bridge.ports['http']}"
    assert requests.get(f"{plain}/api/config").json()["bridgeid"] == "02FA00FFFE000005"
    assert requests.get(f"{plain}/api/fakelan/lights/1").json()["name"] == "Sofa"
    for path in ("/clip/v2/resource", "/eventstream/clip/v2"):
        with requests.get(plain + path, headers=KEY, stream=True) as response:
            assert response.status_code == status


def test_each_certificate_names_its_bridge(lan):
    for bridge in (lan.add("hue"), lan.add("hue")):
        with (
            socket.create_connection((bridge.host, bridge.port)) as plain,
            bridge.tls.context.wrap_socket(plain, server_hostname=bridge.host) as secure,
        ):
            [[(_, name)]] = secure.getpeercert()["subject"]
        assert name.upper() == send(bridge, "GET", "/api/config").json()["bridgeid"]


@pytest.mark.parametrize(
    ("path", "body", "errors"),
    [
        ("wrong/lights/1/state", {"on": True}, [1]),
        ("fakelan/lights/9/state", {"on": True}, [3]),
        ("fakelan/lights/1/state", {"bri": 300, "xy": [2, 0], "dimming": 1}, [7, 7, 6]),
        ("fakelan/lights/2/state", {"bri": 3, "hue": 0}, [201, 6]),
        ("fakelan/groups/1/action", [], [2]),
    ],
)
def test_api_v1_has_its_errors_in_the_body(lan, path, body, errors):
    bridge = lan.add("hue")
    before = bridge.state.copy()
    assert [each["error"]["type"] for each in send(bridge, "PUT", f"/api/{path}", body).json()] == errors
    assert bridge.state == before


@pytest.mark.parametrize("dump", [None, "hue"])
def test_both_apis_show_one_state(lan, dump):
    bridge = lan.add("hue", fixtures=dump and needs.outside_data("recordings") / dump)
    lights = send(bridge, "GET", "/api/fakelan").json()["lights"]
    number = next(number for number, light in lights.items() if "hue" in light["state"])
    send(
        bridge,
        "PUT",
        f"/api/fakelan/lights/{number}/state",
        {"on": True, "bri": 127, "hue": 21845, "sat": 254},
    )
    light = resource(bridge, lights[number]["uniqueid"])
    assert (light["dimming"]["brightness"], light["color"]["xy"]) == (50, {"x": 0.3, "y": 0.6})
    state = send(bridge, "GET", f"/api/fakelan/lights/{number}").json()["state"]
    assert (state["bri"], state["hue"], state["colormode"]) == (127, pytest.approx(21845, abs=5), "xy")
