"""A device's `mqtt` section: as a client of the LAN's broker or of another, and as a broker itself."""

import pytest

from fakelan import FixtureError, Lan, TrafficError
from support.mqtt import properties

STATE = {"topic": "lamp/state", "json": "{{ state.lamp }}", "retain": True}
LAMP = {
    "state": {"lamp": {"on": False}},
    "mqtt": {
        "will": {"topic": "lamp/status", "text": "offline", "retain": True},
        "on_connect": {"reply": [{"topic": "lamp/status", "text": "online", "retain": True}, STATE]},
        "rules": [
            {
                "when": {"topic": "lamp/set", "json": {"on": {"$present": True}}},
                "merge": {"lamp": "{{ request.json }}"},
            },
            {
                "when": "lamp/echo/{word}",
                "reply": {"topic": "lamp/echo/back", "text": "{{ request.params.word }}", "qos": 2},
            },
            {"when": "lamp/ask", "reply": {"text": "an answer"}},
        ],
    },
    "on_change": {"of": "lamp", "push": {"to": "mqtt", **STATE}},
}
BROKER = {"ports": {"mqtt": 1883}, "mqtt": {"users": {"us@r": "p:ss"}}}


def status(broker):
    return broker.retained["lamp/status"].text


def test_a_device_has_joined_when_it_is_added(lan, connect):
    lamp = lan.add(LAMP, name="lamp")
    client = connect(lan.mqtt)
    client.subscribe("lamp/state")
    client.publish("lamp/set", '{"on": true}')
    lamp.state["lamp"]["on"] = False
    got = [(each.payload, each.retain) for each in client.take()]
    assert got == [(b'{"on":false}', True), (b'{"on":true}', False), (b'{"on":false}', False)]
    assert lamp.journal.find(topic="lamp/set")[0].request.json == {"on": True}
    assert (lamp.ports["mqtt"], lan.mqtt.clients[0]) == (lan.mqtt.port, "lamp")


def test_rules_capture_and_do_not_hear_their_own_replies(lan, connect):
    lan.add(LAMP)
    client = connect(lan.mqtt)
    client.subscribe("lamp/echo/back", 2)
    client.publish("lamp/echo/hello", qos=2)
    assert [(each.payload, each.qos) for each in client.take()] == [(b"hello", 2)]


def test_a_reply_goes_to_the_response_topic(lan, connect):
    lan.add(LAMP)
    client = connect(lan.mqtt)
    client.subscribe("mine")
    client.publish("lamp/ask", properties=properties("PUBLISH", ResponseTopic="mine", CorrelationData=b"\1"))
    answer = client.wait_for("mine")
    assert (answer.payload, answer.properties.CorrelationData) == (b"an answer", b"\1")
    client.publish("lamp/ask")
    with pytest.raises(TrafficError, match="needs a topic"):
        lan.check()


def test_its_will_fires_whenever_it_goes(lan, clock, connect):
    lamp, client = lan.add(LAMP), connect(lan.mqtt)
    client.subscribe("lamp/status")
    lamp.offline()
    assert status(lan.mqtt) == "offline"
    lamp.online()
    lamp.reboot()
    lamp.disconnect()
    assert status(lan.mqtt) == "offline"
    clock.advance(1)
    lan.remove(lamp)
    assert [text for _, text in client.heard()] == ["online", "offline"] * 4


def test_it_is_back_as_soon_as_the_broker_is(lan):
    lamp = lan.add(LAMP)
    lan.mqtt.reboot()
    assert status(lan.mqtt) == "online"
    lan.mqtt.offline()
    lamp.state["lamp"]["on"] = True
    assert status(lan.mqtt) == "offline"
    lan.mqtt.online()
    assert (status(lan.mqtt), lan.mqtt.retained["lamp/state"].json) == ("online", {"on": True})


def test_a_near_miss_is_explained(lan):
    lan.add({"mqtt": {"subscribe": ["{{ device.name }}/#"], "rules": LAMP["mqtt"]["rules"][1:]}}, name="lamp")
    lan.mqtt.push(topic="other/ask", text="not for it")
    lan.check()
    lan.mqtt.push(topic="lamp/aks", text="x")
    with pytest.raises(TrafficError, match='topic: expected "lamp/ask", got "lamp/aks"'):
        lan.check()


def test_a_tests_rule_subscribes_and_sees_each_message_once(lan, connect):
    lamp, client = lan.add(LAMP), connect(lan.mqtt)
    client.subscribe("out")
    rule = lamp.on(topic="+/set").reply(topic="out", text="x")
    client.publish("lamp/set")
    client.publish("fan/set")
    assert (client.heard(), rule.hits) == ([("out", "x")] * 2, 2)


