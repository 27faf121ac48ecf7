"""A client's connection to a broker. Each packet and its answer pass the device's faults and its journal."""

from asyncio import TimerHandle
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from fakelan.protocol import (
    FRAME_BYTES,
    Connection,
    Effect,
    End,
    Endpoint,
    Event,
    Invalid,
    Message,
    Reply,
    deliver,
)

from . import packets
from .codec import TOPIC_ALIASES, MqttCodec
from .fields import Code, Violation
from .packets import packet
from .replies import addressed
from .router import FOR_EVER
from .session import Session, Subscription
from .topics import SHARED, first_match

if TYPE_CHECKING:
    from .agent import MqttAgent

_ACK_OF = (None, "puback", "pubrec")  # by QoS


class ClientConnection(Connection):
    """The broker's end of one client's connection.

    Work that must follow a reply, such as passing a message on, is that reply's `_then`, so a fault that delays
    or loses the reply also delays or loses the work. A client that `is_device` is one of the LAN's own: it needs
    no password, and what its faults garble does not fail the test.
    """

    codec: MqttCodec
    is_direct = False
    is_device = False
    session: Session | None = None
    window = 65_535
    _largest: int | None = None
    _watchdog: TimerHandle | None = None
    _heard = 0.0
    _is_over = False  # the close may have to wait for a fault, but nothing more is read

    def __init__(self, agent: "MqttAgent", *arguments: Any) -> None:
        super().__init__(*arguments)
        self._agent, self._router = agent, agent.router
        self.write = partial(agent.batch.write, self.stream)  # type: ignore[method-assign]
        self.codec.alias_limit = TOPIC_ALIASES

    def open(self, endpoint: Endpoint, opening: Message) -> None:
        """Journal the connection, without making it a subscriber: the device's pushes go through the router."""
        self.endpoint, self._farewell = Endpoint(self.protocol), opening.replace(kind="close")
        self.engine.send(self, opening, ())

    def received(self, data: bytes) -> None:
        self._heard = self.loop.time()
        with self._agent.batch:
            super().received(data)

    def take(self, event: Event) -> None:
        if self._is_over:
            return
        if isinstance(event, Message):
            try:
                self._take_packet(event)
            except Violation as error:
                self.take(self.codec.violation(str(error), error.code))
                self.finish(End.CLOSE)
        elif isinstance(event, Invalid):
            if not self.is_device:
                super().take(event if self.session else _before_connack(event))
        else:
            super().take(event)

    def _take_packet(self, message: Message) -> None:
        name, session = message.get("packet", "publish"), self.session
        if (name == "connect") != (session is None):
            why = "a second connect" if session else f"the first packet is a {name}, not a connect"
            raise Violation(why, Code.PROTOCOL_ERROR)
        if session is None:
            self._connect(message)
        elif name == "publish":
            self._publish(message, session)
        elif name in ("puback", "pubrec", "pubcomp"):
            if release := session.acknowledge(message):
                self.perform(self.codec.encode(release))
        elif name == "pubrel":
            self.perform([partial(self._complete, message.get("_id"), session)])
        elif name == "subscribe":
            self._subscribe(message, session)
        elif name == "unsubscribe":
            gone = [self._router.unsubscribe(session, each) for each in message.get("filters")]
            codes = [Code.SUCCESS if each else Code.NO_SUBSCRIPTION for each in gone]
            self._answer(message, packet("unsuback", _id=message.get("_id"), codes=codes))
        elif name == "pingreq":
            self._answer(message, packet("pingresp"))
        elif name == "disconnect":
            self._disconnect(message, session)
        else:
            raise Violation(f"a client can't send a {name} here", Code.PROTOCOL_ERROR)

    def _answer(self, message: Message, *replies: Reply) -> None:
        deliver(self.engine.send(self, message, replies))

    def _refusal(self, message: Message) -> int:
        users = self._agent.setting("users")
        if "authentication_method" in message.get("properties", {}):
            return Code.BAD_AUTHENTICATION_METHOD
        if not (message.get("client_id") or message.get("clean") or self.codec.version == 5):
            return Code.BAD_CLIENT_ID
        if users and not self.is_device:
            password = users.get(message.get("username"))
            if password is None or password.encode() != message.get("_password"):
                return Code.NOT_AUTHORIZED
        return Code.SUCCESS

    def _connect(self, message: Message) -> None:
        if code := self._refusal(message):
            self._is_over = True
            self._answer(message, packet("connack", code=code, close=True))
            return
        given, version = message.get("properties", {}), self.codec.version
        offered: dict[str, Any] = {"topic_alias_maximum": TOPIC_ALIASES, "maximum_packet_size": FRAME_BYTES}
        if not (client_id := message.get("client_id")):
            client_id = offered["assigned_client_identifier"] = self._router.new_client_id()
        session, is_present = self._router.attach(self, client_id, message.get("clean"))
        session.version, session.will = version, message.get("_will")
        kept = 0 if version == 5 or message.get("clean") else FOR_EVER
        session.expiry = given.get("session_expiry_interval", kept)
        self.session, self.address = session, client_id
        self._farewell = self._farewell.replace(client_id=client_id)
        self.window = given.get("receive_maximum", self.window)
        self._largest = given.get("maximum_packet_size")
        if message.get("keep_alive"):
            self._watch(1.5 * message.get("keep_alive"))
        reply = packet("connack", code=0, session_present=is_present, _then=session.resume)
        self._answer(message, reply.replace(properties=offered) if version == 5 else reply)

    def _watch(self, seconds: float, since: float | None = None) -> None:
        """Drop the client once it has been silent for so long (3.1.2.10)."""
        if since != self._heard:
            self._watchdog = self.loop.call_at(self._heard + seconds, self._watch, seconds, self._heard)
        elif self._agent.setting("keep_alive") is not False:
            why = f"silent for {seconds:g} s (keep_alive: false allows that)"
            self.engine.note(self.protocol, f"dropped {self.address}, {why}", self.address)
            self.dismiss(Code.KEEP_ALIVE_TIMEOUT)

    def _publish(self, message: Message, session: Session) -> None:
        fields, filters = vars(message), self._agent.filters
        if "subscription_identifiers" in fields.get("properties", ()):
            raise Violation("a client's message can't have a subscription identifier", Code.PROTOCOL_ERROR)
        topic, qos, number = fields["topic"], fields["qos"], fields["_id"]
        found = self._router.subscribers(topic)
        is_for_rules = bool(filters) and first_match(filters, topic) is not None
        values = {"subscribers": len(found), "_then": partial(self._pass_on, message, session)}
        if qos:
            code = Code.NO_SUBSCRIBERS if qos == 1 and not (found or is_for_rules) else Code.SUCCESS
            values |= {"packet": _ACK_OF[qos], "_id": number, "code": code}
        if is_for_rules and not (qos == 2 and number in session.received):
            self.perform(self.encode(Reply.of(values), message))
            deliver(self.engine.receive(message, self))
            return
        [(_, effects)] = self.engine.send(self, message, (Reply.of(values),))
        if self.queue or type(effects) is not tuple or effects[-1:] != (values["_then"],):
            self.perform(effects)
            return
        if qos:  # nothing is ahead of it and no fault has touched it, so it need not queue
            self.perform(effects[:-1])
        self._pass_on(message, session, found)

    def _pass_on(self, message: Message, session: Session, found: list[Subscription] | None = None) -> None:
        if message.get("qos") == 2:
            if message.get("_id") in session.received:
                return
            session.received.add(message.get("_id"))
        self._router.publish(message, session, found)

    def _complete(self, number: int, session: Session) -> None:
        code = Code.SUCCESS if number in session.received else Code.ID_NOT_FOUND
        session.received.discard(number)
        self.perform(self.codec.encode(packet("pubcomp", _id=number, code=code)))

    def _subscribe(self, message: Message, session: Session) -> None:
        [identifier] = message.get("properties", {}).get("subscription_identifiers", [None])
        asked = zip(message.get("filters"), message.get("_options"), strict=True)
        subscriptions = [Subscription(session, name, options, identifier) for name, options in asked]
        if any(each.options.no_local and each.filter.startswith(SHARED) for each in subscriptions):
            raise Violation("a shared subscription can't have the option no local", Code.PROTOCOL_ERROR)
        owed = [each for each in subscriptions if self._router.subscribe(each)]

        def send_retained() -> None:
            for each in owed:
                self._router.send_retained(each)

        codes = [each.options.qos for each in subscriptions]
        self._answer(message, packet("suback", _id=message.get("_id"), codes=codes, _then=send_retained))
        request = self.engine.scope(message)["request"]
        if rule := next((each for each in self._agent.on_subscribe if each.matcher.fits(request)), None):
            deliver(self.engine.attempt(rule, message, self))

    def _disconnect(self, message: Message, session: Session) -> None:
        expiry = message.get("properties", {}).get("session_expiry_interval", session.expiry)
        if expiry and not session.expiry:
            raise Violation("a session that ends with its connection can't be extended", Code.PROTOCOL_ERROR)
        session.expiry = expiry
        if message.get("code") == Code.SUCCESS:
            session.will = None
        self._is_over = True
        self._answer(message)
        self.perform([End.CLOSE])

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        fields = vars(reply)
        if then := fields.get("_then"):
            return (*self.codec.encode(reply), then) if "packet" in fields else (then,)
        if "_id" in fields or "packet" in fields or reply.raw or not self.session:
            return self.codec.encode(reply)
        return self._published(reply, request, self.session)

    def _published(self, reply: Message, request: Message | None, session: Session) -> Sequence[Effect]:
        """The effects that publish a rule's reply. This client's copy is bytes, for the rule's faults to act on."""
        effects: list[Effect] = []
        if message := addressed(reply, request):
            for copy in self._router.copies(message, session):
                if self._fits(copy) and (ready := session.admit(copy)):
                    effects += self.codec.encode(ready)
            effects.append(partial(self._router.publish, message, skip=session))
        return [*effects, End.CLOSE] if reply.close else effects

    def _fits(self, message: Reply) -> bool:
        return not self._largest or len(packets.write(message, 5)) <= self._largest

    def send(self, message: Reply) -> bool:
        if self._largest and not self._fits(message):
            return False
        [(_, effects)] = self.engine.send(self, None, (message,))
        self.perform(effects)
        return True

    def dismiss(self, code: int) -> None:
        if self.codec.version == 5:
            for data in self.codec.encode(packet("disconnect", code=code)):
                assert isinstance(data, bytes)
                self.write(data)
        self.finish(End.CLOSE)

    def finish(self, effect: Effect) -> None:
        self._agent.batch.flush()
        super().finish(effect)

    def lost(self) -> None:
        super().lost()
        if self._watchdog:
            self._watchdog.cancel()
        self.engine.send(self, self._farewell, ())
        if self.session and self.session.client is self:
            self._router.detach(self.session)


def _before_connack(event: Invalid) -> Invalid:
    """A broker sends no DISCONNECT until it has accepted the client (3.14)."""
    return event._replace(replies=[each for each in event.replies if each.get("packet") == "connack"])
