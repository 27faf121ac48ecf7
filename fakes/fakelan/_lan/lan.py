"""A LAN of devices, from its start to the verdict on its traffic."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, count
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Self

from .._clock.clock import Clock
from .._engine.data import plain
from .._engine.journal import Entry
from .._errors import TrafficError, UsageError
from .._format import sources
from .._format.fixture import Fixture
from .._intercept.own import own_address as new_address
from .._intercept.own import ports_to_bind
from .._intercept.reach import Reach, allowed_by
from .._limits import JOURNAL_ENTRIES
from .._net.addresses import dialled, host_names, literal
from .._net.loop import Loop
from .._net.sockets import out_of_descriptors
from . import report
from .device import Device
from .journal import caller, selector
from .network import Network
from .ports import Ports
from .station import Station, local_name
from .waiting import forgotten

if TYPE_CHECKING:
    from .._record.options import Record

_RECORD_MODES = ("none", "once", "new_episodes", "all")
_open: list["Lan"] = []


class Lan:
    """Serves its devices from one background thread until it is closed.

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
        mdns_port: int = 0,
        allow: Collection[str] = (),
        reach: bool = False,
        seed: int = 0,
        folders: Sequence[str | os.PathLike[str]] = sources.FOLDERS,
        journal_limit: int = JOURNAL_ENTRIES,
        record_mode: str = "none",
    ) -> None:
        if record_mode not in _RECORD_MODES:
            raise UsageError(f"record_mode is none, once, new_episodes or all, not {record_mode!r}")
        self._record_mode = record_mode
        self._takes: dict[Any, Any] = {}  # by folder; pytest shares them among the tests of a run
        self._has_failed = False  # its test, of which no recording is saved then
        self._recordings: dict[Device, Callable[[], None]] = {}  # the call that ends each
        self.clock = clock or Clock()
        self.seed = seed
        self._host, self._advertise = literal(host), advertise and literal(advertise)
        self._folders = [folders] if isinstance(folders, str | os.PathLike) else folders
        self._devices: dict[str, Device] = {}
        self._removed: list[Station] = []
        self._copies: Counter[object] = Counter()
        self._lines: deque[Entry] = deque(maxlen=1000)
        self._errors: list[BaseException | str] = []
        try:
            self._loop = Loop(self.clock, self._note_error)
        except OSError as error:
            raise UsageError(f"can't start a LAN: {out_of_descriptors(error) or error}") from None
        allowed = [allow] if isinstance(allow, str) else allow
        self._network = Network(self._loop, self.clock, self._host, mdns_port, allowed, seed, journal_limit)
        self._reach = Reach(self._network.map) if reach else None
        allowed_by[self] = self._network.allow
        _open.append(self)

    @staticmethod
    def current() -> "Lan | None":
        """The open LAN that was started last."""
        return _open[-1] if _open else None

    @property
    def devices(self) -> dict[str, Device]:
        """By name."""
        return dict(self._devices)

    @property
    def mdns(self) -> tuple[str, int]:
        """The address and port of the mDNS responder."""
        self._loop.require_running()
        return self._given_out(self._host), self._loop.call(self._network.mdns, settle=False).port.port

    def add(
        self,
        source: sources.Source | None = None,
        *,
        name: str | None = None,
        fixtures: str | os.PathLike[str] | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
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
            from .._record.in_test import InTest

            recorder = InTest(self, source, record)
            if recorder.is_wanted:
                return recorder.start(name, fixtures, state, host, ports, own_address)
            found = recorder.load(fixtures)
        elif source is None or isinstance(source, Mapping):
            found = {"": sources.from_data(source or {}, caller(), fixtures)}
        else:
            found = sources.load(sources.locate(source, self._folders), fixtures)
        fixture = sources.choose(found, pick)
        return self._start(
            fixture, name, state, *self._place(fixture, host, ports, own_address), tls, hostnames
        )

    def _place(
        self, fixture: Fixture, host: str | None, ports: Mapping[str, int] | None, own_address: bool
    ) -> tuple[str | None, Mapping[str, int] | None]:
        if own_address:
            if host:
                raise UsageError("give host or own_address, not both")
            host = new_address()
            ports = {**ports_to_bind(host, fixture.spec.ports, bool(self._reach)), **(ports or {})}
        return host, ports

    def _start(
        self,
        fixture: Fixture,
        name: str | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        tls: bool | None = None,
        hostnames: Collection[str] = (),
    ) -> Device:
        self._loop.require_running()
        names = host_names([*host_names(hostnames), *fixture.spec.hostnames])
        bound = literal(host) if host else self._host
        overrides = plain(state or {})
        if unknown := fixture.spec.state and overrides.keys() - fixture.spec.state.keys():
            raise UsageError(
                f"{fixture.name}'s state has {', '.join(fixture.spec.state)}, and no {min(unknown)!r}"
            )
        device, network = Device(), self._network

        def start() -> None:
            number = self._copies[fixture.name, fixture.folder] + 1
            chosen = self._free_name(name, fixture.name, number)
            given_out = self._given_out(bound)
            mac = f"02:fa:ce:{(self._copies.total() + 1).to_bytes(3).hex(':')}"
            sockets = Ports(network, bound, [given_out, local_name(chosen), "localhost", *names], ports or {})
            identity = {"number": number, "mac": mac}
            station = Station(
                network, fixture, chosen, given_out, sockets, identity, overrides, tls, device, names
            )
            device._station = network.stations[station.hostname] = station
            self._devices[chosen] = device
            self._copies[fixture.name, fixture.folder] = number

        self._loop.call(start, settle=False)
        return device

    def _given_out(self, host: str) -> str:
        return self._advertise or dialled(host)

    def _free_name(self, name: str | None, default: str, number: int) -> str:
        taken = self._network.stations
        if name is not None:
            if not re.fullmatch(r"\w[\w .-]{0,55}", name):
                raise UsageError(
                    f"a device's name has up to 56 letters, digits, spaces, dots and dashes: {name!r:.80}"
                )
            if local_name(name) in taken:
                raise UsageError(f"this LAN already has a device named {taken[local_name(name)].name}")
            return name
        default = default.encode()[:50].decode(errors="ignore")
        numbered = (f"{default}-{each}" for each in count(max(number, 2)))
        return next(free for free in chain([default], numbered) if local_name(free) not in taken)

    def remove(self, device: Device) -> None:
        """Stop a device and free its ports. What it left unmatched still counts."""

        def remove() -> None:
            if self._devices.get(device.name) is not device:
                raise UsageError(f"{device.name} is not on this LAN")
            station = self._network.stations.pop(self._devices.pop(device.name).hostname)
            station.goodbye()
            station.close()
            if station.engine.log.problems:
                self._removed.append(station)

        if finish := self._recordings.pop(device, None):
            finish()
        self._loop.call(remove)

    def expect_unmatched(self, request: str | None = None, /, **when: Any) -> None:
        """Unmatched messages like this one, or with no arguments all of them, don't fail the test."""
        picks = selector(caller(), request, when) if request or when else lambda entry: True
        self._loop.call(lambda: self._network.expected.append(picks), settle=False)

    def expect_blocked(self, *hosts: str) -> None:
        """The guard still blocks these names, addresses and networks, or all, but that doesn't fail the test."""
        if self._reach is None:
            raise UsageError("nothing is blocked, because reach is off")
        self._reach.guard.expected.append(hosts)

    def watch(self, callback: Callable[[Entry], None]) -> Callable[[], None]:
        """Call back, on the LAN's thread, with each new journal entry of any device. Gives the call that ends it."""
        watchers = self._network.watchers
        self._loop.call(lambda: watchers.append(callback), settle=False)
        return lambda: self._loop.call(lambda: watchers.remove(callback), settle=False)

    def log(self, source: str, text: str) -> None:
        """Put a line of your own among the traffic that `report` shows."""
        self._lines.append(Entry(perf_counter_ns(), self.clock.now(), source, "", "", None, note=text))

    def _note_error(self, error: BaseException | str) -> None:
        if len(self._errors) < 10:
            self._errors.append(error)

    def _stations(self) -> list[Station]:
        return [*self._network.stations.values(), *self._removed]

    def report(self, count: int = 40) -> str:
        """The most recent traffic of all devices, in order."""
        return self._loop.call(lambda: report.traffic(self._stations(), list(self._lines), count, self.seed))

    def check(self) -> None:
        """Raise `TrafficError` for what has gone wrong since the last check."""

        def problems() -> str:
            errors, self._errors = self._errors, []
            errors += forgotten(self._network)
            errors += self._reach.guard.take_problems() if self._reach else []
            return report.problems(self._stations(), self._network.is_expected, errors)

        if text := self._loop.call(problems):
            __tracebackhide__ = True
            raise TrafficError(text)

    def close(self) -> None:
        """Stop at once, whatever is open or pending. Journals and state can still be read."""
        while self._recordings:
            self._recordings.popitem()[1]()
        if self in _open:
            _open.remove(self)
            with self._reach.leaving() if self._reach else nullcontext():
                self._loop.stop(self._network.close)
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
