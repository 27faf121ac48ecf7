"""The LAN's broker, through paho and aiomqtt."""

import asyncio
import socket
import ssl
import subprocess
import sys

import aiomqtt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from fakelan import Lan, TrafficError, UsageError, WaitTimeout
from fakelan.protocols.mqtt.topics import FilterTree, matches, topic_conditions
from support.mqtt import hello, packet, properties

both = pytest.mark.parametrize("version", ["3.1.1", "5"])
WILL = {"topic": "gone", "payload": "bye", "qos": 1}


def lasting(version, seconds=3600):
    expiry = properties("CONNECT", SessionExpiryInterval=seconds)
    return {"clean": False, **({"properties": expiry} if version == "5" else {})}


def test_a_lan_without_mqtt_imports_none_of_it():
    code = (
        "import sys, fakelan\nwith fakelan.Lan() as lan:\n lan.add('wled')\n"
        " assert not [name for name in sys.modules if 'mqtt' in name]\n"
        " lan.mqtt\n assert 'fakelan.protocols.mqtt' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_starts_on_first_use_and_is_a_device(lan):
    assert lan.devices == {}
    host, port = lan.mqtt
    assert lan.devices == {"mqtt-broker": lan.mqtt}
    assert (lan.mqtt.url, lan.service("mqtt")) == (f"mqtt://{host}:{port}", (host, port))
    lan.remove(lan.mqtt)
    with Lan(mqtt_port=port) as other:
        assert other.mqtt.port == port


@pytest.mark.parametrize("version", ["3.1", "3.1.1", "5"])
@pytest.mark.parametrize("granted", [0, 1, 2])
def test_a_message_comes_at_the_lower_qos(lan, connect, version, granted):
    listener, sender = connect(lan.mqtt, version, "listener"), connect(lan.mqtt, version, "sender")
    assert listener.subscribe("a/+", granted) == [granted]
    for qos in (0, 1, 2):
        sender.publish("a/b", bytes([qos, 255]), qos)
    got = [(each.payload, each.qos, each.retain) for each in listener.take()]
    assert got == [(bytes([qos, 255]), min(qos, granted), False) for qos in (0, 1, 2)]


LEVELS = st.sampled_from(["a", "b", "", "$s"])
FILTERS = st.builds(
    lambda a, b: "/".join(a + b), st.lists(LEVELS | st.just("+"), max_size=3), st.sampled_from([[], ["#"]])
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sets(FILTERS.filter(bool), max_size=6),
    st.lists(LEVELS, min_size=1, max_size=4).map("/".join).filter(bool),
)
def test_filters_match_as_paho_says(filters, topic):
    tree = FilterTree()
    for each in [*filters, "gone/#", "+/+/+/+"]:
        tree.put(each, "key", each)
    tree.remove("gone/#", "key")
    tree.remove("+/+/+/+", "key")
    expected = sorted(each for each in filters if topic_matches_sub(each, topic))
    assert sorted(tree.find(topic)) == expected
    assert sorted(each for each in filters if matches(each, topic)) == expected
    assert sorted(each for each in filters if topic_conditions(each)[0].accepts(topic)) == expected


@both
def test_retained_messages(lan, connect, version):
    client = connect(lan.mqtt, version)
    for topic, payload in [("a/1", "old"), ("a/1", "new"), ("a/2", "x"), ("a/2", ""), ("b", "y")]:
        client.publish(topic, payload, retain=True)
    assert {topic: each.text for topic, each in lan.mqtt.retained.items()} == {"a/1": "new", "b": "y"}
    client.subscribe("a/#")
    lan.mqtt.push(topic="a/1", text="live", retain=True)
    assert [(each.payload, each.retain) for each in client.take()] == [(b"new", True), (b"live", False)]
    client.unsubscribe("a/#")
    lan.mqtt.push(topic="a/1", text="unheard")
    assert client.take() == []


@both
def test_a_will_is_for_a_client_that_does_not_say_goodbye(lan, connect, version):
    listener = connect(lan.mqtt, version)
    listener.subscribe("gone")
    connect(lan.mqtt, version, will=WILL).leave()
    assert listener.heard() == []
    connect(lan.mqtt, version, "lost", will=WILL).vanish()
    assert listener.heard() == [("gone", "bye")]
    assert lan.mqtt.journal.find(topic="gone")[0].request.will_of == "lost"


@both
def test_a_session_keeps_subscriptions_and_what_was_not_acknowledged(lan, connect, version):
    first = connect(lan.mqtt, version, "me", manual_ack=True, **lasting(version))
    first.subscribe("a", 1)
    lan.mqtt.push(topic="a", text="unacknowledged", qos=1)
    first.wait_for("a")
    first.vanish()
    lan.mqtt.push(topic="a", text="lost")
    lan.mqtt.push(topic="a", text="queued", qos=2)
    again = connect(lan.mqtt, version, "me", **lasting(version))
    assert again.connack[0].session_present
    assert [(each.payload, each.dup) for each in again.take()] == [
        (b"unacknowledged", True),
        (b"queued", False),
    ]
    fresh = connect(lan.mqtt, version, "me")
    assert not fresh.connack[0].session_present
    again.wait_for_end()
    assert lan.mqtt.clients == ["me"]


def test_sessions_wills_and_messages_expire_on_the_clock(lan, clock, connect):
    late = {**WILL, "retain": True, "properties": properties("WILLMESSAGE", WillDelayInterval=30)}
    connect(lan.mqtt, "5", "me", will=late, **lasting("5", 100)).vanish()
    lan.mqtt.push(topic="a", text="x", retain=True, properties={"message_expiry_interval": 50})
    clock.advance(29)
    assert list(lan.mqtt.retained) == ["a"]
    listener = connect(lan.mqtt, keepalive=0)
    listener.subscribe("a")
    assert listener.wait_for("a").properties.MessageExpiryInterval == 21
    clock.advance(22)
    assert list(lan.mqtt.retained) == ["gone"]
    clock.advance(50)
    assert not connect(lan.mqtt, "5", "me", clean=False).connack[0].session_present


def test_a_client_that_is_back_in_time_has_no_will(lan, clock, connect):
    late = {**WILL, "retain": True, "properties": properties("WILLMESSAGE", WillDelayInterval=30)}
    connect(lan.mqtt, "5", "me", will=late, **lasting("5")).vanish()
    clock.advance(29)
    connect(lan.mqtt, "5", "me", keepalive=0, **lasting("5"))
    clock.advance(4000)
    assert lan.mqtt.retained == {}


def test_a_silent_client_is_dropped_after_one_and_a_half_keep_alives(lan, clock):
    with socket.create_connection(tuple(lan.mqtt), 5) as sock:
        sock.sendall(hello(keep_alive=10))
        clock.advance(14)
        sock.sendall(packet(0xC0))
        clock.advance(14.9)
        assert lan.mqtt.clients == ["raw"]
        clock.advance(0.1)
        assert sock.makefile("rb").read() == b"\x20\2\0\0\xd0\0"
    lan.mqtt.overlay(mqtt={"keep_alive": False})
    with socket.create_connection(tuple(lan.mqtt), 5) as sock:
        sock.sendall(hello(keep_alive=10))
        clock.advance(100)
        assert lan.mqtt.clients == ["raw"]


def test_properties_options_and_aliases_of_version_5(lan, connect):
    client, other = connect(lan.mqtt), connect(lan.mqtt)
    assert client.connack[2].AssignedClientIdentifier != other.connack[2].AssignedClientIdentifier
    other.publish("a", "kept", retain=True)
    options = SubscribeOptions(1, noLocal=True, retainAsPublished=True, retainHandling=2)
    client.subscribe("a", options=options, properties=properties("SUBSCRIBE", SubscriptionIdentifier=300))
    client.publish("a", "own")
    sent = {
        "ContentType": "t",
        "ResponseTopic": "r",
        "CorrelationData": b"\0\xff",
        "UserProperty": [("k", "1"), ("k", "2")],
    }
    other.publish("a", "1", retain=True, properties=properties("PUBLISH", TopicAlias=3, **sent))
    other.publish("", "2", properties=properties("PUBLISH", TopicAlias=3))
    first, second = client.take()
    assert {name: getattr(first.properties, name) for name in sent} == sent
    assert (first.retain, first.properties.SubscriptionIdentifier) == (True, [300])
    assert (second.topic, second.payload, hasattr(second.properties, "TopicAlias")) == ("a", b"2", False)
    assert other.publish("nobody") == "No matching subscribers"
    assert other.unsubscribe("a") == ["No subscription found"]


def test_a_client_gets_no_more_than_it_can_take(lan, connect):
    limits = properties("CONNECT", ReceiveMaximum=2, MaximumPacketSize=50)
    client = connect(lan.mqtt, properties=limits, manual_ack=True)
    client.subscribe("a", 1)
    for text in ["large" * 10, "1", "2", "3"]:
        lan.mqtt.push(topic="a", text=text, qos=1)
    first, second = client.take()
    client.paho.ack(first.mid, 1)
    assert (first.payload, second.payload, client.heard()) == (b"1", b"2", [("a", "3")])


def test_members_of_a_shared_subscription_take_turns(lan, connect):
    members = [connect(lan.mqtt), connect(lan.mqtt, "3.1.1")]
    for each in members:
        each.subscribe("$share/workers/jobs/#")
    for number in range(4):
        lan.mqtt.push(topic="jobs/new", text=str(number))
    assert [[text for _, text in each.heard()] for each in members] == [["0", "2"], ["1", "3"]]


def test_a_goodbye_may_ask_for_the_will(lan, connect):
    client = connect(lan.mqtt, will={**WILL, "retain": True})
    client.leave(reasoncode=ReasonCode(14, identifier=4))
    assert list(lan.mqtt.retained) == ["gone"]


@both
def test_passwords(lan, connect, version):
    lan.mqtt.overlay(mqtt={"users": {"ha": "hunter2"}})
    for login in [None, ("ha", "wrong"), ("ha",), ("other", "hunter2")]:
        assert connect(lan.mqtt, version, login=login).connack[1] == "Not authorized"
    assert connect(lan.mqtt, version, login=("ha", "hunter2")).connack[1] == "Success"
    assert lan.mqtt.journal.find(packet="connect", username="other")
    assert "hunter2" not in lan.report() + repr([each.request.fields for each in lan.mqtt.journal])


@both
@pytest.mark.parametrize(
    ("transport", "is_secure"), [("tcp", True), ("websockets", False), ("websockets", True)]
)
def test_tls_and_websocket_lead_to_the_same_broker(lan, connect, version, transport, is_secure):
    broker = lan.mqtt
    address, tls = ((broker.host, broker.tls_port), broker.tls.context) if is_secure else (broker, None)
    client = connect(address, version, transport=transport, tls=tls)
    client.subscribe("a", 2)
    connect(broker).publish("a", "x" * 100_000, 2)
    assert client.wait_for("a").payload == b"x" * 100_000


def test_a_bad_certificate(lan, connect):
    address = lan.mqtt.host, lan.mqtt.tls_port
    lan.mqtt.fault("expired_certificate")
    with socket.create_connection(address, 5) as sock, pytest.raises(ssl.SSLCertVerificationError):
        lan.mqtt.tls.context.wrap_socket(sock, server_hostname=lan.mqtt.host)


def test_the_real_port_and_name_lead_to_it(lan, connect):
    assert (
        connect((lan.mqtt.hostname, 1883)).connack[1] == connect(("localhost", 1883)).connack[1] == "Success"
    )


def test_going_offline_keeps_what_a_reboot_forgets(lan, connect):
    client = connect(lan.mqtt, "3.1.1", "me", clean=False)
    client.publish("a", "x", retain=True)
    lan.mqtt.offline()
    client.wait_for_end()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(tuple(lan.mqtt))
    lan.mqtt.online()
    assert (
        connect(lan.mqtt, "3.1.1", "me", clean=False, will={**WILL, "retain": True})
        .connack[0]
        .session_present
    )
    assert list(lan.mqtt.retained) == ["a"]
    lan.mqtt.reboot()
    assert not connect(lan.mqtt, "3.1.1", "me", clean=False).connack[0].session_present
    assert lan.mqtt.retained == {}


def test_a_fault_acts_on_the_message_and_its_acknowledgement(lan, clock, connect):
    client = connect(lan.mqtt)
    client.subscribe("#")
    sender = connect(lan.mqtt)
    for kind, options in [("drop", {}), ("duplicate", {}), ("delay", {"seconds": 5})]:
        lan.mqtt.fault(kind, when={"topic": kind}, **options)
        sender.publish(kind, "x", 0)
    clock.advance(4.9)
    assert client.heard() == [("duplicate", "x")] * 2
    clock.advance(0.1)
    assert client.heard() == [("delay", "x")]
    sender.publish("duplicate", "exactly once", 2)
    assert client.heard() == [("duplicate", "exactly once")]


def test_the_journal_is_readable(lan, connect):
    client = connect(lan.mqtt, "3.1.1", "me")
    client.subscribe("a/#")
    client.publish("a/b", '{"on": true}')
    client.publish("typo", "x", 0)
    [entry] = lan.mqtt.journal.find(topic="a/+", json={"on": True})
    assert (entry.peer, entry.request.topic) == ("me", "a/b")
    assert [each.summary() for each in lan.mqtt.journal][-3:] == [
        'topic=a/b qos=1 retain=false {"on": true} -> subscribers=1 packet=puback code=0',
        'push to me: topic=a/b qos=0 retain=false {"on": true}',
        "topic=typo qos=0 retain=false x -> subscribers=0",
    ]
    assert len(lan.mqtt.journal.find(packet="publish")) == 2


def test_waiting_for_a_subscriber(lan, connect):
    connect(lan.mqtt).subscribe("a/+")
    assert lan.mqtt.wait_for_subscriber("a/b") == lan.mqtt.wait_for_subscriber() == 1
    with pytest.raises(WaitTimeout, match=r"1 subscriber\(s\) to b, and has 0"):
        lan.mqtt.wait_for_subscriber("b", timeout=0.01)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"topic": "a/#"}, "can't hold the wildcards"),
        ({"topic": ""}, "1 to 65,535 bytes"),
        ({"topic": "a", "qos": 3}, "qos can't be 3"),
        ({"topic": "a", "properties": {"colour": 1}}, "no property 'colour'"),
        ({"topic": "a", "properties": {"correlation_data": "xyz"}}, "takes bytes in hex"),
    ],
)
def test_a_message_that_can_not_be_sent_is_refused(lan, reply, error):
    with pytest.raises(UsageError, match=error):
        lan.mqtt.push(text="x", **reply)


