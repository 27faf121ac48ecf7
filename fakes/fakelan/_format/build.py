"""Turns a whole device document into a fixture."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import ip_address
from typing import Any, NamedTuple

from .._engine.data import Merge
from .._engine.faults import TLS
from .._engine.rule import Endpoint, Timer, Watch, Write
from .._engine.template import Compiler, Fixed
from .._errors import UsageError
from . import sections
from .document import Document, Place
from .files import Files
from .fixture import Fixture
from .loader import Loader
from .protocol import Protocol, Upgrade
from .protocols import Protocols, for_document
from .steps import NAMES_AT_START, Builder, fault_plan


class Under(NamedTuple):
    """What a running device has, for a layer to build on. `documents` are the names in its state."""

    known: Protocols
    spoken: set[str]
    channels: set[str]
    documents: Collection[str]
    endpoints: Sequence[Endpoint]


def build(
    name: str, document: Document, files: Files, code: Mapping[str, Any] = {}, under: Under | None = None
) -> Fixture:
    """`code` is what device.py defines. With `under`, the result is a layer for a running device."""
    with Place(document) as at:
        known = for_document(document.data, code, under and under.known)
    spec = document.convert(known.schema(sections.Device))
    if spec.extends:
        raise (at / "extends").error("only the device file of a folder can extend another")
    fixture = Fixture(name, spec, files, document, known, protocols=_protocols(spec, known, under is None))
    fixture.channels = {each.name for each in known.values() if each.takes_pushes}
    fixture.channels.update(under.channels if under else ())
    documents = [*dict.fromkeys([*(under.documents if under else ()), *spec.state])]
    builder, layer = Builder(known, files, code, documents, fixture.channels), fixture.layer
    for key, value in spec.state.items():
        with at / "state" / key:
            fixture.state += _first_state(key, value, files)
    for path, value in spec.fleet.items():
        fixture.fleet.append(builder.write(path, value, None, Compiler(NAMES_AT_START), at / "fleet" / path))
    if spec.certificate:
        with at / "certificate" / "subject":
            fixture.subject = Compiler(NAMES_AT_START).value(spec.certificate.subject)
    if not under:
        files.in_state = _read_once(spec, files)
    loaders = list(_loaders(fixture, builder, under, at))
    for loader in loaders:
        _load(loader, fixture)
    layer.watches = [_watch(builder, *each) for each in (at / "on_change").each(spec.on_change)]
    layer.timers = [_timer(builder, *each) for each in (at / "timers").each(spec.timers)]
    spoken = spoken_by(fixture) | (under.spoken if under else set())
    layer.faults = builder.faults + [
        fault_plan(fault, known, spoken, place) for fault, place in (at / "faults").each(spec.faults)
    ]
    builder.check_channels()
    fixture.client_ports = builder.client_ports
    if not under:
        for loader in loaders:
            loader.protocol.finish(loader)
        for order, rule in enumerate(layer.rules):
            rule.order = order
            fixture.index.add(rule)
    return fixture


def spoken_by(fixture: Fixture) -> set[str]:
    """What a fault on this device may be for. Any device can send to a URL."""
    sending = {each.name for each in fixture.known.values() if each.carrier is None}
    has_tls = fixture.tls or fixture.spec.ports.keys() - fixture.known.keys()
    return fixture.protocols | sending | ({TLS.name} if has_tls else set())


def _protocols(spec: sections.Device, known: Protocols, needs_a_port: bool) -> set[str]:
    """Those that have a section, those that they need, and the default if none has a port of its own."""
    names = {name for name in known if getattr(spec, name, None) is not None}
    for protocol in [known[name] for name in names]:
        names.update(protocol.needs, [protocol.carrier.of] if isinstance(protocol.carrier, Upgrade) else [])
    ported = (key for name in names for key in known[name].port_names)
    if needs_a_port and not any(
        key in spec.ports or not known.by_port_name[key].is_port_optional for key in ported
    ):
        names.add(known.default.name)
    return names


def _loaders(fixture: Fixture, builder: Builder, under: Under | None, top: Place) -> Iterator[Loader]:
    """One for each section. Upgrades come first, so that no other rule takes their handshakes."""
    spoken: list[Protocol] = [each for each in fixture.known.values() if each.name in fixture.protocols]
    for protocol in sorted(spoken, key=lambda each: not isinstance(each.carrier, Upgrade)):
        at, written = top / protocol.name, getattr(fixture.spec, protocol.name, None)
        running = [each for each in under.endpoints if each.protocol == protocol.name] if under else []
        settings: Any = protocol.settings
        if protocol.several:
            found = [(each, place, place / "rules") for each, place in at.each(written)]
        elif isinstance(written, list):
            found = [(settings(rules=written), at, at)]
        else:
            found = [(written or settings(), at, at / "rules")]
        for section, place, rules_at in found:
            yield Loader(protocol, section, place, bool(under), running, rules_at, fixture, builder)


def _load(loader: Loader, fixture: Fixture) -> None:
    name, section = loader.protocol.name, loader.settings
    if getattr(section, "tls", False):
        fixture.tls.add(name)
    if isinstance(section, sections.DatagramSection):
        fixture.groups[name] = [_group(*each) for each in (loader.at / "groups").each(section.groups)]
    with loader.at:
        loader.setups.append(loader.protocol.load(loader))


def _group(text: str, at: Place) -> str:
    try:
        if (address := ip_address(text)).is_multicast:
            return str(address)
    except ValueError:
        pass
    raise at.error(f"expected a multicast address such as 239.255.255.250, got {text!r:.80}")


def _is_from_file(value: Any) -> bool:
    return type(value) is dict and type(value.get("file")) is str


def _read_once(spec: sections.Device, files: Files) -> dict[str, str]:
    """The files that just one document of the state is read from, each with that document's name."""
    read = [
        (files.require(value["file"]), name)
        for name, value in spec.state.items()
        if _is_from_file(value) and not files.is_absent(value["file"])
    ]
    times = Counter(file for file, _ in read)
    return {file: name for file, name in read if times[file] == 1}


def _first_state(name: str, value: Any, files: Files) -> list[Write]:
    path, compiler = Fixed((name,)), Compiler(NAMES_AT_START)
    if name == "connection":
        raise UsageError("this name is taken by each connection's own state")
    if not _is_from_file(value):
        return [Write(path, compiler.value(value))]
    if extra := value.keys() - {"file", "merge", "type"}:
        raise UsageError(
            f"beside file there is only merge or type, not {min(extra)}; for plain data use $exact"
        )
    if value.get("type", "json") != "json":
        raise UsageError("the only type is json; without one, a file that is not .json loads as text")
    if files.is_absent(value["file"]):
        return [Write(path, Fixed(None))]
    file = files.require(value["file"])
    if "type" in value:
        files.as_json.add(file)
    writes = [Write(path, Fixed(files.json(file) if files.is_json(file) else files.text(file)))]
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
