import json
from contextlib import closing

import pytest
import requests

from support.mqtt import Client


@pytest.fixture
def plug(lan):
    return lan.add("tasmota")


@pytest.fixture
def client(lan, plug):
    with closing(Client(lan.mqtt, "3.1.1", keepalive=0)) as client:
        client.subscribe("stat/#")
        yield client


def command(plug, line, **login):
    return requests.get(f"{plug.url}/cm", {"cmnd": line, **login})


def powered(text, topic="tasmota"):
    return [(f"stat/{topic}/RESULT", f'{{"POWER":"{text}"}}'), (f"stat/{topic}/POWER", text)]


@pytest.mark.parametrize(
    ("topic", "payload", "result"),
    [
        ("tasmota/POWER", "ON", "ON"),
        ("tasmota/power1", "toggle", "ON"),
        ("tasmota/Power0", " 1", "ON"),
        ("tasmota/Backlog", "Power1 true", "ON"),
        ("tasmotas/POWER", "on", "ON"),
        ("DVES_00000A_fb/POWER", "2", "ON"),
        ("tasmota/POWER", "", "OFF"),
        ("tasmota/POWER", "nonsense", "OFF"),
    ],
)
def test_power(plug, client, topic, payload, result):
    client.publish(f"cmnd/{topic}", payload)
    assert client.heard() == powered(result)
    assert plug.state["power"] is (result == "ON")


def test_http_mqtt_and_the_button_share_one_state(plug, client):
    assert command(plug, "Power On").json() == {"POWER": "ON"}
    plug.state["power"] = False
    client.publish("cmnd/tasmota/Backlog0", "Power on; Power off")
    assert client.heard() == (powered("ON") + powered("OFF")) * 2
    assert command(plug, "status").json()["Status"]["Power"] == 0


def test_status(plug, client):
    plug.state["energy"]["Power"] = 60
    client.publish("cmnd/tasmota/STATUS", "8")
    assert json.loads(client.wait_for("stat/tasmota/STATUS8").payload)["StatusSNS"]["ENERGY"]["Power"] == 60
    everything = command(plug, "Status 0").json()
    assert (everything["StatusNET"]["Mac"], everything["StatusSTS"]["POWER"]) == (plug.state["mac"], "OFF")
    assert len(client.heard()) == len(everything) == 11


def test_what_the_firmware_refuses(lan, plug, client):
    assert command(plug, "Power2 on").json() == command(plug, "Status 99").json() == {"Command": "Error"}
    assert command(plug, "").json() == {"WARNING": "Enter command cmnd="}
    lan.check()
    lan.expect_unmatched()
    assert command(plug, "Powr on").json() == {"Command": "Unknown"}
    client.publish("cmnd/tasmota/Powr", "on")
    assert client.heard()[-1] == ("stat/tasmota/RESULT", '{"Command":"Unknown"}')
    assert requests.get(f"{plug.url}/nothing").status_code == 404
    assert (len(plug.journal.unmatched), plug.state["power"]) == (3, False)


def test_the_web_password(plug):
    plug.state["password"] = "secret"
    assert command(plug, "Power on", user="admin", password="wrong").status_code == 401
    assert command(plug, "Power", user="admin", password="secret").json() == {"POWER": "OFF"}


def test_http_works_while_the_broker_is_down(lan, plug):
    lan.mqtt.offline()
    assert command(plug, "Power on").json() == {"POWER": "ON"}


def test_discovery_and_the_will(lan, plug):
    command(plug, "DeviceName Kettle")
    config = lan.mqtt.retained["tasmota/discovery/02FA0000000A/config"].json
    assert (config["dn"], config["t"], config["rl"][:2]) == ("Kettle", "tasmota", [1, 0])
    assert lan.mqtt.retained["tele/tasmota/LWT"].text == "Online"
    plug.offline()
    assert lan.mqtt.retained["tele/tasmota/LWT"].text == "Offline"


def test_telemetry_follows_the_clock(lan, clock, plug):
    clock.advance(900)
    states = [each.request.json for each in lan.mqtt.journal.find(topic="tele/tasmota/STATE")]
    assert [each["Uptime"] for each in states] == ["0T00:00:00", "0T00:05:00", "0T00:10:00", "0T00:15:00"]


def test_each_copy_has_its_own_topic_and_identity(lan, plug, client):
    second = lan.add("tasmota")
    client.take()
    client.publish("cmnd/tasmota-2/POWER", "ON")
    assert client.heard() == powered("ON", "tasmota-2")
    assert (plug.state["power"], second.state["power"]) == (False, True)
    assert len([topic for topic in lan.mqtt.retained if topic.endswith("/config")]) == 2