def test_a_device_with_no_section_joins_for_a_rule(lan):
    lan.add().on(protocol="mqtt", topic="ping").reply(topic="pong", text="x", retain=True)
    lan.mqtt.push(topic="ping", text="")
    assert list(lan.mqtt.retained) == ["pong"]


@pytest.mark.parametrize("kind", ["reset", "empty", "truncate", "garbage"])
def test_a_fault_that_ends_its_connection_fires_the_will(lan, clock, kind):
    lan.add(LAMP).fault(kind, times=1)
    lan.mqtt.push(topic="lamp/echo/x", text="")
    assert status(lan.mqtt) == "offline"
    clock.advance(1)
    assert status(lan.mqtt) == "online"


def test_a_late_reply(lan, clock, connect):
    lan.add(LAMP).fault("delay", seconds=5)
    client = connect(lan.mqtt)
    client.subscribe("lamp/echo/back")
    client.publish("lamp/echo/x")
    clock.advance(4.9)
    assert client.heard() == []
    clock.advance(0.1)
    assert client.heard() == [("lamp/echo/back", "x")]


def test_the_lans_own_devices_need_no_password(lan):
    lan.mqtt.overlay(mqtt=BROKER["mqtt"])
    lan.add(LAMP)
    assert status(lan.mqtt) == "online"


@pytest.mark.parametrize("version", ["3.1.1", 5])
def test_it_joins_another_broker_by_its_url(lan, connect, version):
    other = lan.add(BROKER)
    client = connect((other.host, other.port), login=("us@r", "p:ss"))
    client.subscribe("lamp/+")
    url = f"mqtt://us%40r:p%3Ass@{other.address}"
    lamp = lan.add({**LAMP, "mqtt": {**LAMP["mqtt"], "broker": url, "version": version}})
    assert client.wait_for("lamp/state").payload == b'{"on":false}'
    client.publish("lamp/set", '{"on": true}')
    assert client.wait_for("lamp/state").payload == b'{"on":true}'
    lamp.offline()
    assert client.wait_for("lamp/status").payload == b"offline"
    assert "mqtt-broker" not in lan.devices


def test_it_joins_a_broker_with_tls(lan, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", lan.mqtt.tls.ca_file)
    lamp = lan.add({**LAMP, "mqtt": {**LAMP["mqtt"], "broker": f"mqtts://localhost:{lan.mqtt.tls_port}"}})
    lamp.wait_for_subscriber("mqtt")
    assert lan.mqtt.wait_for(topic="lamp/status").request.text == "online"


def test_the_environment_names_a_broker_and_a_refusal_is_journalled(lan, monkeypatch):
    other = lan.add(BROKER)
    monkeypatch.setenv("FAKELAN_JOIN_BROKER", other.url)
    with Lan() as second:
        lamp = second.add(LAMP)
        other.wait_for(kind="close")
        assert lamp.journal[0].note == "the broker's connack has the reason code 0x87"


def test_a_device_with_a_port_is_a_broker_of_its_own(lan, connect):
    section = {key: value for key, value in LAMP["mqtt"].items() if key != "will"}
    lamp = lan.add({**LAMP, "mqtt": section, "ports": {"mqtt": 1883}})
    sender, other = (connect((lamp.host, lamp.port)) for _ in range(2))
    for each in (sender, other):
        each.subscribe([("lamp/echo/back", 2), ("lamp/state", 0)])
    sender.publish("lamp/set", '{"on": true}', 2)
    sender.publish("lamp/echo/x")
    expected = [("lamp/state", '{"on":false}'), ("lamp/state", '{"on":true}'), ("lamp/echo/back", "x")]
    assert sender.heard() == other.heard() == expected
    assert len(lamp.journal.find(topic="lamp/set")) == 1
    assert list(lan.devices) == [lamp.name]


@pytest.mark.parametrize(
    ("section", "error"),
    [
        ({"rules": [{"when": "a/#/b"}]}, "# is the whole last one"),
        ({"rules": [{"when": {"text": "x"}}]}, "say under `subscribe`"),
        ({"subscribe": ["a+"]}, r"\+ is a whole level"),
        ({"will": {"text": "x"}}, "a will needs a topic"),
        ({"broker": "http://localhost"}, "URL is like mqtt://host"),
        ({"broker": "mqtt://broker.invalid"}, "not on loopback"),
        ({"will": {"topic": "{{ state.none }}"}}, "mqtt: .*state.none"),
        ({"users": {"a": "b"}}, "only a broker has users"),
    ],
)
def test_a_wrong_section_is_refused(lan, section, error):
    with pytest.raises(FixtureError, match=error):
        lan.add({"mqtt": section})
    assert lan.devices == {}
