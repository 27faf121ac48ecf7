"""`lan.add(name, record=...)`: replays the recording, or makes it, as the mode says."""

import os
import re
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import unquote_to_bytes

from .._engine.journal import Entry
from .._engine.match import Equal
from .._engine.message import Message, Reading
from .._engine.peer import Peer
from .._engine.problem import Problem
from .._engine.reply import Reply
from .._engine.rule import Rule
from .._errors import FakelanError, UsageError
from .._format import sources
from .._format.files import shown
from .._format.fixture import Fixture
from .._recording.definition import for_test
from .._recording.disk import locked
from .._recording.exchange import Exchange
from .._recording.folder import RecordedFolder, check_target
from .._recording.live.modes import FolderInRun
from .._recording.live.options import Record
from .._recording.live.proxy import Proxy
from .._recording.live.recording import Frontend, Recording
from .._recording.live.writer import Part, options_of
from .._recording.manifest import read_manifest
from .._recording.recorder import Recorders
from .._recording.redaction import has_stand_in, stand_ins_in
from .._recording.report import Report
from .._recording.rules.build import build_rules
from .._recording.rules.builder import FolderBuilder
from .._recording.sources import load
from .device import Device
from .device_server import DeviceServer
from .slots import real_ports, slots

if TYPE_CHECKING:
    from .lan import Lan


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
    _server: DeviceServer

    def __init__(self, lan: "Lan", source: object, record: str | Record) -> None:
        self._lan = lan
        self._options = record if isinstance(record, Record) else Record(record)
        self._target = self._options._target()
        self.folder = _folder(source, lan)
        if self.folder not in lan._takes:
            lan._takes[self.folder] = FolderInRun(self.folder)
        self._run: FolderInRun = lan._takes[self.folder]
        self._test = self._run.next_test(lan)
        action = self._run.action(lan._record_mode, self._test, self._target)
        self.is_wanted, self._is_adding = action != "replay", action == "extend"
        self._is_ending = self._has_gaps = False
        self._fake_ports: dict[str, int] = {}
        self._replayed = b""  # all that the fake may say, to look for stand-ins in
        self._stand_ins: set[str] = set()  # those in it that only their field gives away, such as a PIN's
        self._earlier_error = sys.exception()

    def load(self, overlay: Any) -> dict[str, Fixture]:
        """The folder, as this test replays it."""
        manifest = read_manifest(self.folder)
        if manifest is None or manifest.tests <= {self._test}:
            return load(sources.locate(self.folder), overlay)
        return sources.load(self.folder, overlay, partial(for_test, manifest=manifest, test=self._test))

    def start(
        self, name: str | None, fixtures: Any, state: Any, host: str | None, ports: Any, own_address: bool
    ) -> Device:
        lan, target, options, run = self._lan, self._target, self._options, self._run
        if os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1") != "1":
            raise UsageError("parallel tests would disturb each other on the real device: record with -n0")
        if run.target not in (None, str(target)):
            raise UsageError(f"{shown(self.folder)} is already being recorded from {run.target}")
        with ExitStack() as undo:
            self._lock = undo.enter_context(ExitStack())
            self._lock.enter_context(locked(self.folder))
            self._part = self._begin_part()
            lan._server.allow.add(target.host)
            lan._server.allow.update(target.addresses)
            recorders = options._recorders(target)
            self._part.exchanges += (found := self._asked(recorders))
            fixture = self._fixture(fixtures, recorders)
            bound, wanted = lan._own_address(fixture, host, ports) if own_address else (host, ports)
            device = lan._start(fixture, name, state, bound, tls=target.is_secure)
            device.__class__, server = RecordingDevice, device._server
            self._server = server
            undo.callback(lan.remove, device)
            recording = Recording(target, recorders, self._part.exchanges, self, run.numbers)
            pushed_to = (recorders[name].push_port(port) for name, port in target.ports.items())
            lan._server.map.relayed_ports.update(filter(None, pushed_to))
            if sections := _sections(found, recorders, fixture):
                device.overlay(**sections)
            self._proxy = Proxy(recording, lan._loop, server.host, wanted or {}, server.ports.tls)
            undo.pop_all()
        run.target, lan._recordings[device] = str(target), self.finish
        lan._loop.call(self._stand_behind_proxy, settle=False)
        return device

    def _begin_part(self) -> Part:
        """Refuses a folder that could not be saved into."""
        options = options_of(self._options, self._target)
        if not self._is_adding:
            check_target(self.folder, overwrite=True)
            return Part(self._test, options, "test")
        (folder := RecordedFolder(self.folder)).require_writable()
        contents = list(folder.contents())
        self._replayed = _bare(b"\n".join(contents))
        found = (each.rstrip("=") for data in contents for each in stand_ins_in(data))
        self._stand_ins = {each for each in found if len(each) > 3}  # a shorter one is an everyday number
        return Part(self._run.name_of_addition(self._test), options, "nothing")

    def _asked(self, recorders: Recorders) -> list[Exchange]:
        """What the device says of itself. It is asked once in a run."""
        asked = self._run.asked
        for name, port in self._target.ports.items():
            if name not in asked:
                asked[name] = recorders[name].ask(self._target, port)
        return [each for name in self._target.ports for each in asked[name]]

    def _fixture(self, overlay: Any, recorders: Recorders) -> Fixture:
        if self._is_adding:
            fixture = sources.choose(self.load(overlay), None)
            recorders.setups = {name: each[0] for name, each in fixture.setups.items() if each}
            return fixture
        known, ports = recorders.known, self._target.ports
        sections = {name: recorders[name].settings() for name in ports if not known[name].is_discovery}
        real = {name: ports[name] for name in sections if known[name].port_names}
        fixture = sources.from_data({"ports": real, **sections}, shown(self.folder))
        fixture.name = self.folder.name
        return fixture

    def _stand_behind_proxy(self) -> None:
        """The device gives out the proxy's ports as its own."""
        server = self._server
        server.ports.open(slots(server.known, self._proxy.ports, {}, (), None) | server.ports.slots)
        self._fake_ports = dict(server.ports.numbers)
        server.ports.numbers.update(self._proxy.ports)
        server.publish()
        server.describe(server.fixture)

    def finish(self) -> None:
        """Save, unless the test has failed: half a recording would be taken for a whole one."""
        self._lan._loop.call(lambda: None)  # what has gone wrong so far fails the test
        self._is_ending, writer = True, self._run.writer
        with self._lock:
            self._proxy.close()
            if self._has_gaps or self._lan._has_failed or sys.exception() not in (None, self._earlier_error):
                self._run.notes.append(
                    f"{shown(self.folder)}: nothing was saved of {self._test or 'the test'}, which did not pass"
                )
                return
            writer.parts = [*(part for part in writer.parts if not self._part.drops(part.name)), self._part]
            try:
                writer.save_last()
            except (FakelanError, OSError) as error:
                self._lan._note_error(f"can't save {shown(self.folder)}: {error}")
                return
        own, report = {each.entry for each in self._part.exchanges}, writer.report
        missing = report.left_out + ([] if report.kept_unreadable else report.unreadable)
        if any(entry in own for entry, _ in missing):
            self._lan._note_error(
                "this test would fail on replay, since some of its traffic was left out."
                f" Mend that, and record it with --fakelan-record=all\n{self._run.summary}"
            )

    def fake(self, protocol: str) -> tuple[str, int] | None:
        server = self._server
        has_rules = self._is_adding or any(
            _may_take(rule, protocol) for rule in server.engine.rules.so_far()()
        )
        return (
            (server.host, self._fake_ports[protocol]) if has_rules and protocol in self._fake_ports else None
        )

    def is_for_fake(self, message: Message) -> bool:
        return self._has_rule(message) or self._refuses(message)

    def _has_rule(self, message: Message) -> bool:
        engine = self._server.engine
        if message.kind == "connect":  # a fake that greets has the whole connection
            return any(each.protocol == message.protocol for each in self._server.layers.endpoints)
        for rule in engine.rules.find(Reading(message), engine.uses):
            used = engine.uses.get(rule, 0)
            if rule not in engine.rules.guards.values() and used != rule.times:
                scope = engine.scope(rule.matcher.with_captures(Reading(message)), Peer(), used + 1)
                # A condition that fails is the fake's to report.
                with suppress(FakelanError):
                    if not rule.matcher.allows(scope):
                        continue
                return True
        return False

    def _refuses(self, message: Message) -> bool:
        """A replayed stand-in would be turned down by the real device or, worse, stored in it."""
        sent = [
            message.body,
            repr(list(message.fields.values())).encode(errors="replace"),
        ]
        for word in re.findall(rb"[\w:.-]+", unquote_to_bytes(b" ".join(sent))) if self._replayed else ():
            if word.decode().lstrip(":") in self._stand_ins or (
                has_stand_in(word.decode()) and _bare(word) in self._replayed
            ):
                self.problem(
                    f"a new request was not sent to {self._target}, because it holds the stand-in"
                    f" {word.decode():.60} from the recording: record this test with --fakelan-record=all"
                )
                return True
        return False

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        engine, replies = self._server.engine, [reply] if reply else []
        size = sum(len(each.body) for each in (request, reply) if each)
        now = engine.clock.now()
        engine.log.add(
            Entry(
                perf_counter_ns(),
                now,
                engine.name,
                protocol,
                peer,
                request,
                replies,
                self._target,
                size,
                self._server.known[protocol],
            )
        )

    def problem(self, text: str) -> None:
        if self._is_ending:  # a request that the end of the test cuts short
            self._run.notes.append(text)
        else:
            self._has_gaps = True
            self._server.engine.report(Peer(), None, Problem(text))

    def note(self, text: str) -> None:
        self._run.notes.append(text)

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


def _may_take(rule: Rule, protocol: str) -> bool:
    named = [
        each.expected for each in rule.matcher.fixed if type(each) is Equal and each.key == ("protocol",)
    ]
    return named in ([], [protocol])


def _bare(data: bytes) -> bytes:
    """The same for each spelling of an id."""
    return data.lower().translate(None, b":-_.")


def _sections(asked: list[Exchange], recorders: Recorders, fixture: Fixture) -> dict[str, Any]:
    """What the device said of itself, for the fake to say too while it is recorded. Nothing in it is redacted."""
    builder = FolderBuilder(Report())
    builder.ports, builder.document = real_ports(fixture, None), {name: {} for name in fixture.protocols}
    document = build_rules(asked, recorders, builder, literal=True)
    return {each.protocol: document[each.protocol] for each in asked if document.get(each.protocol)}
