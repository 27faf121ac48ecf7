"""A running device: its life from boot to close. Everything here runs on the LAN's loop."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._engine.codec import Codec, Role
from .._engine.data import Merge, as_text, put
from .._engine.engine import Engine
from .._engine.faults import TLS, ActiveFault, FaultPlan
from .._engine.jinja import TemplateError
from .._engine.journal import Log
from .._engine.message import Message
from .._engine.peer import deliver
from .._engine.rule import Endpoint, Rule
from .._engine.rules import Rules
from .._errors import FakelanError, FixtureError, UsageError
from .._format.build import Under
from .._format.fixture import Fixture
from .._format.protocol import Protocol
from .._net.addresses import is_allowed, is_for_many, join
from .._net.connection import Connection
from .._net.datagram import Address, DatagramPeer
from .dialling import dial
from .extensions import Agent
from .lan_server import LanServer
from .layers import Layers
from .mapping import device_host
from .naming import local_name
from .ports import Ports
from .slots import RealPorts, Slot, check_port_names, real_ports, slots
from .timers import Timers


@dataclass(frozen=True)
class Placement:
    """What sets one device apart from the others of its fixture.

    It binds `bound`, and gives out `host`. `identity` has its `mac` and its `number`, from 1. `state` is
    merged into its first state. The rest is as in `Lan.add`.
    """

    name: str
    bound: str
    host: str
    identity: Mapping[str, Any]
    state: dict[str, Any] = field(default_factory=dict)
    ports: Mapping[str, int] = field(default_factory=dict)
    real_ports: RealPorts | None = None
    hostnames: tuple[str, ...] = ()
    tls: bool | None = None


class DeviceServer:
    """The running side of a `Device`: its engine, its ports, its timers and its protocols' agents.

    `layers` are its fixture and those that a test has laid over it. `as_request` is for the engine.
    """

    fixture: Fixture
    main: Slot  # the port that its URL has

    def __init__(
        self, lan: LanServer, fixture: Fixture, placement: Placement, as_request: Callable[..., Any]
    ) -> None:
        self.lan, self._placement = lan, placement
        self.name, self.host, self.hostnames = placement.name, placement.host, placement.hostnames
        self.hostname = local_name(self.name)
        self.is_online = True
        self.layers = Layers()
        self.known = fixture.known
        self._agents: dict[str, Agent] = {}
        self._faults_added = 0
        self.engine = Engine(self.name, lan.clock, Log(lan.journal_limit), partial(dial, self), as_request)
        self.engine.is_expected = lan.is_expected
        self.engine.is_reached_by_name = lambda: lan.map.is_intercepted
        self.engine.log.watchers = lan.watchers
        if lan.trouble_source:
            self.engine.trouble_sources.append(lan.trouble_source(self))
        self.ports = Ports(
            lan.loop,
            self.engine,
            placement.bound,
            placement.ports,
            self._codec,
            self._endpoint,
            self._accept_of,
        )
        self._timers = Timers(lan.loop.aio, self.engine)
        try:
            self.load(fixture)
        except BaseException:
            self.close()
            raise

    def prepare(self, fixture: Fixture) -> dict[str, Any]:
        """Open the ports of `fixture` and give its first state, or raise. Rules and state stay as they are."""
        self._real = real_ports(fixture, self._placement.real_ports)
        planned = slots(fixture.known, fixture.protocols, self._real, fixture.tls, self._placement.tls)
        check_port_names("ports", self._placement.ports, {**fixture.known.by_port_name, **planned})
        self._open(fixture, planned)
        scope = self.engine.scope()
        scope["state"] = state = self._first_state(fixture, {}, self._placement.state)
        if fixture.subject and self.ports.tls:
            self.ports.tls._set_subject(as_text(fixture.subject(scope)))
        for name, setups in fixture.setups.items():
            if fixture.known[name].agent:
                try:
                    self.agent(fixture.known[name]).check(setups, scope)
                except (TemplateError, UsageError) as error:
                    raise FixtureError(f"{fixture.name}: {name}: {error}") from None
        return state

    def load(self, fixture: Fixture) -> None:
        """Start afresh from `fixture`, on the same ports."""
        state = self.prepare(fixture)
        self.fixture, self.layers = fixture, Layers()
        self.test_rules: list[Rule] = []  # from `Device.on`
        self.engine.rules = Rules(fixture.layer, fixture.index)
        self.engine.faults, self._faults_added = [], 0
        self._add_layer(fixture)
        self._boot(state)

    def lay(self, fixture: Fixture) -> None:
        """Lay rules, state and the rest over what the device has."""
        spec = fixture.spec
        if spec.ports or spec.hostnames or spec.certificate or spec.fleet:
            raise UsageError(
                "hostnames, certificate, ports and fleet are settled when a device is added, and can't be laid over"
            )
        state = self._first_state(fixture, self.engine.state, {})
        secured = fixture.tls | {slot.protocol.name for slot in self.ports.slots.values() if slot.is_secure}
        tls = None if secured else False
        self._open(fixture, slots(fixture.known, fixture.protocols, self._real, secured, tls))
        self.ports.set_online(self.is_online)
        self.lan.needs_its_thread |= fixture.boots_with_user_code
        self.engine.rules.lay(fixture.layer)
        self._add_layer(fixture)
        if self.is_online:
            self._timers.start(fixture.layer.timers)
        self.write(lambda _: state)
        self.update_agents()

    def update_agents(self) -> None:
        for agent in list(self._agents.values()):
            agent.update()

    def _add_layer(self, fixture: Fixture) -> None:
        self.layers.add(fixture)
        self.known = fixture.known
        for plan in fixture.layer.faults:
            self.add_fault(plan)
        for name in fixture.protocols:
            if self.known[name].agent:
                self.agent(self.known[name])
        self.publish()

    def publish(self) -> None:
        """Tell interception of the ports and names that the device has now."""
        self.lan.map.put(self, device_host(self))

    def _open(self, fixture: Fixture, planned: Mapping[str, Slot]) -> None:
        ports = self.ports
        ports.open(planned)
        if ports.is_secured and not ports.tls:
            from .._net.certificates import Tls

            ports.tls = Tls(self.lan.authority(), [self.host, self.hostname, "localhost", *self.hostnames])
        for name in fixture.protocols:
            if fixture.known[name].service:
                ports.numbers[name] = self.lan.service(fixture.known[name]).number
        self.describe(fixture)

    def add_tls_port(self, protocol: str, real: int) -> int:
        """Open a further port for a protocol, with TLS, unless it is open already. Gives its number."""
        name = f"{protocol}_{real}"
        self._open(self.fixture, {name: Slot(self.known[protocol], real, True)})
        self.ports.set_online(self.is_online)
        self.publish()
        return self.ports.numbers[name]

    def describe(self, fixture: Fixture) -> None:
        """Work out what templates see as `device`."""
        ports = self.ports
        main = next(name for name in fixture.known.by_port_name if name in ports.slots)
        self.main, address = ports.slots[main], join(self.host, ports.numbers[main])
        self.engine.info = {
            **self._placement.identity,
            "name": self.name,
            "hostname": self.hostname,
            "host": self.host,
            "port": ports.numbers[main],
            "ports": ports.numbers,
            "address": address,
            "url": f"{self.main.scheme}://{address}",
        }

    def _first_state(
        self, fixture: Fixture, state: dict[str, Any], overrides: dict[str, Any]
    ) -> dict[str, Any]:
        scope = {"device": {**self.engine.info, "uptime": 0}, "now": self.lan.clock.now()}
        try:
            for write in fixture.state + (fixture.fleet if self._placement.identity["number"] > 1 else []):
                scope["state"] = state
                change = write.merge.into if write.merge else put
                state = change(state, write.path(scope), write.value(scope))
        except FakelanError as error:
            raise FixtureError(f"{fixture.name}: can't make its first state: {error}") from None
        return Merge().into(state, (), overrides) if overrides else state

    def setups(self, protocol: str) -> list[Any]:
        """What the protocol's sections gave on loading: the fixture's first, then the test's."""
        return self.layers.setups.get(protocol, [])

    def agent(self, protocol: Protocol) -> Agent:
        if protocol.name not in self._agents:
            assert protocol.agent
            self._agents[protocol.name] = protocol.agent(self)
        return self._agents[protocol.name]

    def _codec(self, name: str, opening: Message | None) -> tuple[Protocol, Codec]:
        setup = next(iter(self.setups(name)), None)
        return self.known[name], self.known[name].codec(Role.DEVICE, setup, opening)

    def _accept_of(self, protocol: Protocol) -> Callable[..., Connection]:
        return self.agent(protocol).accept if protocol.agent else Connection

    def _endpoint(self, protocol: str) -> Endpoint:
        own = [each for each in self.layers.endpoints if each.protocol == protocol]
        return own[-1] if own else Endpoint(protocol)

    def datagram_peer(self, protocol: str, target: Address) -> DatagramPeer:
        """A peer that the device sends to from its first port for this protocol, which is opened if need be."""
        if protocol not in self.ports.services:
            self.ports.open(slots(self.known, [protocol], self._real, (), None))
            self.publish()
        service = self.ports.services[protocol]
        if is_for_many(target[0]) and is_allowed(target[0], self.lan.allow):
            service.port.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        return service.new_peer(target)

    @property
    def spoken(self) -> set[str]:
        """What a fault on it may be for. Any thread may ask."""
        names, ports = self.layers.spoken - {TLS.name}, list(self.ports.slots.values())
        for slot in ports:
            names.update([slot.protocol.name, TLS.name] if slot.is_secure else [slot.protocol.name])
        return names

    @property
    def under(self) -> Under:
        layers = self.layers
        return Under(self.known, self.spoken, {*layers.channels}, [*self.engine.state], [*layers.endpoints])

    def reboot(self) -> None:
        """Back to the first state, online. Layers and faults stay."""
        state: dict[str, Any] = {}
        for fixture in self.layers.fixtures:
            state = self._first_state(
                fixture, state, self._placement.state if fixture is self.fixture else {}
            )
        self._boot(state)

    def _boot(self, state: dict[str, Any]) -> None:
        self._stop()
        self.engine.boot(state)
        self._start()

    def _start(self) -> None:
        self.is_online = True
        self.ports.set_online(True)
        for fixture in self.layers.fixtures:
            self._timers.start(fixture.layer.timers)
        for agent in list(self._agents.values()):
            agent.arrive()

    def _stop(self) -> None:
        self._timers.stop()
        self.disconnect()
        for agent in self._agents.values():
            agent.stop()

    def disconnect(self) -> None:
        self.ports.disconnect()
        for agent in self._agents.values():
            agent.disconnect()

    def online(self) -> None:
        if not self.is_online:
            self.engine.note("", "online")
            self._start()

    def offline(self) -> None:
        if self.is_online:
            self.leave()
            self.is_online = False
            self.ports.set_online(False)
            self._stop()
            self.engine.note("", "offline")

    def leave(self) -> None:
        """Say goodbye, on the protocols that have a way to."""
        for agent in list(self._agents.values()) if self.is_online else ():
            agent.leave()

    def refuses(self, port: str) -> bool:
        """Whether a client that is about to connect to this port is turned away. Any thread may ask."""
        if self.is_online and not self.engine.may_refuse:
            return False
        return self.lan.loop.call(partial(self.ports.refuses, port, self.is_online), settle=False)

    def write(self, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self.engine.set_state(change(self.engine.state))
        if self.is_online:
            deliver(self.engine.flush([]))

    def add_fault(self, plan: FaultPlan) -> ActiveFault:
        self._faults_added += 1
        fault = ActiveFault(plan, f"{self.lan.seed}/{self.name}/{self._faults_added}")
        self.engine.faults.append(fault)
        return fault

    def release(self, fault: ActiveFault) -> None:
        self.engine.faults = [each for each in self.engine.faults if each is not fault]
        fault.gate.open()

    def close(self) -> None:
        self.is_online = False
        self.lan.map.remove(self)
        self._stop()
        self.ports.close()
