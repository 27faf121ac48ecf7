"""MQTT 3.1.1 and 5 (the OASIS standards): a broker, and devices that are its clients."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from fakelan.protocol import (
    DATAGRAM_FAULTS,
    Check,
    Condition,
    FaultKind,
    Loader,
    Message,
    Protocol,
    Reply,
    ReplySettings,
    Section,
    Step,
    Stream,
    Text,
)

from .agent import MqttAgent, Setup
from .codec import MqttCodec
from .fields import Code, check_properties
from .handle import MqttBroker
from .topics import check_topic, topic_conditions

_Qos = Annotated[int, Meta(ge=0, le=2)]
_OF_PACKETS = ("client_id", "username", "filters")
_Packet = Literal["connect", "subscribe", "unsubscribe", "publish", "disconnect"]


class MqttSection(Section):
    """A client of the LAN's broker, or of the one at the URL `broker`. With an mqtt port, a broker itself.

    It hears the topic filters in `subscribe`, by default those of its rules. `on_connect` runs each time that
    it has joined, and the broker publishes its `will` when it has gone. As a broker, it asks for the passwords
    of `users`, and without `keep_alive` it never drops a client for being silent.
    """

    subscribe: list[Text] | None = None
    on_connect: Step | None = None
    will: ReplySettings | None = None
    client_id: Text | None = None
    broker: Text | None = None
    version: Literal["3.1.1"] | Literal[5] | None = None  # msgspec 0.21 can't describe one mixed Literal
    users: dict[str, str] | None = None
    keep_alive: bool | None = None
    tls: bool = False


class Mqtt(Protocol):
    """The MQTT protocol. A publication has a `topic` and its payload as the body; the rest name their `packet`."""

    name = "mqtt"
    carrier = Stream(1883, 8883)
    is_port_optional = True
    codec = MqttCodec
    agent = MqttAgent
    shared_device = "mqtt-broker", MqttBroker, {"ports": {"mqtt": 1883}, "mqtt": {}}
    recorder = "fakelan.protocols.mqtt.recorder:MqttRecorder"
    settings = MqttSection
    reply_keys = {"topic": str, "qos": _Qos, "retain": bool, "properties": dict[str, Any]}
    when_keys = {**reply_keys, "topic": Any, "packet": _Packet, **dict.fromkeys(_OF_PACKETS, Any)}
    implied_by = ("topic", "packet")

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        return {
            **super().faults,
            "drop": DATAGRAM_FAULTS["drop"]._replace(description="Lose the message"),
            "duplicate": DATAGRAM_FAULTS["duplicate"]._replace(description="Send the message twice"),
            "no_pong": FaultKind(lambda victim: [], event="ping", description="Leave pings unanswered"),
        }

    def load(self, loader: Loader) -> Setup:
        section: MqttSection = loader.settings
        version = section.version and (5 if section.version == 5 else 4)
        setup = Setup(users=section.users, keep_alive=section.keep_alive, version=version)
        for key in ("broker", "client_id"):
            with loader.at / key:
                if (template := getattr(section, key)) is not None:
                    setattr(setup, key, loader.text(template, has_request=False))
        if section.subscribe is not None:
            with loader.at / "subscribe":
                setup.subscribe = [loader.text(each, has_request=False) for each in section.subscribe]
        if section.will:
            if not getattr(section.will, "topic", None):
                raise (loader.at / "will").error("a will needs a topic")
            setup.will = loader.reply(section.will, loader.at / "will")
        if section.on_connect:
            setup.endpoint = loader.add_endpoint()
        loader.add_rules()
        whens = [
            each.when for group in section.rules for each in (group if isinstance(group, list) else [group])
        ]
        has_topic = any(
            isinstance(getattr(when, "topic", when), str) or getattr(when, "packet", None) for when in whens
        )
        if whens and not (has_topic or loader.is_layer or section.subscribe):
            raise loader.at.error("no rule spells out a topic, so say under `subscribe` which ones it hears")
        return setup

    def line(self, text: str) -> list[Condition]:
        """A bare string is a topic."""
        return topic_conditions(text)

    def conditions(self, key: str, value: Any) -> list[Condition]:
        if key == "topic" and isinstance(value, str):
            return topic_conditions(value)
        if (key, value) == ("packet", "publish"):
            return [Check(("topic",), "any topic", lambda topic: isinstance(topic, str))]
        return super().conditions(key, value)

    def check(self, reply: Reply) -> None:
        super().check(reply)
        if (topic := reply.get("topic")) is not None:
            check_topic(topic)
        check_properties(reply.get("properties", {}))

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        """The refusals that the standards allow."""
        kind = reply.get("packet")
        if kind == "connack":
            codes = {"server unavailable": Code.SERVER_UNAVAILABLE, "not authorized": Code.NOT_AUTHORIZED}
            return {name: Reply(close=True).replace(packet=kind, code=code) for name, code in codes.items()}
        if kind == "suback":
            refused = [Code.UNSPECIFIED] * len(reply.get("codes"))
            return {"subscription refused": reply.replace(codes=refused, _then=None)}
        return {}


PROTOCOL = Mqtt
