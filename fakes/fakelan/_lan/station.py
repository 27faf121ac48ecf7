"""A running device: its life from boot to close. Everything here runs on the LAN's loop."""

import re
from asyncio import TimerHandle
from collections.abc import Callable, Mapping
from typing import Any

from .._engine.data import Merge, as_text, put
from .._engine.engine import Engine
from .._engine.faults import ActiveFault, FaultPlan
from .._engine.journal import Log
from .._engine.peer import deliver
from .._engine.rule import Endpoint, Layer, Timer
from .._engine.rules import Rules
from .._errors import FakelanError, FixtureError, UsageError
from .._fixtures.build import spoken_by
from .._fixtures.fixture import Fixture, Service
from .._transports.mdns import Advert
from .._transports.sockets import join
from .network import Network
from .ports import PROTOCOLS, Ports


def local_name(name: str) -> str:
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[-63:] or 'device'}.local"


class Station:
    """`host` is the address that the device gives out. `number` counts the devices of one fixture from 1."""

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
    ) -> None:
        self.network, self.name, self.host, self.ports = network, name, host, ports
        self.hostname = local_name(name)
        self.is_online = True
        self._identity, self._overrides, self._tls = identity, overrides, tls
        self._timers: dict[object, TimerHandle] = {}
        self._faults_added = 0
        rules = Rules(fixture.layer, fixture.index)
        self.engine = ports.engine = Engine(
            name, rules, network.clock, Log(network.journal_limit), ports.dial, owner
        )
        self.engine.is_expected = network.is_expected
        self.engine.log.watchers = network.watchers
        try:
            self.load(fixture)
        except BaseException:
            self.close()
            raise

    def prepare(self, fixture: Fixture) -> None:
        """Open the ports of `fixture`, and raise if it could not start. Rules and state stay as they are."""
        self.ports.fixture = fixture
        self.ports.open(fixture.protocols)
        if fixture.services:
            self.ports.numbers["mdns"] = self.network.mdns().port.port
        default = {"http", "tcp"} & fixture.protocols if self._tls else set()
        self.ports.secure(fixture.tls if self._tls is None else default)
        self._describe()
        scope = self.engine.scope()
        scope["state"] = self._first_state(fixture, {}, self._overrides)
        for service in fixture.services:
            self._advert(service, scope)

    def load(self, fixture: Fixture) -> None:
        """Start afresh from `fixture`, on the same ports."""
        self.prepare(fixture)
        self.fixture = fixture
        self.ports.use(fixture)
        self.layers = [fixture]
        self.network.changes += 1
        self.engine.rules = Rules(fixture.layer, fixture.index)
        self.engine.faults = []
        self._faults_added = 0
        for plan in fixture.layer.faults:
            self.add_fault(plan)
        self.reboot()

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
                state = (write.merge.into if write.merge else put)(
                    state, write.path(scope), write.value(scope)
                )
        except FakelanError as error:
            raise FixtureError(f"{fixture.name}: can't make its first state: {error}") from None
        return Merge().into(state, (), overrides) if overrides else state

    def reboot(self) -> None:
        """Back to the first state, online. Layers and faults stay."""
        self.ports.disconnect()
        state: dict[str, Any] = {}
        for fixture in self.layers:
            state = self._first_state(fixture, state, self._overrides if fixture is self.fixture else {})
        self.engine.boot(state)
        self.adverts()
        self._start()

    def _start(self) -> None:
        self.is_online = True
        self.ports.set_online(True)
        self._stop_timers()
        for fixture in self.layers:
            self._start_timers(fixture.layer)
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
            self._stop_timers()
            self.ports.set_online(False)
            self.ports.disconnect()
            self.engine.note("", "offline")

    def goodbye(self) -> None:
        if self.network.responder and self.is_online:
            self.network.responder.announce(self, goodbye=True)

    def lay(self, fixture: Fixture) -> None:
        """Lay rules, state and the rest over what the device has."""
        spec = fixture.spec
        is_framed, serves_files = (
            getattr(spec.tcp, "framing", "line") != "line",
            getattr(spec.http, "files", True),
        )
        if spec.ports or spec.fleet or is_framed or not serves_files:
            raise UsageError(
                "ports, fleet, framing and files are settled when a device is added, and can't be laid over"
            )
        state = self._first_state(fixture, self.engine.state, {})
        self.ports.open(fixture.protocols)
        self.ports.set_online(self.is_online)
        self.ports.secure(self.ports.secured | fixture.tls)
        self.ports.tcp_endpoint = fixture.tcp or self.ports.tcp_endpoint
        if fixture.services:
            self.ports.numbers["mdns"] = self.network.mdns().port.port
        self._describe()
        self.layers.append(fixture)
        self.network.changes += 1
        self.engine.rules.lay(fixture.layer)
        for plan in fixture.layer.faults:
            self.add_fault(plan)
        if self.is_online:
            self._start_timers(fixture.layer)
        self.write(lambda _: state)

    @property
    def spoken(self) -> set[str]:
        spoken = {protocol for fixture in self.layers for protocol in spoken_by(fixture)} - {"tls"}
        return spoken | self.ports.numbers.keys() | ({"tls"} if self.ports.secured else set())

    @property
    def websockets(self) -> list[Endpoint]:
        return [endpoint for fixture in self.layers for endpoint in fixture.websockets]

    @property
    def channels(self) -> set[str]:
        return {channel for fixture in self.layers for channel in fixture.channels}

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

    def _start_timers(self, layer: Layer) -> None:
        for timer in layer.timers:
            self._arm(timer, self.network.loop.aio.time() + timer.seconds)

    def _arm(self, timer: Timer, due: float) -> None:
        self._timers[timer.rule] = self.network.loop.aio.call_at(due, self._tick, timer, due)

    def _tick(self, timer: Timer, due: float) -> None:
        if timer.repeats:
            self._arm(timer, due + timer.seconds)
        deliver(self.engine.attempt(timer.rule))

    def _stop_timers(self) -> None:
        for handle in self._timers.values():
            handle.cancel()
        self._timers.clear()

    def service_types(self) -> list[str]:
        return [service.type for fixture in self.layers for service in fixture.services]

    def adverts(self) -> list[Advert]:
        return [self._advert(service) for fixture in self.layers for service in fixture.services]

    def _advert(self, service: Service, scope: Mapping[str, Any] | None = None) -> Advert:
        scope = scope or self.engine.scope()
        try:
            name = service.name(scope)
            values = {key: render(scope) for key, render in service.txt.items()}
            txt = tuple(
                (key if value is None else f"{key}={as_text(value)}").encode()
                for key, value in values.items()
            )
            if not 0 < len(name.encode()) <= 63:
                raise UsageError(f"an instance name has 1 to 63 bytes, got {name!r:.80}")
            if too_long := [entry for entry in txt if len(entry) > 255]:
                raise UsageError(f"a TXT entry has at most 255 bytes, got {too_long[0]!r:.40}...")
        except FakelanError as error:
            raise FixtureError(f"{service.place}: mdns: {error}") from None
        port = self.ports.numbers[service.port] if isinstance(service.port, str) else service.port
        return Advert(service.type, name, port or self.engine.facts["port"], txt)

    def close(self) -> None:
        self.is_online = False
        self._stop_timers()
        self.ports.close()
