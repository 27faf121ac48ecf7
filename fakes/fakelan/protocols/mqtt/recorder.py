"""How MQTT is recorded and imported. A broker, with all that is behind it, becomes one device."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from fakelan.protocol import Message
from fakelan.protocol.recording import (
    CapturedMessage,
    Dialogue,
    Exact,
    Exchange,
    FolderBuilder,
    Interaction,
    Recorder,
    Report,
    Spec,
    Tap,
    Unsendable,
)

from .fields import FORWARDED

_COPY_SECONDS = 1  # within which a broker passes a message on
_ADVICE = "if one of them is the device, give the option device=CLIENT_ID"


class MqttTap(Tap):
    """A tap that keeps publications and subscriptions. Of a CONNECT it keeps only whether it is the named device's."""

    _is_connected = False

    def opened(self) -> None:
        if self.relay.has_fake_rules():
            cause = "one MQTT session can't be shared with a fake, so record it whole and with no rules of the test"
            self.relay.skip(self.relay.entry("MQTT"), cause)
            self.relay.close()
        else:
            super().opened()

    def keep(self, from_client: bool, message: Message, to: Any = None) -> None:
        name = message.get("packet", "publish")
        if name == "connect":
            self._is_connected = True
            named = self.recorder.chosen.get("device")
            fields = {"is_device": named == message.get("client_id")} if named else {}
            self.add(CapturedMessage(self.relay.now(), True, fields=fields, kind="connect"))
        elif not self._is_connected:
            self.give_up("its start is missing, so its version of MQTT is not known")
        elif name in ("publish", "subscribe"):
            super().keep(from_client, message)


class MqttRecorder(Recorder):
    """The recorder of MQTT.

    What clients publish becomes the `when` of a rule, and what the broker then sends them its replies.
    """

    label = "MQTT"
    tap = MqttTap

    @property
    def options(self) -> Mapping[str, str]:
        return {"device": "in a capture, the client identifier of the device itself"}

    def recognises(self, data: bytes) -> bool | None:
        return (
            True if data[:1] == b"\x10" and (b"\0\4MQTT" in data[:11] or b"\0\6MQIsdp" in data[:13]) else None
        )

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        """All the connections to one broker become one exchange, since they share its topics."""
        brokers: dict[tuple[str, int], list[Exchange]] = {}
        for each in exchanges:
            if each.messages[0].get("is_device", True):
                brokers.setdefault((each.host, each.port), []).append(each)
            else:
                report.skip(each.entry, "its client is not the device that was named")
        merged = []
        for own in brokers.values():
            is_device = own[0].messages[0].get("is_device")
            if len({each.client for each in own}) > 1 and not is_device:
                report.notes.append(f"several hosts are clients of one MQTT broker: {_ADVICE}")
            messages = _of_the_device(own) if is_device else _of_the_clients(own)
            start = min([own[0].time, *(each.time for each in messages)])
            merged += [replace(own[0], time=start, messages=_trimmed(messages))] if messages else []
        return merged

    def when(self, request: CapturedMessage, interaction: Interaction, builder: FolderBuilder) -> Spec:
        when = super().when(request, interaction, builder)
        if isinstance(topic := when.get("topic"), str) and "{" in topic:
            when["topic"] = {"$exact": topic}
        return when if request.body or request.get("packet") else {**when, "text": ""}

    def dialogue(self, exchange: Exchange, builder: FolderBuilder, channel: str, name: str) -> Dialogue:
        dialogue = super().dialogue(exchange, builder, channel, name)
        for each in dialogue.interactions:
            assert each.request
            each.name = each.request.get("topic", "subscribe")
        return dialogue

    def reply(self, message: CapturedMessage, request: Interaction | None, dialogue: Dialogue) -> Spec:
        spec = super().reply(message, request, dialogue)
        return {**spec, "name": message.get("topic", "response")} if "body" in spec else spec

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """The device hears every topic, so that a message which was not recorded fails the test."""
        quiet = {id(e) for d in dialogues for e in d.interactions if e.when.get("packet") and not e.outputs}
        for dialogue in dialogues:
            dialogue.interactions = [each for each in dialogue.interactions if id(each) not in quiet]
        super().write(dialogues, builder)
        topics = (each.get("topic", "") for one in dialogues for each in one.unplaced if each.from_client)
        reserved = dict.fromkeys(f"{topic.partition('/')[0]}/#" for topic in topics if topic.startswith("$"))
        filters = ["#", *({"$exact": each} if "{" in each else each for each in reserved)]
        builder.document[self.name] = {"subscribe": filters, **builder.document.get(self.name, {})}

    def request(self, when: Spec, exact: Exact) -> Message:
        raise Unsendable("a message on MQTT is a command to all who hear it")


def _in_order(exchanges: list[Exchange]) -> list[tuple[int, CapturedMessage]]:
    """The messages in time order, each with the number of its connection."""
    found = [(n, each) for n, one in enumerate(exchanges) for each in one.messages if each.kind == "message"]
    return sorted(found, key=lambda pair: pair[1].time)


def _of_the_device(exchanges: list[Exchange]) -> list[CapturedMessage]:
    """The messages of the device's own connections, on which it is the client."""
    messages = (each for _, each in _in_order(exchanges) if not each.get("packet"))
    return [replace(each, from_client=not each.from_client) for each in messages]


def _of_the_clients(exchanges: list[Exchange]) -> list[CapturedMessage]:
    """The clients' messages, less what the replaying broker will do by itself: pass one on, and keep a retained one.

    What was retained before the recording goes first, so that the device publishes it when it starts.
    """
    start = min(each.time for each in exchanges) - 0.001
    first: list[CapturedMessage] = []
    rest: list[CapturedMessage] = []
    seen, retained = set[str](), set[str]()
    # For each topic and payload: when it last came, and the connections that have been sent it since.
    latest: dict[tuple[str, bytes], tuple[float, set[int]]] = {}
    for number, each in _in_order(exchanges):
        topic, key = each.get("topic"), (each.get("topic"), each.body)
        time, told = latest.get(key, (-float("inf"), set()))
        if each.from_client:
            latest[key] = each.time, set()
            rest.append(each)
        elif each.get("retain"):
            retained.add(topic)
            first += [] if topic in seen else [replace(each, time=start)]
        elif each.time - time < _COPY_SECONDS and number not in told:
            told.add(number)
        else:
            latest[key] = each.time, {number}
            rest.append(each)
        if each.get("retain") or not each.from_client:
            seen.add(topic)
    # A subscriber is not told that a live message is retained, but those on a topic usually all are.
    return first + [
        replace(each, fields={**each.fields, "retain": True}) if each.get("topic") in retained else each
        for each in rest
    ]


def _trimmed(messages: list[CapturedMessage]) -> list[CapturedMessage]:
    """The messages with only the fields that a rule is to test or give. A reply to a response topic needs no topic."""
    found, response_topics = [], set()
    for each in messages:
        given = {name: value for name, value in each.get("properties", {}).items() if name in FORWARDED}
        names = ("topic", "packet", "filters") if each.from_client else ("topic", "qos", "retain")
        fields = {name: each.get(name) for name in names if each.get(name)}
        if each.from_client:
            response_topics.add(given.get("response_topic"))
        else:
            if each.get("topic") in response_topics:
                del fields["topic"]
                given.pop("correlation_data", None)
            fields |= {"properties": given} if given else {}
        found.append(replace(each, fields=fields))
    return found