@pytest.mark.parametrize(
    ("data", "error", "last"),
    [
        (packet(0xC0), "the first packet is a pingreq", b""),
        (b"\x16\3\1", "no packet starts with 0x16", b""),
        (packet(0x10, "MQTT", b"\6\2\0\0", "x"), "version 6 is not MQTT", b"\x20\2\0\1"),
        (packet(0x10, "MQTT", b"\4\3\0\0", "x"), "can't have the flags 0x03", b""),
        (b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", "not a WebSocket for MQTT", b"\n"),
        (hello(5) * 2, "a second connect", b"\xe0\1\x82"),
        (hello(5) + packet(0x30, "a/+", b"\0"), "wildcards", b"\xe0\1\x82"),
        (hello(5) + packet(0x30, b"\0\1\xff\0"), "not UTF-8", b"\xe0\1\x81"),
        (hello(5) + packet(0x30, "a", b"\3\x23\0\x0b"), "alias is from 1 to 10", b"\xe0\1\x94"),
        (hello(5) + packet(0x30, "a", b"\4\1\1\1\1"), "comes twice", b"\xe0\1\x82"),
        (hello(5) + packet(0x82, b"\0\1\0", "a/#/b", b"\0"), "the whole last one", b"\xe0\1\x82"),
        (hello(5) + b"\x30\xff\xff\xff\x7f", "over the limit", b"\xe0\1\x95"),
        (hello(4) + packet(0x32, "a", b"\0\0"), "identifier can't be 0", b"\x20\2\0\0"),
        (hello(4) + packet(0x82, b"\0\1"), "needs a topic filter", b"\x20\2\0\0"),
    ],
)
def test_what_the_standards_forbid_ends_the_connection_and_fails_the_test(lan, data, error, last):
    with socket.create_connection(tuple(lan.mqtt), 5) as sock:
        sock.sendall(data)
        heard = sock.makefile("rb").read()
    assert heard.endswith(last) if last else heard == b""
    with pytest.raises(TrafficError, match=error):
        lan.check()


@pytest.mark.parametrize("version", [aiomqtt.ProtocolVersion.V311, aiomqtt.ProtocolVersion.V5])
async def test_aiomqtt_stays_connected_for_minutes_on_the_clock(lan, clock, version):
    async def work():
        async with aiomqtt.Client(*lan.mqtt, protocol=version, keepalive=60) as client:
            await client.subscribe("a/#", qos=2)
            await asyncio.sleep(300)
            await client.publish("a/b", "x", qos=2)
            return await anext(client.messages)

    message = await clock.run(work())
    assert (message.topic.value, message.payload, message.qos) == ("a/b", b"x", 2)
    assert len(lan.mqtt.journal.find(kind="ping")) >= 4
