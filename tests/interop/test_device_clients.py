"""npm's clients against the bundled devices. They use real names, ports and discovery, and check their own side."""

from pathlib import Path

import pytest

from support import needs

SCRIPTS = Path(__file__).with_name("device_clients")
MODULES = Path(__file__).parents[2] / ".tools/device-clients/node_modules"


@pytest.fixture
def node(start_program):
    needs.isolation()
    if not MODULES.is_dir():
        needs.missing(".ci/install.d/device-clients")
    return lambda script: start_program([needs.tool("node"), SCRIPTS / script], env={"NODE_PATH": MODULES})


def test_wled_client(lan, node):
    strip = lan.add("wled")
    client, state = node("wled.cjs"), strip.state["json"]["state"]
    client.wait_for("brightness 42.")
    assert [(each["fx"], each["col"][0]) for each in state["seg"]] == [(0, [1, 2, 3]), (9, [0, 120, 255])]
    state["bri"] = 7
    client.wait_for("brightness 7.")


def test_shellies_ng(lan, node):
    relays = {
        name: lan.add("shelly", own_address=True, state={"password": "secret"})
        for name in ("Boiler", "Boiler 2")
    }
    client = node("shelly.cjs")
    for name, relay in relays.items():
        client.wait_for(f"{name} is on")
        assert relay.state["status"]["switch:0"]["output"] is True
        relay.state["status"]["switch:0"]["apower"] = 9.5
        client.wait_for(f"{name} draws 9.5 W")


def test_node_hue_api(lan, node):
    bridge = lan.add("hue")
    client = node("hue.cjs")
    assert client.wait() == 0, client.output
    sofa, ceiling = (each for each in bridge.state["resources"] if each["type"] == "light")
    assert (sofa["dimming"]["brightness"], ceiling["on"]) == (50, {"on": True})
    assert sofa["color"]["xy"] == pytest.approx({"x": 0.65, "y": 0.33}, abs=0.01)


def test_tplink_smarthome_api(lan, node):
    info = lan.add("kasa").state["modules"]["system"]["get_sysinfo"]
    client = node("kasa.cjs")
    client.wait_for("it is off")
    assert (info["relay_state"], info["alias"], info["latitude_i"]) == (0, "Toaster", 525_000)
    info["relay_state"] = 1
    client.wait_for("it came on")


def test_node_ssdp(lan, node):
    speaker = lan.add("upnp")
    client = node("ssdp.cjs")
    client.wait_for("found Kitchen speaker as uuid:00000000-0000-4000-8000-02fa00000006::urn:")
    speaker.offline()
    client.wait_for("advertise-bye")
    speaker.online()
    client.wait_for("advertise-alive")
