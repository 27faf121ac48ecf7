"""`lan.add(name, record=...)`: replays the recording, or makes it, as the mode says."""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, NoReturn

from .._engine.journal import Entry
from .._engine.message import Message
from .._engine.peer import Peer
from .._engine.problem import Problem
from .._engine.reply import Reply
from .._errors import FakelanError, FixtureError, UsageError
from .._format import sources
from .._format.files import shown
from .._format.fixture import Fixture
from .._lan.device import Device
from .._lan.station import Station
from .._recording.exchange import Exchange, Mdns
from .options import Record
from .tape import Frontend, Route
from .target import Target

if TYPE_CHECKING:
    from .._lan.lan import Lan


@dataclass
class Take:
    """What this run has recorded into one folder. Later tests add to it."""

    target: str
    exchanges: list[Exchange] = field(default_factory=list)
    summary: str = ""
    is_open: bool = False


class RecordingDevice(Device):
    """The real device answers, so a test can't make it misbehave."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError(
            f"{self.name} is being recorded, and a real device takes no faults, pushes or restarts from a test;"
            " add it without record= here"
        )

    fault = push = disconnect = offline = reboot = reset = wait_for_subscriber = _refuse


class InTest(Frontend):
    """One device's recording. A fake behind the proxy answers what it has a rule for, and keeps the journal."""

    insecure_option = "Record(url, insecure=True)"
    agree_option = "Record(url, keep_unreadable=True)"
    _station: Station

    def __init__(self, lan: "Lan", source: object, record: str | Record) -> None:
        self._lan = lan
        self._options = record if isinstance(record, Record) else Record(record)
        self._target = Target.parse(self._options.url, self._options.insecure)
        self.folder = _folder(source, lan)
        exists, mode = self.folder.is_file() or any(self.folder.glob("*")), lan._record_mode
        if mode == "none" and not exists:
            raise FixtureError(
                f"{shown(self.folder)} has not been recorded yet. To record it from {self._target},"
                " run pytest with --fakelan-record=once"
            )
        # A recording that an earlier test of this run began goes on.
        self.is_wanted = mode != "none" and (mode != "once" or not exists or self.folder in lan._takes)
        self._is_adding = exists and mode == "new_episodes"
        self._cut_off: list[str] | None = None  # requests that the end of the test cuts short
        self._fake_ports: dict[str, int] = {}

    def start(
        self, name: str | None, fixtures: Any, state: Any, host: str | None, ports: Any, own_address: bool
    ) -> Device:
        from .._recording.folder import check_target
        from .proxy import Proxy
        from .recording import Recording

        lan, target, options = self._lan, self._target, self._options
        take = self._take = lan._takes.setdefault(self.folder, Take(str(target)))
        if os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1") != "1":
            raise UsageError("workers would overwrite each other's recordings: record with -n0")
        if take.is_open or take.target != str(target):
            raise UsageError(f"{shown(self.folder)} is already being recorded from {take.target}")
        if not self._is_adding:
            check_target(self.folder, overwrite=True)
        lan._network.allow.add(target.host)
        lan._network.allow.update(target.addresses)
        fixture = self._fixture(fixtures)
        bound, wanted = lan._place(fixture, host, ports, own_address)
        device = lan._start(fixture, name, state, bound, tls=bool(target.tls))
        device.__class__, station = RecordingDevice, device._station
        self._station = station
        with ExitStack() as undo:
            undo.callback(lan.remove, device)
            earlier = [] if self._is_adding else take.exchanges
            self._recording = Recording(options, target, self.folder, self, earlier, self._is_adding)
            undo.callback(self._recording.abandon)
            tls = station.ports.tls
            self._proxy = Proxy(self._recording.tape, lan._loop, station.host, wanted or {}, options.udp, tls)
            undo.pop_all()
        take.is_open, lan._recordings[device] = True, self.finish
        lan._loop.call(self._stand_behind_proxy, settle=False)
        if services := [_advert(each) for each in self._recording.services]:
            device.overlay(mdns=services)
        return device

    def _fixture(self, overlay: Any) -> Fixture:
        if self._is_adding:
            return sources.choose(sources.load(self.folder, overlay), None)
        real = self._target.ports(self._options.udp)
        fixture = sources.from_data({"ports": real, **{name: [] for name in real}}, shown(self.folder))
        fixture.name = self.folder.name
        return fixture

    def _stand_behind_proxy(self) -> None:
        """The device gives out the proxy's ports as its own."""
        station = self._station
        station.ports.open(set(self._proxy.ports))
        self._fake_ports = dict(station.ports.numbers)
        station.ports.numbers.update(self._proxy.ports)
        station.publish()
        station._describe()

    def finish(self) -> None:
        self._lan._loop.call(lambda: None)  # what has gone wrong so far fails the test
        self._cut_off = cut_off = list[str]()
        self._proxy.close()
        self._take.is_open = False
        try:
            report = self._recording.finish()
        except (FakelanError, OSError) as error:
            self._lan._note_error(f"can't save {shown(self.folder)}: {error}")
            return
        self._take.exchanges = self._recording.exchanges
        earlier = self._take.summary.splitlines() if self._is_adding else []
        self._take.summary = "\n".join(dict.fromkeys(earlier + report + cut_off))

    def route(self, message: Message) -> Route:
        engine = self._station.engine
        for rule in engine.rules.find(message, engine.uses) if self._fake_ports else ():
            if rule is not engine.rules.guard and engine.uses.get(rule, 0) != rule.times:
                return self._station.host, self._fake_ports[message.protocol]
        return None

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        engine, replies = self._station.engine, [reply] if reply else []
        size = sum(len(each.body) for each in (request, reply) if each)
        now = engine.clock.now()
        engine.log.add(
            Entry(perf_counter_ns(), now, engine.name, protocol, peer, request, replies, self._target, size)
        )

    def problem(self, text: str) -> None:
        if self._cut_off is None:
            self._station.engine.report(Peer(), None, Problem(text))
        else:
            self._cut_off.append(text)

    def waiting(self) -> AbstractContextManager[object]:
        """A test clock would otherwise jump to the client's timeout."""
        hold: AbstractContextManager[object] = getattr(self._lan.clock, "hold", nullcontext)()
        return hold


def _folder(source: object, lan: "Lan") -> Path:
    """Where the recording is or, for a new name, in the first of the fixture folders that exists."""
    if not source or not isinstance(source, str | os.PathLike):
        raise UsageError('record needs a name or a folder to write: lan.add("plug", record=URL)')
    if not isinstance(source, str) or source.startswith((".", "/")):
        return Path(source).absolute()
    folders = [Path(folder).absolute() for folder in lan._folders] or [Path.cwd()]
    found = [each for each in folders if (each / source).exists()] or [f for f in folders if f.is_dir()]
    return (found or folders)[0] / source


def _advert(service: Mdns) -> dict[str, Any]:
    txt = {key: {"$exact": value} for key, value in service.txt.items()}
    return {"type": service.type, "name": {"$exact": service.name}, "txt": txt}
