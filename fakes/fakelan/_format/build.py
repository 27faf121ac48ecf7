"""Turns a whole device document into a fixture."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn

from .._engine.data import Merge
from .._engine.match import Equal, Matcher
from .._engine.reply import JSON
from .._engine.rule import Declined, Endpoint, Rule, Step, Timer, Watch, Write
from .._engine.template import Compiler, Fixed
from .._errors import UsageError
from . import schema, sections
from .discovery import mdns_service, ssdp_rule
from .document import Document, Place
from .files import Files, media_type
from .fixture import Fixture
from .protocols import Protocols
from .replies import ReplyMaker
from .steps import NAMES_AT_START, Builder, fault_plan
from .when import when_conditions

_PROTOCOLS = ("http", "websocket", "sse", "udp", "tcp", "ssdp", "mdns")
_CHANNELS = ("websocket", "sse", "tcp", "udp", "webhook")


class Under(NamedTuple):
    """What a running device has, for a layer to build on. `documents` are the names in its state."""

    spoken: set[str]
    channels: set[str]
    documents: Collection[str]
    websockets: list[Endpoint]


_NOTHING = Under(set(), set(), (), [])


def build(
    name: str, document: Document, files: Files, code: Mapping[str, Any] = {}, under: Under = _NOTHING
) -> Fixture:
    """`code` is what device.py defines. With `under`, the result is a layer for a running device."""
    spec, at, is_layer = document.convert(sections.Device), Place(document), under is not _NOTHING
    fixture = Fixture(name, spec, files, document, channels={*_CHANNELS, *under.channels})
    fixture.protocols = {section for section in _PROTOCOLS if getattr(spec, section) is not None}
    # These three need the HTTP port, and a device that names no port of another kind gets one too.
    if fixture.protocols & {"websocket", "sse", "ssdp"} or not (
        is_layer or fixture.protocols & {"udp", "tcp"}
    ):
        fixture.protocols.add("http")
    builder = Builder(files, code, [*dict.fromkeys([*under.documents, *spec.state])], fixture.channels)
    layer = fixture.layer

    for key, value in spec.state.items():
        with at / "state" / key:
            fixture.state += _first_state(key, value, files)
    for path, value in spec.fleet.items():
        fixture.fleet.append(builder.write(path, value, None, Compiler(NAMES_AT_START), at / "fleet" / path))
    if not is_layer:
        files.in_state = _read_once(spec, files)
    if spec.certificate:
        with at / "certificate" / "subject":
            fixture.subject = Compiler(NAMES_AT_START).value(spec.certificate.subject)
    Protocols(fixture, builder, under.websockets).add(at)
    if spec.ssdp:
        layer.rules.append(ssdp_rule(spec.ssdp, at / "ssdp"))
    for service, place in (at / "mdns").each(spec.mdns):
        fixture.services.append(mdns_service(service, place))
        if isinstance(service.port, str) and service.port not in fixture.protocols and not is_layer:
            raise (place / "port").error(f"this device has no {service.port} section")
    layer.watches = [_watch(builder, *each) for each in (at / "on_change").each(spec.on_change)]
    layer.timers = [_timer(builder, *each) for each in (at / "timers").each(spec.timers)]
    spoken = spoken_by(fixture) | under.spoken
    layer.faults = builder.faults + [
        fault_plan(fault, spoken, place) for fault, place in (at / "faults").each(spec.faults)
    ]
    builder.check_channels()
    if is_layer:
        return fixture

    if "http" in fixture.protocols and (not isinstance(spec.http, sections.Http) or spec.http.files):
        fixture.file_rules = _file_rules(spec, files, at)
        layer.rules += fixture.file_rules
    for order, rule in enumerate(layer.rules):
        rule.order = order
        fixture.index.add(rule)
    return fixture


def spoken_by(fixture: Fixture) -> set[str]:
    """What a fault on this device may be for."""
    return fixture.protocols | {"webhook"} | ({"tls"} if fixture.tls else set())


def _is_from_file(value: Any) -> bool:
    return type(value) is dict and type(value.get("file")) is str


def _read_once(spec: sections.Device, files: Files) -> dict[str, str]:
    """The files that just one document of the state is read from, each with that document's name."""
    read = [
        (files.require(value["file"]), name) for name, value in spec.state.items() if _is_from_file(value)
    ]
    times = Counter(file for file, _ in read)
    return {file: name for file, name in read if times[file] == 1}


