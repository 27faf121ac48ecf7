"""A running device: its life from boot to close. Everything here runs on the LAN's loop."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from .._engine.data import Merge, as_text, put
from .._engine.engine import Engine
from .._engine.faults import ActiveFault, FaultPlan
from .._engine.journal import Log
from .._engine.peer import deliver
from .._engine.rule import Endpoint
from .._engine.rules import Rules
from .._errors import FakelanError, FixtureError, UsageError
from .._format.build import spoken_by
from .._format.fixture import Fixture
from .._net.addresses import join
from .._net.mdns import Advert
from .adverts import advert
from .mapping import device_host
from .network import Network
from .ports import PROTOCOLS, Ports
from .timers import Timers


def local_name(name: str) -> str:
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[-63:] or 'device'}.local"


class Station:
    """`host` is the address that the device gives out. `identity` has its `mac` and its `number`, from 1."""

    def __init__(
        self,
        network: Network,
        fixture: Fixture,
        name: str,
        host: str,
        ports: Ports,
        identity: Mapping[str, Any],
        overrides: dict[str, Any],
        tls: bool | None,
        owner: object,
        hostnames: tuple[str, ...] = (),
    ) -> None:
        self.network, self.name, self.host, self.ports = network, name, host, ports
        self.hostname = local_name(name)
        self.hostnames = hostnames
        self.is_online = True
        self._identity, self._overrides, self._tls = identity, overrides, tls
        self._faults_added = 0
        self.engine = ports.engine = Engine(
            name, network.clock, Log(network.journal_limit), ports.dial, owner
        )
        ports.opened = self.publish
        self._timers = Timers(network.loop.aio, self.engine)
        self.engine.is_expected = network.is_expected
        self.engine.log.watchers = network.watchers
        try:
            self.load(fixture)
        except BaseException:
            self.close()
            raise

    def prepare(self, fixture: Fixture) -> dict[str, Any]:
        """Open the ports of `fixture` and give its first state, or raise. Rules and state stay as they are."""
        self.ports.fixture = fixture
        default = {"http", "tcp"} & fixture.protocols if self._tls else set()
        self._open(fixture, fixture.tls if self._tls is None else default)
        scope = self.engine.scope()
        scope["state"] = state = self._first_state(fixture, {}, self._overrides)
        for service in fixture.services:
            advert(service, scope)
        if fixture.subject and self.ports.tls:
            self.ports.tls._set_subject(as_text(fixture.subject(scope)))
        return state

    def load(self, fixture: Fixture) -> None:
        """Start afresh from `fixture`, on the same ports."""
        state = self.prepare(fixture)
        self.fixture = fixture
        self.ports.use(fixture)
        self.layers: list[Fixture] = []
        self.websockets: list[Endpoint] = []
        self.channels: set[str] = set()
        self._spoken: set[str] = set()
        self._add_layer(fixture)
        self.engine.rules = Rules(fixture.layer, fixture.index)
        self.engine.faults = []
        self._faults_added = 0
        for plan in fixture.layer.faults:
            self.add_fault(plan)
        self._boot(state)

    def _add_layer(self, fixture: Fixture) -> None:
        self.layers.append(fixture)
        self.websockets += fixture.websockets
        self.channels |= fixture.channels
        self._spoken |= spoken_by(fixture) - {"tls"}
        self.publish()

    def publish(self) -> None:
        """Tell interception of the ports and names that the device has now."""
        self.network.map.put(self, device_host(self))

    def _open(self, fixture: Fixture, secured: set[str]) -> None:
        self.ports.open(fixture.protocols)
        self.ports.secure(secured)
        if fixture.services:
            self.ports.numbers["mdns"] = self.network.mdns().port.port
        self._describe()

    def _describe(self) -> None:
        numbers = self.ports.numbers
        main = next(protocol for protocol in PROTOCOLS if protocol in numbers)
        address = join(self.host, numbers[main])
        scheme = "https" if main == "http" and main in self.ports.secured else main
        self.engine.facts = {
            **self._identity,
            "name": self.name,
            "hostname": self.hostname,
            "host": self.host,
            "port": numbers[main],
            "ports": numbers,
            "address": address,
            "url": f"{scheme}://{address}",
        }

    def _first_state(
        self, fixture: Fixture, state: dict[str, Any], overrides: dict[str, Any]
    ) -> dict[str, Any]:
        scope = {"device": {**self.engine.facts, "uptime": 0}, "now": self.network.clock.now()}
        try:
            for write in fixture.state + (fixture.fleet if self._identity["number"] > 1 else []):
                scope["state"] = state
                change = write.merge.into if write.merge else put
                state = change(state, write.path(scope), write.value(scope))
        except FakelanError as error:
            raise FixtureError(f"{fixture.name}: can't make its first state: {error}") from None
        return Merge().into(state, (), overrides) if overrides else state

    def reboot(self) -> None:
        """Back to the first state, online. Layers and faults stay."""
        state: dict[str, Any] = {}
        for fixture in self.layers:
            state = self._first_state(fixture, state, self._overrides if fixture is self.fixture else {})
        self._boot(state)

    def _boot(self, state: dict[str, Any]) -> None:
        self.ports.disconnect()
        self.engine.boot(state)
        self._start()

    def _start(self) -> None:
        self.is_online = True
        self.ports.set_online(True)
        self._timers.stop()
        for fixture in self.layers:
            self._timers.start(fixture.layer.timers)
        if self.network.responder:
            self.network.responder.announce(self)

    def online(self) -> None:
        if not self.is_online:
            self.engine.note("", "online")
            self._start()

    def offline(self) -> None:
        if self.is_online:
            self.goodbye()
            self.is_online = False
            self._timers.stop()
            self.ports.set_online(False)
            self.ports.disconnect()
            self.engine.note("", "offline")

    def goodbye(self) -> None:
        if self.network.responder and self.is_online:
            self.network.responder.announce(self, goodbye=True)

    def lay(self, fixture: Fixture) -> None:
        """Lay rules, state and the rest over what the device has."""
        spec = fixture.spec
        is_framed = getattr(spec.tcp, "framing", "line") != "line"
        serves_files = getattr(spec.http, "files", True)
        if spec.ports or spec.hostnames or spec.certificate or spec.fleet or is_framed or not serves_files:
            raise UsageError(
                "hostnames, certificate, ports, fleet, framing and files are settled when a device is added, "
                "and can't be laid over"
            )
        state = self._first_state(fixture, self.engine.state, {})
        self._open(fixture, self.ports.secured | fixture.tls)
        self.ports.set_online(self.is_online)
        self.ports.tcp_endpoint = fixture.tcp or self.ports.tcp_endpoint
        self._add_layer(fixture)
        self.engine.rules.lay(fixture.layer)
        for plan in fixture.layer.faults:
            self.add_fault(plan)
        if self.is_online:
            self._timers.start(fixture.layer.timers)
        self.write(lambda _: state)

    @property
    def spoken(self) -> set[str]:
        return self._spoken | self.ports.numbers.keys() | ({"tls"} if self.ports.secured else set())

    def write(self, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self.engine.state = change(self.engine.state)
        if self.is_online:
            deliver(self.engine.flush([]))

    def add_fault(self, plan: FaultPlan) -> ActiveFault:
        self._faults_added += 1
        fault = ActiveFault(plan, f"{self.network.seed}/{self.name}/{self._faults_added}")
        self.engine.faults.append(fault)
        return fault

    def release(self, fault: ActiveFault) -> None:
        self.engine.faults = [each for each in self.engine.faults if each is not fault]
        fault.gate.open()

    def service_types(self) -> list[str]:
        return [service.type for fixture in self.layers for service in fixture.services]

    def adverts(self) -> list[Advert]:
        scope = self.engine.scope()
        return [advert(service, scope) for fixture in self.layers for service in fixture.services]

    def close(self) -> None:
        self.is_online = False
        self._timers.stop()
        self.network.map.remove(self)
        self.ports.close()
