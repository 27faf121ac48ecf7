"""MQTT on one device. With an mqtt port, the device is a broker. Without one, it keeps itself joined to one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from fakelan.protocol import (
    Agent,
    Connection,
    Effect,
    Endpoint,
    Message,
    Protocol,
    Reply,
    Role,
    Rule,
    Runner,
    Scope,
    UsageError,
    deliver,
)

from .batch import Batch
from .codec import MqttCodec
from .connection import ClientConnection
from .member import Member, remote_of
from .pipe import PipeEnd, Pipes
from .replies import addressed
from .router import Router
from .topics import check_filter, filter_of

_Render = Callable[[Mapping[str, Any]], str]


@dataclass
class Setup:
    """One `mqtt` section. None stands for a key that it does not give."""

    users: Mapping[str, str] | None = None
    keep_alive: bool | None = None
    version: int | None = None
    broker: _Render | None = None
    client_id: _Render | None = None
    subscribe: Sequence[_Render] | None = None
    will: Callable[[Scope], Reply | None] | None = None
    endpoint: Endpoint | None = None


def _is_for_subscribe(rule: Rule) -> bool:
    return any((each.key, each.expected) == (("packet",), "subscribe") for each in rule.matcher.fixed)


class _Publisher(Runner):
    """The subscriber of a device that is a broker: what is pushed to it gets published."""

    address = "its subscribers"

    def __init__(self, agent: "MqttAgent") -> None:
        super().__init__(agent.device.lan.loop.aio)
        self._agent, self.dialect = agent, agent.protocol
        self.protocol, self.channels = "mqtt", ("mqtt",)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        message = addressed(reply, None)
        effects: list[Effect] = [partial(self._agent.router.publish, message)] if message else []
        return [*effects, self._agent.device.disconnect] if reply.close else effects

    def write(self, data: bytes) -> None:
        """A fault's noise has no connection to go on. The end that follows it drops them all."""

    def finish(self, effect: Effect) -> None:
        self._agent.device.disconnect()


class MqttAgent(Agent):
    """MQTT's agent on one device, whether that is a broker or a broker's client.

    `filters` are the topics that the device's rules hear. On a broker, `members` are the LAN's devices that
    join it each time that it comes back.
    """

    router: Router

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.batch = Batch()
        self.filters: list[str] = []
        self.on_subscribe: list[Rule] = []  # the rules for that packet, in the order to try them
        self.members: dict[Member, None] = {}
        self._boot: object = None
        self._member: Member | None = None
        self._publisher: _Publisher | None = None
        self._ends: dict[PipeEnd, None] = {}

    @property
    def protocol(self) -> Protocol:
        return self.device.known["mqtt"]

    @property
    def is_broker(self) -> bool:
        return any(slot.protocol.name == "mqtt" for slot in self.device.ports.slots.values())

    @cached_property
    def pipes(self) -> Pipes:
        return Pipes(self.device.lan.loop.aio, self.device.lan.loop.soon)

    def setting(self, name: str) -> Any:
        """One value of `Setup`, from the last section that gives it."""
        values = (getattr(setup, name) for setup in reversed(self.device.setups("mqtt")))
        return next((value for value in values if value is not None), None)

    def check(self, setups: Sequence[Setup], scope: Mapping[str, Any]) -> None:
        for setup in setups:
            for render in setup.subscribe or ():
                check_filter(render(scope))
            if self.is_broker:
                if setup.broker or setup.will:
                    raise UsageError("a device with an mqtt port is a broker, so it has no broker or will")
            elif setup.users:
                raise UsageError(
                    "only a broker has users: give the device an mqtt port, or set those of lan.mqtt"
                )
            else:
                remote_of(setup.broker, scope, self.device.lan.allow)
                for part in filter(None, list[Any]((setup.client_id, setup.will))):
                    part(scope)

    def update(self) -> None:
        device, setups = self.device, self.device.setups("mqtt")
        if not setups:
            return
        scope, own = device.engine.scope(), device.fixture.setups.get("mqtt")
        self.check(setups, scope)
        filters = [render(scope) for setup in setups for render in setup.subscribe or ()]
        # The device file's `subscribe` stands for its own rules, but not for those that a test adds.
        rules = device.engine.rules.so_far()()
        is_listed = own and own[0].subscribe is not None
        filters += filter(None, (filter_of(rule) for rule in rules if rule.order < 0 or not is_listed))
        self.filters = list(dict.fromkeys(filters))
        self.on_subscribe = sorted(filter(_is_for_subscribe, rules), key=lambda rule: rule.order)
        if device.is_online and not self.is_broker:
            self._member = self._member or Member(self)
            self._member.update()

    def arrive(self) -> None:
        self.update()
        if not self.is_broker:
            return
        engine, loop = self.device.engine, self.device.lan.loop
        self._publisher = publisher = _Publisher(self)
        if self._boot is not engine.uses:  # it has booted, and so has forgotten everything
            if self._boot is not None:
                self.router.close()
            self._boot = engine.uses
            self.router = Router(loop.aio, loop.soon, partial(engine.note, "mqtt"), self._journal)
        if endpoint := self.setting("endpoint"):
            publisher.endpoint, publisher.opening = endpoint, Message(protocol="mqtt", kind="connect")
            deliver(engine.connect(publisher))
        else:
            engine.subscribers[publisher] = publisher
        for member in list(self.members):
            member.join()

    def _journal(self, will: Message) -> None:
        if self._publisher:
            self.device.engine.send(self._publisher, will, ())

    def accept(self, *arguments: Any) -> Connection:
        return ClientConnection(self, *arguments)

    def connect_inside(self) -> PipeEnd | None:
        """A device's end of a new connection to this broker, if that is online."""
        if not self._publisher:
            return None
        near, far = self.pipes.pair()
        self._ends = {**{each: None for each in self._ends if not each.closing}, far: None}
        connection = ClientConnection(
            self, self.device.engine, far, self.protocol, MqttCodec(Role.DEVICE), None
        )
        connection.is_device, connection.is_swept = True, False
        connection.open(Endpoint("mqtt"), Message(protocol="mqtt", kind="connect"))
        return near

    def leave(self) -> None:
        self.batch.flush()

    def disconnect(self) -> None:
        while self._ends:
            self._ends.popitem()[0].close()
        if self._member:
            self._member.drop()

    def stop(self) -> None:
        if self._member:
            self._member.stop()
        if self._publisher:
            self._publisher.stop()
            self.device.engine.subscribers.pop(self._publisher, None)
        self._member = self._publisher = None
