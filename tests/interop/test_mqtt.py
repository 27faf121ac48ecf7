"""The broker with Mosquitto's and npm's clients, and beside Mosquitto itself."""

import getpass
import os
import random
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from support import needs
from support.mqtt import Client, properties

MODULES = Path(__file__).parents[2] / ".tools/mqtt/node_modules"
SESSIONS = int(os.environ.get("FAKELAN_MQTT_SESSIONS", 25))
TOPICS = ["a", "a/b", "a/b/c", "a/c", "b", "b/", "/b", "a//c", "ü"]
FILTERS = [*TOPICS, "#", "+", "+/+", "a/#", "a/+", "a/+/c", "+/b/#", "/+"]


def output(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True, timeout=60, **options
    ).stdout


@pytest.fixture(scope="module")
def mosquitto(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as sock:
        address = sock.getsockname()
    config = tmp_path_factory.mktemp("mosquitto") / "mosquitto.conf"
    lines = [f"listener {address[1]} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"]
    config.write_text(
        "\n".join([*lines, f"user {getpass.getuser()}", "log_type information", "log_type error"])
    )
    with subprocess.Popen(
        [needs.tool("mosquitto"), "-c", config], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("running" in line for line in process.stderr)
            yield address
        finally:
            process.terminate()


@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
@pytest.mark.parametrize("is_secure", [False, True])
def test_mosquittos_clients(lan, version, is_secure):
    plug, broker = lan.add("tasmota"), lan.mqtt
    where = ["-p", broker.tls_port, "--cafile", broker.tls.ca_file] if is_secure else ["-p", broker.port]
    common = ["-h", broker.host, *where, "-V", version, "-q", 2]
    lasting = [needs.tool("mosquitto_sub"), *common, "-c", "-i", "listener", "-t", "stat/+/POWER", "-v"]
    output(*lasting, "-E")
    output(needs.tool("mosquitto_pub"), *common, "-t", "cmnd/tasmota/POWER", "-m", "ON")
    assert plug.state["power"] is True
    assert output(*lasting, "-t", "tele/+/LWT", "-C", 1) == "tele/tasmota/LWT Online\n"
    broker.push(topic="stat/other/POWER", text="queued", qos=2)
    assert output(*lasting, "-C", 1) == "stat/other/POWER queued\n"


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws", "wss"])
def test_npms_mqtt(lan, scheme, version):
    if not MODULES.is_dir():
        needs.missing(".ci/install.d/mqtt")
    lan.add("tasmota")
    url = f"{scheme}://{lan.mqtt.host}:{lan.mqtt.tls_port if scheme in ('mqtts', 'wss') else lan.mqtt.port}"
    script, env = Path(__file__).with_name("mqtt_client.cjs"), {"NODE_PATH": str(MODULES)}
    heard = output(needs.tool("node"), script, url, version, lan.mqtt.tls.ca_file, env=env)
    assert heard == "tele/tasmota/LWT Online true\nstat/tasmota/POWER ON false\n"


def test_a_device_joins_mosquitto(lan, mosquitto):
    plug = lan.add("tasmota", state={"broker": "mqtt://{}:{}".format(*mosquitto)})
    plug.wait_for_subscriber("mqtt")
    with closing(Client(mosquitto)) as client:
        client.subscribe("tele/tasmota/LWT")
        assert client.wait_for("tele/tasmota/LWT").payload == b"Online"
        client.subscribe("stat/tasmota/STATUS8")
        client.publish("cmnd/tasmota/Status", "8", 2)
        assert b"ENERGY" in client.wait_for("stat/tasmota/STATUS8").payload
        plug.offline()
        assert client.wait_for("tele/tasmota/LWT").payload == b"Offline"


class Session:
    """Three clients that act at random, under a prefix of their own. `log` has all that they did and got."""

    def __init__(self, address, seed):
        self.address, self.prefix, self.random = address, f"s{seed}/", random.Random(seed)
        self.versions = {f"s{seed}-{name}": self.random.choice(["3.1.1", "5"]) for name in "xyz"}
        # Where filters of a 3.1.1 client overlap, Mosquitto takes any one's QoS; the standard asks for the highest.
        self.qos = {name: self.random.randrange(3) for name in self.versions}
        self.clients, self.log = {}, []

    def run(self, steps):
        actions = (
            [self.publish] * 8
            + [self.subscribe] * 5
            + [self.unsubscribe, self.connect, self.leave, self.vanish]
        )
        try:
            for _ in range(steps):
                name = self.random.choice(list(self.versions))
                action = self.random.choice(actions) if name in self.clients else self.connect
                self.log.append((name, action.__name__, action(name)))
                self.log += [(each, "got", self.got(client)) for each, client in sorted(self.clients.items())]
        finally:
            for client in self.clients.values():
                client.close()
        return self.log

    @staticmethod
    def got(client):
        """In order within a topic and QoS, which is all that the standards promise."""
        found = []
        for each in client.take():
            given = each.properties.json() if each.properties else {}
            found.append(
                (
                    each.topic,
                    each.qos,
                    each.retain,
                    given.pop("SubscriptionIdentifier", []),
                    each.payload,
                    given,
                )
            )
        return sorted(found, key=lambda each: each[:4])

    def message(self):
        choose = self.random.choice
        payload = choose(["", *[f"m{len(self.log)}"] * 5])
        return {
            "topic": self.prefix + choose(TOPICS),
            "payload": payload,
            "qos": choose([0, 1, 2]),
            "retain": choose([True, False]),
        }

    def connect(self, name):
        given = {"clean": self.random.random() < 0.3, "will": self.random.choice([None, self.message()])}
        if self.versions[name] == "5":
            given["properties"] = properties(
                "CONNECT", SessionExpiryInterval=self.random.choice([0, 600, 600])
            )
        if name in self.clients:
            self.vanish(name)
        self.clients[name] = client = Client(self.address, self.versions[name], name, **given)
        return given["clean"], given["will"], client.connack[0].session_present

    def leave(self, name):
        self.clients.pop(name).leave()

    def vanish(self, name):
        self.clients.pop(name).vanish()

    def publish(self, name):
        message, given = self.message(), {}
        if self.versions[name] == "5" and self.random.random() < 0.5:
            values = {
                "UserProperty": [("k", "1"), ("k", "2")],
                "ResponseTopic": "r",
                "CorrelationData": b"\1",
            }
            given["properties"] = properties("PUBLISH", ContentType="t", **values)
        self.clients[name].publish(**message, **given)
        self.clients[name].unsubscribe("nothing")
        return message

    def subscribe(self, name):
        chosen, choose = self.prefix + self.random.choice(FILTERS), self.random.choice
        if self.versions[name] != "5":
            return chosen, str(self.clients[name].subscribe(chosen, self.qos[name])[0])
        # Mosquitto 2.0.11 keeps these two when a filter is subscribed again; the standard replaces them.
        flags = random.Random(name + chosen).choices([True, False], k=2)
        options = SubscribeOptions(choose([0, 1, 2]), *flags, choose([0, 1, 2]))
        given = properties("SUBSCRIBE", SubscriptionIdentifier=len(self.log) + 1)
        return (
            chosen,
            options.json(),
            str(self.clients[name].subscribe(chosen, options=options, properties=given)[0]),
        )

    def unsubscribe(self, name):
        chosen = self.prefix + self.random.choice(FILTERS)
        return chosen, list(map(str, self.clients[name].unsubscribe(chosen)))


@pytest.mark.parametrize("seed", range(SESSIONS))
def test_a_generated_session_gives_what_mosquitto_gives(lan, mosquitto, seed):
    ours, theirs = (Session(address, seed).run(60) for address in (tuple(lan.mqtt), mosquitto))
    assert any(what == "got" and messages for _, what, messages in theirs)
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        assert one == other, "\n".join(str(each) for each in ours[:number] if each[2] != [])
