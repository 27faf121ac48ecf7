"""What a server may start devices from: the sources named at its start, and the bundled devices."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._engine.reply import JSON
from .._errors import FakelanError, FixtureError, UsageError
from .._format import sources
from .._format.check import mistakes
from .._format.files import media_type
from .._format.fixture import Fixture
from .._lan.device import Device
from .._lan.device_server import DeviceServer
from .._lan.lan import Lan
from .._limits import DEVICES
from .._recording.sources import load


class NotOffered(UsageError):
    """A source that was neither named at the start nor bundled."""


@dataclass(eq=False)
class Source:
    """A folder or a capture that was named at the start.

    `found` is its last good version, by host, and `devices` maps each device made from it to that host.
    `error` says why its latest edit was refused, and `warnings` what is doubtful in the version that was taken.
    """

    path: Path
    fixtures: Path | None
    found: dict[str, Fixture]
    devices: dict[Device, str] = field(default_factory=dict)
    error: str = ""
    warnings: list[str] = field(default_factory=list)


class Catalog:
    """The sources of one server, with the devices that were started from them. It is thread-safe.

    It looks sources up by name and never by path, so no caller can reach another folder.
    """

    def __init__(self, lan: Lan, names: Sequence[str], fixtures: Path | None = None) -> None:
        """`fixtures` is laid over each source that reads its files. It is an error if none does."""
        self.lan = lan
        self.named: list[Source] = []
        self._offers: dict[str, tuple[Source, str]] = {}
        self._lock = threading.Lock()
        unused = []
        for name in names:
            path = sources.locate(name)
            try:
                self.named.append(Source(path, fixtures, load(path, fixtures)))
            except sources.UnusedFixtures as error:
                unused.append(error)
                self.named.append(Source(path, None, load(path)))
        if unused and len(unused) == len(names):
            raise unused[0]
        for source in self.named:
            for host, fixture in source.found.items():
                self._offers.setdefault(fixture.name, (source, host))

    def offers(self) -> list[str]:
        return list(dict.fromkeys([*self._offers, *sources.bundled()]))

    def add(self, offer: str | None, **options: Any) -> Device:
        """Start a device by its source's name. With None, it has no rules yet."""
        if len(self.lan.devices) >= DEVICES:
            raise UsageError(f"this LAN has its limit of {DEVICES} devices")
        if offer is None:
            return self.lan.add(**options)
        if offer in self._offers:
            return self.start(*self._offers[offer], **options)
        if offer in sources.bundled():
            return self.lan.add(sources.BUNDLED / offer, **options)
        raise NotOffered(
            f"{offer!r:.80} is neither bundled nor named at the start; there are {', '.join(self.offers())}"
        )

    def start(self, source: Source, host: str, /, **options: Any) -> Device:
        with self._lock:
            device = self.lan._start(_unshared(source, source.found[host]), **options)
            source.devices[device] = host
        return device

    def remove(self, device: Device) -> None:
        with self._lock:
            self.lan.remove(device)
            for source in self.named:
                source.devices.pop(device, None)

    def reload(self, source: Source) -> list[str]:
        """Start the source's devices afresh on their ports, and give what `fakelan check` would say of it.

        If the new version is broken, raise and change nothing.
        """
        found = load(source.path, source.fixtures)
        if gone := source.found.keys() - found.keys():
            raise FixtureError(f"{source.path} no longer has the host {min(gone)}")
        for host, old in source.found.items():
            # A body may be broken on purpose. One that has just become so is taken for a slip.
            was_broken = read_all(old)
            for name, error in read_all(found[host]).items():
                if name not in was_broken and (name in old.files or name not in found[host].files.named):
                    raise error
        with self._lock:
            fresh = {
                device._server: _unshared(source, found[host]) for device, host in source.devices.items()
            }
            self.lan._loop.call(lambda: _load_all(fresh))
            source.found = found
        return [mistake for fixture in found.values() for mistake in mistakes(fixture)]


def read_all(fixture: Fixture) -> dict[str, FixtureError]:
    """Reads each data file, so that later edits can't reach the fixture. Gives the errors by file."""
    errors = {}
    for name in fixture.files:
        try:
            fixture.files.json(name) if media_type(name) == JSON else fixture.files.body(name)
        except FixtureError as error:
            errors[name] = error
    return errors


def _unshared(source: Source, fixture: Fixture) -> Fixture:
    """The fixture for one more device, with a device.py of its own, since that may keep things in its globals.

    The bundled ones keep nothing, so they are shared.
    """
    is_shared = source.devices and source.path.parent != sources.BUNDLED
    return fixture.again() if fixture.again and is_shared else fixture


def _load_all(fresh: dict[DeviceServer, Fixture]) -> None:
    """Give every server its new fixture or, if one can't take it, none."""
    try:
        for server, fixture in fresh.items():
            server.prepare(fixture)
    except FakelanError:
        for server in fresh:
            server.prepare(server.fixture)
        raise
    for server, fixture in fresh.items():
        server.load(fixture)
        server.engine.note("", "reloaded")
