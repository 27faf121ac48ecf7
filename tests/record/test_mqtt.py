"""MQTT through the recorder, the learner and the importer. The real broker is another LAN's."""

import json
from contextlib import closing

import pytest

from fakelan import Lan, TrafficError
from support.captures import Wire, contents, imported
from support.mqtt import Client, hello, packet, properties

LOGIN = ("me", "hunter2-of-mine")
STATE = {"topic": "lamp/state", "json": "{{ state.lamp }}", "retain": True}
LAMP = {
    "state": {"lamp": {"brightness": 10, "colour": "red"}},
    "mqtt": {
        "on_connect": {"reply": STATE},
        "rules": [
            {"when": "lamp/set", "merge": {"lamp": "{{ request.json }}"}, "reply": STATE},
            {"when": "lamp/ask", "reply": {"json": {"token": "tok-8f3a9c1d77e24b60", "ok": True}}},
        ],
    },
}


def record_and_replay(tmp_path, device, work, *more):
    """What `work` gives while it is recorded, and what it and `more` give on the recording."""
    folder, results = tmp_path / "recorded", []

    def run(fake, task):
        with closing(Client((fake.host, fake.port), login=LOGIN)) as client:
            results.append(task(client))
            client.leave()

    with Lan() as real, Lan(record_mode="all") as lan:
        real.mqtt.overlay(mqtt={"users": dict([LOGIN])})
        real.add(device) if device != "ticking" else real.mqtt.on(packet="subscribe").reply(
            topic="tick", text="1"
        )
        run(lan.add(folder, record=real.mqtt.url), work)
    for task in (work, *more):
        with Lan() as lan:
            run(lan.add(folder), task)
    assert LOGIN[1].encode() not in b"".join(contents(folder).values())
    return results


def test_a_plug_is_replayed_with_its_retained_messages_and_no_echoes(tmp_path):
    def work(client):
        client.subscribe([("cmnd/#", 1), ("stat/#", 1), ("tele/+/LWT", 1)])
        heard = []
        for payload in ("ON", "", "OFF", ""):
            client.publish("cmnd/tasmota/POWER", payload, 2)
            heard += [(each.topic, each.payload, each.retain) for each in client.take()]
        return heard

    real, replayed = record_and_replay(tmp_path, "tasmota", work)
    assert (replayed, len(real)) == (real, 13)
    with Lan() as lan:
        plug = lan.add(tmp_path / "recorded")
        with closing(Client((plug.host, plug.port))) as client:
            client.publish("cmnd/tasmota/POWR", "ON")
        with pytest.raises(TrafficError, match="no rule for mqtt topic=cmnd/tasmota/POWR"):
            lan.check()


def test_state_is_learned(tmp_path):
    def dim(*levels):
        def work(client):
            client.subscribe("lamp/state")
            for level in levels:
                client.publish("lamp/set", json.dumps({"brightness": level}))
                client.unsubscribe("nothing")
            return [json.loads(text)["brightness"] for _, text in client.heard()]

        return work

    real, replayed, new = record_and_replay(tmp_path, LAMP, dim(50, 200, 70), dim(123))
    assert (real, replayed, new) == ([10, 50, 200, 70], real, [10, 123])


def test_a_response_follows_its_request_and_is_redacted(tmp_path):
    def ask(name):
        def work(client):
            client.subscribe(name)
            given = properties("PUBLISH", ResponseTopic=name, CorrelationData=name.encode())
            client.publish("lamp/ask", "?", properties=given)
            answer = client.wait_for(name)
            return answer.properties.CorrelationData, b"8f3a9c1d77e24b60" in answer.payload

        return work

    results = record_and_replay(tmp_path, LAMP, ask("one"), ask("two"))
    assert results == [(b"one", True), (b"one", False), (b"two", False)]


def test_what_came_unasked_follows_the_subscription(tmp_path):
    def work(client):
        client.subscribe("tick")
        return client.heard()

    assert record_and_replay(tmp_path, "ticking", work) == [[("tick", "1")]] * 2


def capture(tmp_path, port, *messages):
    packets = Wire()
    for from_client, data in messages:
        packets.tcp(from_client, data, device_port=port)
    packets.save(tmp_path / "mqtt.pcap")
    return tmp_path / "mqtt.pcap"


def switched(lan, folder):
    fake = lan.add(folder)
    with closing(Client((fake.host, fake.port))) as client:
        client.subscribe("out/#")
        client.publish("in", "on")
        return client.heard()


@pytest.mark.parametrize("port", [1883, 41883])
def test_a_capture_of_a_client_is_imported(lan, tmp_path, port):
    connect = packet(0x10, "MQTT", b"\5\xc2\0\0\0", "app", *LOGIN)
    path = capture(
        tmp_path,
        port,
        (True, connect[:20]),
        (True, connect[20:]),
        (False, packet(0x20, b"\0\0\0")),
        (True, packet(0x82, b"\0\1\0", "out/#", b"\0")),
        (False, packet(0x90, b"\0\1\0\0") + packet(0x31, "out/status", b"\0online")),
        (True, packet(0x30, "in", b"\0on")),
        (False, packet(0x30, "out/state", b"\0is on")),
    )
    folder = imported(path)
    assert switched(lan, folder) == [("out/status", "online"), ("out/state", "is on")]
    assert LOGIN[1].encode() not in b"".join(contents(folder).values())


def test_a_capture_of_the_device_itself_is_imported(lan, tmp_path):
    path = capture(
        tmp_path,
        1883,
        (True, hello(name="plug")),
        (False, packet(0x20, b"\0\0")),
        (True, packet(0x31, "out/status", b"online")),
        (False, packet(0x30, "in", b"on")),
        (True, packet(0x30, "out/state", b"is on")),
    )
    folder = imported(path, "--option", "device=plug")
    assert switched(lan, folder) == [("out/status", "online"), ("out/state", "is on")]
