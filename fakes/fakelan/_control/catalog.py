"""What a server may start devices from: the sources named at its start, and the bundled devices."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import FixtureError, UsageError
from .._fixtures import sources
from .._fixtures.check import mistakes
from .._fixtures.fixture import Fixture
from .._lan.device import Device
from .._lan.lan import Lan
from .._limits import DEVICES


class NotOffered(UsageError):
    """A source that was neither named at the start nor bundled."""


@dataclass(eq=False)
class Source:
    """`found` is its last good version, by host, and `devices` maps each device made from it to that host."""

    path: Path
    fixtures: Path | None
    found: dict[str, Fixture]
    devices: dict[Device, str] = field(default_factory=dict)


class Catalog:
    """Looks sources up by name and never by path, so no caller can reach another folder. Thread-safe."""

    def __init__(self, lan: Lan, names: Sequence[str], fixtures: Path | None = None) -> None:
        """`fixtures` goes to the sources that read its files, and one must."""
        self.lan = lan
        self.named: list[Source] = []
        self._offers: dict[str, tuple[Source, str]] = {}
        self._lock = threading.Lock()
        unused = []
        for name in names:
            path = sources.locate(name)
            try:
                self.named.append(Source(path, fixtures, sources.load(path, fixtures)))
            except sources.UnusedFixtures as error:
                unused.append(error)
                self.named.append(Source(path, None, sources.load(path)))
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
            device = self.lan._start(_own(source, source.found, host, bool(source.devices)), **options)
            source.devices[device] = host
        return device

    def remove(self, device: Device) -> None:
        with self._lock:
            self.lan.remove(device)
            for source in self.named:
                source.devices.pop(device, None)

    def reload(self, source: Source) -> list[Device]:
        """Start the source's devices afresh on their ports. If the new version is broken, raise and change nothing."""
        found = sources.load(source.path, source.fixtures)
        if errors := [error for fixture in found.values() for error in mistakes(fixture)]:
            raise FixtureError("\n".join(errors))
        if gone := source.found.keys() - found.keys():
            raise FixtureError(f"{source.path} no longer has the host {min(gone)}")
        with self._lock:
            fresh = {
                device: _own(source, found, host, number > 0)
                for number, (device, host) in enumerate(source.devices.items())
            }
            self.lan._loop.call(lambda: _load_all(fresh))
            source.found = found
        return list(fresh)


def address(device: Device) -> dict[str, Any]:
    """Where a device is, as `--json` prints it."""
    tls = {"ca_file": device.tls.ca_file} if device._station.ports.secured else {}
    return {"name": device.name, "host": device.host, "url": device.url, "ports": device.ports, **tls}


def _own(source: Source, found: dict[str, Fixture], host: str, is_taken: bool) -> Fixture:
    """A device.py may keep things in its globals, so devices don't share one."""
    folder = found[host].folder
    if is_taken and folder and (folder / "device.py").exists():
        fixture = sources.load(source.path, source.fixtures)[host]
        fixture.files = found[host].files
        return fixture
    return found[host]


def _load_all(fresh: dict[Device, Fixture]) -> None:
    for device, fixture in fresh.items():
        device._station.load(fixture)
        device._station.engine.note("", "reloaded")
