"""A LAN of devices, from its start to the verdict on its traffic."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Self, Unpack

from .._clock.clock import Clock
from .._engine.data import plain
from .._engine.journal import Entry
from .._errors import TrafficError, UsageError
from .._format import sources
from .._format.fixture import Fixture
from .._format.protocols import Protocols, built_in
from .._intercept.lan_map import allowed_by
from .._intercept.own import own_address as new_address
from .._intercept.own import ports_to_bind
from .._limits import JOURNAL_ENTRIES
from .._net.addresses import dialled, host_names, literal
from .._net.loop import Loop
from .._net.sockets import out_of_descriptors
from .._recording.sources import load
from .._table import ServicePorts, Services
from . import report, slots
from .arguments import JournalWhen
from .broker import Broker
from .device import Device
from .device_server import DeviceServer, Placement
from .journal import caller, selector
from .lan_server import LanServer
from .naming import free_name
from .request import request_for
from .slots import RealPorts
from .waiting import forgotten

if TYPE_CHECKING:
    from .._intercept.reach import Reach
    from .._recording.live.options import Record

_RECORD_MODES = ("none", "once", "new_episodes", "all")
_open: list["Lan"] = []


class Lan(Services[Broker]):
    """A set of fake devices, served from one background thread until it is closed.

    Leaving its `with` block closes it, and raises `TrafficError` if a message went unmatched or a rule failed.

    - `host` is the address that devices bind, and `advertise` the one that they give out, if it differs.
    - `allow` lists the hosts and networks outside loopback that devices may send to.
    - `reach` leads this process's clients to the devices' real ports and names, and blocks all but `allow`.
    - `seed` decides the faults that go by chance.
    - `folders` are searched for a device's name before the bundled devices.
    - `record_mode` says when a device added with `record` is recorded: none, once, new_episodes or all.
    """

    def __init__(
        self,
        *,
        clock: Clock | None = None,
        host: str = "127.0.0.1",
        advertise: str | None = None,
        allow: Collection[str] = (),
        reach: bool = False,
        seed: int = 0,
        folders: Sequence[str | os.PathLike[str]] = sources.FOLDERS,
        journal_limit: int = JOURNAL_ENTRIES,
        record_mode: str = "none",
        **service_ports: Unpack[ServicePorts],
    ) -> None:
        if unknown := service_ports.keys() - ServicePorts.__annotations__.keys():
            raise TypeError(f"Lan() got an unexpected keyword argument {min(unknown)!r}")
        wanted: dict[str, Any] = {name.removesuffix("_port"): port for name, port in service_ports.items()}
        if record_mode not in _RECORD_MODES:
            raise UsageError(f"record_mode is none, once, new_episodes or all, not {record_mode!r}")
        if type(journal_limit) is not int or journal_limit < 1:
            raise UsageError(f"journal_limit is a whole number from 1, not {journal_limit!r}")
        self._record_mode, self._wanted = record_mode, wanted
        self._takes: dict[Any, Any] = {}  # by folder; pytest shares them among the tests of a run
        self._has_failed = False  # its test, of which no recording is saved then
        self._recordings: dict[Device, Callable[[], None]] = {}  # the call that ends each
        self.clock = clock or Clock()
        self.seed = seed
        self._host, self._advertise = literal(host), advertise and literal(advertise)
        self._folders = [folders] if isinstance(folders, str | os.PathLike) else folders
        self._devices: dict[str, Device] = {}
        self._removed: list[DeviceServer] = []
        self._copies: Counter[object] = Counter()
        self._lines: deque[Entry] = deque(maxlen=1000)
        self._errors: list[BaseException | str] = []
        try:
            self._loop = Loop(self.clock, self._note_error)
        except OSError as error:
            raise UsageError(f"can't start a LAN: {out_of_descriptors(error) or error}") from None
        allowed = [allow] if isinstance(allow, str) else allow
        self._server = LanServer(self._loop, self.clock, self._host, wanted, allowed, seed, journal_limit)
        self._server.shared = lambda protocol: self.shared(protocol)._server
        self._server.folders = self._folders
        self._shared: dict[str, Device] = {}
        self._reach: Reach | None = None
        if reach:
            from .._intercept import reach as interception

            self._reach = interception.Reach(self._server.map)
        allowed_by[self] = self._server.allow
        _open.append(self)

    @staticmethod
    def current() -> "Lan | None":
        """The open LAN that was started last."""
        return _open[-1] if _open else None

    @property
    def devices(self) -> dict[str, Device]:
        """By name."""
        return dict(self._devices)

    def service(self, protocol: str) -> tuple[str, int]:
        """The address and port that the LAN's devices share for a protocol. It starts if need be."""
        self._loop.require_running()
        found = self._known().including([protocol]).named(protocol)
        if found.shared_device:
            return (device := self.shared(protocol)).host, device.port
        if not found.service:
            raise UsageError(f"each device has a {protocol} port of its own: see device.ports")
        return self._given_out(self._host), self._server.service_from_any_thread(found).number

    def shared(self, protocol: str) -> Device:
        """The device that the LAN's others share for a protocol, such as its broker. It starts if need be."""

        def start() -> Device:
            device = self._shared.get(protocol)
            if device is None or self._devices.get(device.name) is not device:
                found = self._known().including([protocol]).named(protocol)
                if not found.shared_device:
                    raise UsageError(f"a LAN has no shared device for {protocol}")
                ports = {protocol: port} if (port := self._wanted.get(protocol)) else {}
                device = self._start(
                    sources.shared_fixture(found), ports=ports, device=found.shared_device[1]()
                )
                self._shared[protocol] = device
            return device

        self._loop.require_running()
        return self._server.call_here(start, settle=False)

    def _known(self) -> Protocols:
        return built_in().union(device._server.known for device in list(self._devices.values()))

    def add(
        self,
        source: sources.Source | None = None,
        *,
        name: str | None = None,
        fixtures: str | os.PathLike[str] | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        real_ports: RealPorts | None = None,
        tls: bool | None = None,
        hostnames: Collection[str] = (),
        pick: str | None = None,
        own_address: bool = False,
        record: "str | Record | None" = None,
    ) -> Device:
        """Start a device. Its sockets answer when this returns.

        `source` is a name under test/fixtures, a bundled name, a folder, a capture file, or a mapping with what
        a device file would hold. Without one, the device has no rules yet. `fixtures` is a folder of data files
        to lay over the device's own, and `state` is merged into its first state. `ports` asks for fixed ports, by
        protocol. `hostnames` lead to the device, beside those in its file. `pick` chooses one host of a capture.
        With `own_address`, the device takes a loopback address of its own and binds its real ports there.
        `record` is the real device, for the LAN's `record_mode`.
        """
        if record is not None:
            from .recording import InTest

            recorder = InTest(self, source, record)
            if recorder.is_wanted:
                return recorder.start(name, fixtures, state, host, ports, own_address)
            found = recorder.load(fixtures)
        elif source is None or isinstance(source, Mapping):
            found = {"": sources.from_mapping(source or {}, caller(), fixtures)}
        else:
            found = load(sources.locate(source, self._folders), fixtures)
        fixture = sources.choose(found, pick)
        if own_address:
            host, ports = self._own_address(fixture, host, ports, real_ports, tls)
        return self._start(fixture, name, state, host, ports, tls, hostnames, real_ports)

    def _own_address(
        self,
        fixture: Fixture,
        host: str | None,
        ports: Mapping[str, int] | None,
        real: RealPorts | None = None,
        tls: bool | None = None,
    ) -> tuple[str, Mapping[str, int]]:
        """A new address, and the ports to bind there."""
        if host:
            raise UsageError("give host or own_address, not both")
        declared = slots.real_ports(fixture, real)
        planned = slots.slots(fixture.known, fixture.known, declared, fixture.tls, tls)
        numbers = {name: slot.real for name, slot in planned.items() if slot.real}
        host = new_address()
        return host, {**ports_to_bind(host, numbers, bool(self._reach)), **(ports or {})}

    def _start(
        self,
        fixture: Fixture,
        name: str | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        tls: bool | None = None,
        hostnames: Collection[str] = (),
        real_ports: RealPorts | None = None,
        device: Device | None = None,
    ) -> Device:
        self._loop.require_running()
        names = host_names([*host_names(hostnames), *fixture.spec.hostnames])
        bound = literal(host) if host else self._host
        overrides = plain(state or {})
        if unknown := fixture.spec.state and overrides.keys() - fixture.spec.state.keys():
            raise UsageError(
                f"{fixture.name}'s state has {', '.join(fixture.spec.state)}, and no {min(unknown)!r}"
            )
        device = device or Device()

        def start() -> None:
            number = self._copies[fixture.name, fixture.folder] + 1
            mac = f"02:fa:ce:{(self._copies.total() + 1).to_bytes(3).hex(':')}"
            placement = Placement(
                name=free_name(self._server, name, fixture.name, number),
                bound=bound,
                host=self._given_out(bound),
                identity={"number": number, "mac": mac},
                state=overrides,
                ports=ports or {},
                real_ports=real_ports,
                hostnames=names,
                tls=tls,
            )
            device._server = server = DeviceServer(
                self._server, fixture, placement, partial(request_for, device)
            )
            self._server.devices[server.hostname], self._devices[server.name] = server, device
            self._copies[fixture.name, fixture.folder] = number

        self._server.needs_its_thread |= fixture.boots_with_user_code
        self._server.call_here(start, settle=False)
        return device

    def _given_out(self, host: str) -> str:
        return self._advertise or dialled(host)

    def remove(self, device: Device) -> None:
        """Stop a device and free its ports. What it left unmatched still counts."""

        def remove() -> None:
            if self._devices.get(device.name) is not device:
                raise UsageError(f"{device.name} is not on this LAN")
            server = self._server.devices.pop(self._devices.pop(device.name).hostname)
            server.leave()
            server.close()
            if server.engine.log.problems:
                self._removed.append(server)

        if finish := self._recordings.pop(device, None):
            finish()
        self._loop.call(remove)

    def expect_unmatched(self, request: str | None = None, /, **when: Unpack[JournalWhen]) -> None:
        """Unmatched messages like this one, or with no arguments all of them, don't fail the test."""
        picks = selector(caller(), request, when, self._known()) if request or when else lambda entry: True
        self._server.call_here(lambda: self._server.expected.append(picks), settle=False)

    def expect_blocked(self, *hosts: str) -> None:
        """The guard still blocks these names, addresses and networks, or all, but that doesn't fail the test."""
        if self._reach is None:
            raise UsageError("nothing is blocked, because reach is off")
        self._reach.guard.expected.append(hosts)

    def watch(self, callback: Callable[[Entry], None]) -> Callable[[], None]:
        """Call back, on the LAN's thread, with each new journal entry of any device. Gives the call that ends it."""
        watchers = self._server.watchers
        self._loop.call(lambda: watchers.append(callback), settle=False)
        return lambda: self._loop.call(lambda: watchers.remove(callback), settle=False)

    def log(self, source: str, text: str) -> None:
        """Put a line of your own among the traffic that `report` shows."""
        self._lines.append(Entry(perf_counter_ns(), self.clock.now(), source, "", "", None, note=text))

    def _note_error(self, error: BaseException | str) -> None:
        if len(self._errors) < 10:
            self._errors.append(error)

    def _servers(self) -> list[DeviceServer]:
        return [*self._server.devices.values(), *self._removed]

    def report(self, count: int = 40) -> str:
        """The most recent traffic of all devices, in order, and what clients dialled that no device has."""
        traffic = self._loop.call(
            lambda: report.traffic(self._servers(), list(self._lines), count, self.seed)
        )
        return "\n".join([traffic, *(self._reach.guard.attempts() if self._reach else [])])

    def check(self) -> None:
        """Raise `TrafficError` for what has gone wrong since the last check."""

        def problems() -> str:
            errors, self._errors = self._errors, []
            errors += forgotten(self._server)
            errors += self._reach.guard.take_problems() if self._reach else []
            return report.problems(self._servers(), self._server.is_expected, errors)

        if text := self._server.call_here(problems):
            __tracebackhide__ = True
            raise TrafficError(text)

    def close(self) -> None:
        """Stop at once, whatever is open or pending. Journals and state can still be read."""
        while self._recordings:
            self._recordings.popitem()[1]()
        if self in _open:
            _open.remove(self)
            with self._reach.leaving() if self._reach else nullcontext():
                self._loop.stop(self._server.close)
            del allowed_by[self]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close()
        try:
            self.check()
        except TrafficError as problems:
            if error is None:
                raise
            error.add_note(str(problems))