def _first_state(name: str, value: Any, files: Files) -> list[Write]:
    path, compiler = Fixed((name,)), Compiler(NAMES_AT_START)
    if name == "connection":
        raise UsageError("this name is taken by each connection's own state")
    if not _is_from_file(value):
        return [Write(path, compiler.value(value))]
    if extra := value.keys() - {"file", "merge"}:
        raise UsageError(f"beside file there is only merge, not {min(extra)}; for plain data use $exact")
    file = files.require(value["file"])
    writes = [Write(path, Fixed(files.json(file) if media_type(file) == JSON else files.text(file)))]
    if "merge" in value:
        writes.append(Write(path, compiler.value(value["merge"]), Merge()))
    return writes


def _watch(builder: Builder, section: sections.OnChange, at: Place) -> Watch:
    with at / "of":
        path = Compiler(()).path(section.of or "")({})
        if section.of:
            builder.require_document(section.of, "*")
    rule = builder.event(section, None, at, "change")
    [step] = rule.steps
    to_subscribers = all(type(p.to) is Fixed and "://" not in (p.to.value or "") for p in step.pushes)
    return Watch(path, rule, to_subscribers and not (step.writes or step.handler or step.subscribe))


def _timer(builder: Builder, section: sections.Timer, at: Place) -> Timer:
    if (section.every is None) == (section.after is None):
        raise at.error("a timer has either every or after")
    return Timer(section.every or section.after or 0, bool(section.every), builder.event(section, None, at))


def _file_rules(spec: sections.Device, files: Files, at: Place) -> list[Rule]:
    """A GET rule for each path of each file that no reply names."""
    in_state = {files.require(v["file"]): name for name, v in spec.state.items() if _is_from_file(v)}
    unnamed = sorted(name for name in files if name not in files.named)
    get, rules = when_conditions(schema.When(method="GET"), "http", at), []
    for path, name in (_paths(list(files.links)) | _paths(unnamed)).items():
        if name in files.links:
            decline = Step([partial(_decline, files.links[name])])
            rules.append(Rule(Matcher([Equal(("path",), path), *get]), [decline], files.label(name)))
            continue
        if name in in_state and media_type(name) == JSON:
            reply = schema.Reply(json=f"{{{{ state[{in_state[name]!r}] }}}}")
        else:
            reply = schema.Reply(file={"$exact": name})
        make = ReplyMaker(reply, "http", at, Compiler(), files)
        matcher = Matcher([Equal(("path",), path), *get])
        rules.append(Rule(matcher, [Step([make])], files.label(name), constant=make.is_fixed))
    files.named.difference_update(unnamed)  # these replies are not the author's
    return rules


def _decline(cause: object, scope: object) -> NoReturn:
    raise Declined(str(cause))


def _paths(names: list[str]) -> dict[str, str]:
    """api/status.json answers /api/status.json and /api/status, and an index file its folder. JSON wins."""
    paths = {f"/{name}": name for name in names}
    for name in sorted(names, key=lambda name: media_type(name) != JSON):
        folder, _, file = f"/{name}".rpartition("/")
        stem = file.rpartition(".")[0] or file
        paths.setdefault(f"{folder}/{stem}", name)
        if stem == "index":
            paths.setdefault(f"{folder}/", name)
            paths.setdefault(folder or "/", name)
    return {unicodedata.normalize("NFD", path): name for path, name in paths.items()} | paths
