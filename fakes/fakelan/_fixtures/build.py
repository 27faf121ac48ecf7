"""Turns a whole device document into a fixture, section by section."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .._codecs import handshakes, ssdp
from .._codecs.framing import Delimited, Prefixed
from .._engine.auth import Guard
from .._engine.data import Merge
from .._engine.match import Condition, Equal, Matcher, Regex
from .._engine.message import parse_fields
from .._engine.reply import JSON, Reply
from .._engine.rule import Endpoint, Handler, Rule, Step, Timer, Watch, Write
from .._engine.scope import Scope
from .._engine.template import NAMES, Compiler, Fixed
from .._errors import UsageError
from . import schema
from .document import Document, Place
from .files import Files, media_type
from .fixture import Fixture, Service
from .replies import HeaderLines, ReplyMaker
from .steps import Builder, fault_plan
from .when import matcher, when_conditions

_SECTIONS = ("http", "websocket", "sse", "udp", "tcp", "ssdp", "mdns")
_SERVICE_TYPE = re.compile(r"([^.]{1,63}\._sub\.)?_[^.]{1,62}\._(tcp|udp)\.local")
_UPGRADE = Regex(("headers", "upgrade"), '"websocket"', re.compile("^websocket$", re.IGNORECASE))
_AT_START = ("state", "device", "now")


class Under(NamedTuple):
    """What a running device has, for a layer to build on. `documents` are the names in its state."""

    spoken: set[str]
    channels: set[str]
    documents: Collection[str]
    websockets: list[Endpoint]


def build(
    name: str, document: Document, files: Files, code: Mapping[str, Any] = {}, under: Under | None = None
) -> Fixture:
    """With `under`, the result is a layer for a running device."""
    spec = document.convert(schema.Device)
    fixture = Fixture(name, spec, files, document)
    fixture.protocols = {section for section in _SECTIONS if getattr(spec, section) is not None}
    if fixture.protocols & {"websocket", "sse", "ssdp"} or not (under or fixture.protocols & {"udp", "tcp"}):
        fixture.protocols.add("http")
    fixture.channels = {"websocket", "sse", "tcp", "udp", "webhook", *(under.channels if under else ())}
    builder = Builder(
        files, code, [*dict.fromkeys([*(under.documents if under else ()), *spec.state])], fixture.channels
    )
    _Sections(fixture, builder, Place(document), under).build()
    if under is None:
        for order, rule in enumerate(fixture.layer.rules):
            rule.order = order
            fixture.index.add(rule)
    return fixture


def _builtin(found: list[Condition], handler: Handler, at: object, times: int | None = None) -> Rule:
    return Rule(Matcher(found), [Step(handler=handler)], at, times)


class _Sections:
    def __init__(self, fixture: Fixture, builder: Builder, at: Place, under: Under | None) -> None:
        self.fixture, self.builder, self.at, self.under = fixture, builder, at, under
        self.spec, self.layer, self.files = fixture.spec, fixture.layer, fixture.files
        self.documents_by_file: dict[str, str] = {}

    def build(self) -> None:
        spec, at = self.spec, self.at
        self._state(at / "state")
        for path, value in spec.fleet.items():
            self.fixture.fleet.append(
                self.builder.write(path, value, None, Compiler(_AT_START), at / "fleet" / path)
            )
        for section, place in (at / "websocket").each(spec.websocket):
            self._websocket(section, place)
        for section, place in (at / "sse").each(spec.sse):
            self._sse(section, place)
        http = self._http(at / "http")
        self._udp(at / "udp")
        self._tcp(at / "tcp")
        if spec.ssdp:
            self._ssdp(spec.ssdp, at / "ssdp")
        self.fixture.services = [self._service(*each) for each in (at / "mdns").each(spec.mdns)]
        self.layer.watches = [self._watch(*each) for each in (at / "on_change").each(spec.on_change)]
        self.layer.timers = [self._timer(*each) for each in (at / "timers").each(spec.timers)]
        if http.files and "http" in self.fixture.protocols and not self.under:
            self._serve_files()
        spoken = spoken_by(self.fixture) | (self.under.spoken if self.under else set())
        self.layer.faults = self.builder.faults
        self.layer.faults += [
            fault_plan(fault, spoken, place) for fault, place in (at / "faults").each(spec.faults)
        ]
        channels = self.fixture.channels
        for channel, place in self.builder.pushes_to:
            if channel not in channels and "*" not in channels:
                raise place.error(
                    f"no channel {channel!r}; there are {', '.join(sorted(filter(None, channels)))}"
                )

    def _state(self, at: Place) -> None:
        for name, value in self.spec.state.items():
            path, compiler = Fixed((name,)), Compiler(_AT_START)
            with at / name:
                if name == "connection":
                    raise UsageError("this name is taken by each connection's own state")
                if not (type(value) is dict and type(value.get("file")) is str):
                    self.fixture.state.append(Write(path, compiler.value(value)))
                    continue
                if extra := value.keys() - {"file", "merge"}:
                    raise UsageError(
                        f"beside file there is only merge, not {min(extra)}; for plain data use $exact"
                    )
                file = self.files.require(value["file"])
                self.documents_by_file[file] = name
                content = self.files.json(file) if media_type(file) == JSON else self.files.text(file)
                self.fixture.state.append(Write(path, Fixed(content)))
                if "merge" in value:
                    self.fixture.state.append(Write(path, compiler.value(value["merge"]), Merge()))

    def _section(
        self, section: Any, kind: Any, protocol: str, at: Place, endpoint: Endpoint | None = None
    ) -> Any:
        """Adds the rules and the fallback. A bare list is short for a section with only rules."""
        rules_at, extra = at / "rules", [Equal(("endpoint",), endpoint)] if endpoint else []
        if section is None or type(section) is list:
            section, rules_at = kind(rules=section or []), at
        self.layer.rules += [
            self.builder.rule(rule, protocol, place, *extra)
            for group, group_at in rules_at.each(section.rules)
            for rule, place in (group_at.each(group) if type(group) is list else ((group, group_at),))
        ]
        if section.fallback is not None:
            replies = (at / "fallback").each(section.fallback)
            makers = [ReplyMaker(reply, protocol, place, Compiler(), self.files) for reply, place in replies]
            self.layer.fallbacks[endpoint or protocol] = Rule(Matcher([]), [Step(makers)], at / "fallback")
        if getattr(section, "tls", False):
            self.fixture.tls.add(protocol)
        if getattr(section, "codec", None):
            self.fixture.codecs[protocol] = self.builder.find(section.codec, at / "codec", "decode", "encode")
        return section

    def _http(self, at: Place) -> schema.Http:
        http: schema.Http = self._section(self.spec.http, schema.Http, "http", at)
        if auth := http.auth:
            with at / "auth" as place:
                takes = ("user", "password") if auth.scheme in ("basic", "digest") else ("tokens",)
                for key in ("user", "password", "tokens"):
                    if key not in takes and getattr(auth, key) is not None:
                        raise (place / key).error(f"the scheme {auth.scheme} takes {' and '.join(takes)}")
                if (auth.scheme == "key") != bool(auth.header):
                    raise UsageError("header goes with the scheme key, which needs it")
                compiler = Compiler()
                user, password, tokens = (
                    compiler.value(each) for each in (auth.user, auth.password, auth.tokens)
                )
                realm = compiler.text(auth.realm)
                opened = [matcher(*each) for each in (place / "open").each(auth.open)]
                refusal = (
                    ReplyMaker(auth.reply, "http", place / "reply", compiler, self.files)
                    if auth.reply
                    else None
                )
            guard = Guard(
                auth.scheme,
                user,
                password,
                tokens,
                auth.header or "",
                realm,
                auth.algorithm,
                opened,
                refusal,
            )
            self.layer.guard = _builtin([], guard, place)
        return http

    def _endpoint(self, section: Any, protocol: str, at: Place) -> Endpoint:
        endpoint = Endpoint(protocol, getattr(section, "path", None))
        self.fixture.channels.add(endpoint.path or "")
        if section.on_connect:
            endpoint.on_connect = self.builder.event(section.on_connect, protocol, at / "on_connect")
        turns = []
        for turn, place in (at / "conversation").each(getattr(section, "conversation", None)):
            if turn.times or turn.sequence:
                raise place.error("a step of a conversation happens once, so it has no times or sequence")
            turns.append(self.builder.rule(turn, protocol, place))
            turns[-1].hidden, turns[-1].constant = turn.when is None, False
        endpoint.conversation = turns
        return endpoint

    @staticmethod
    def _opening(path: str | None, at: Place) -> list[Condition]:
        """A query must be equal, except that a value in braces stands for any."""
        bare, _, query = (path or "").partition("?")
        when: str | schema.When | None = f"GET {path}" if path else None
        if "={" in query:
            fields = {
                k: {"$present": True} if str(v)[:1] == "{" else v for k, v in parse_fields(query).items()
            }
            when = schema.When(
                request=f"GET {bare}", query=fields, if_=f"request.query | length == {len(fields)}"
            )
        return when_conditions(when, "http", at / "path")

    def _websocket(self, section: schema.WebSocket, at: Place) -> None:
        known = self.under.websockets if self.under else []
        bases = [each for each in known if section.path in (None, each.path)]
        if bases and not (
            section.on_connect or section.conversation or section.subprotocols or section.headers
        ):
            for base in bases:
                self._section(section, schema.WebSocket, "websocket", at, base)
            return
        endpoint = self._endpoint(section, "websocket", at)
        if bases:
            endpoint.base, endpoint.path = bases[0], bases[0].path
            endpoint.on_connect = endpoint.on_connect or bases[0].on_connect
        else:
            self.fixture.websockets.append(endpoint)
        with at / "headers":
            headers = HeaderLines(section.headers, Compiler())

        def accept(scope: Scope) -> list[Reply]:
            return [handshakes.websocket(scope["request"], endpoint, section.subprotocols, headers(scope))]

        self.layer.rules.append(
            _builtin([*self._opening(endpoint.path, at), _UPGRADE], accept, at, section.times)
        )
        self._section(section, schema.WebSocket, "websocket", at, endpoint.base or endpoint)

    def _sse(self, section: schema.Sse, at: Place) -> None:
        endpoint = self._endpoint(section, "sse", at)
        with at / "headers":
            headers = HeaderLines(section.headers, Compiler())

        def accept(scope: Scope) -> list[Reply]:
            return [handshakes.event_stream(scope["request"], endpoint, headers(scope))]

        self.layer.rules.append(_builtin(self._opening(section.path, at), accept, at, section.times))

    def _udp(self, at: Place) -> None:
        self._section(self.spec.udp, schema.Udp, "udp", at)

    def _tcp(self, at: Place) -> None:
        tcp: schema.Tcp = self._section(self.spec.tcp, schema.Tcp, "tcp", at)
        if tcp.on_connect or tcp.conversation:
            self.fixture.tcp = self._endpoint(tcp, "tcp", at)
        if isinstance(framing := tcp.framing, schema.Framing):
            if sum(each is not None for each in (framing.delimiter, framing.length, framing.custom)) != 1:
                raise (at / "framing").error("give one of delimiter, length and custom")
            if re.search(r"\\[rnx0]", framing.delimiter or ""):
                raise (at / "framing" / "delimiter").error(
                    'YAML reads an escape only in double quotes: "\\r"'
                )
            if framing.custom:
                self.fixture.framing = self.builder.find(
                    framing.custom, at / "framing" / "custom", "split", "frame"
                )
            elif framing.length:
                self.fixture.framing = Prefixed(framing.length, framing.byteorder)
            else:
                self.fixture.framing = Delimited(str(framing.delimiter).encode())

    def _ssdp(self, section: schema.Ssdp, at: Place) -> None:
        with at:
            compiler = Compiler()
            udn, path = compiler.text(section.udn), compiler.text(section.location)
            headers = HeaderLines(section.headers, compiler)

        def answer(scope: Scope) -> list[Reply]:
            location = (
                path(scope) if "://" in path(scope) else f"{scope['device']['url']}/{path(scope).lstrip('/')}"
            )
            return ssdp.answers(scope["request"], udn(scope), location, section.types, headers(scope))

        self.layer.rules.append(_builtin(when_conditions(None, "ssdp", at), answer, at))

    def _service(self, section: schema.Service, at: Place) -> Service:
        kind = section.type.removesuffix(".").removesuffix(".local") + ".local"
        if not _SERVICE_TYPE.fullmatch(kind):
            raise (at / "type").error(f"expected a service type such as _http._tcp, got {section.type!r}")
        if isinstance(section.port, str) and section.port not in self.fixture.protocols and not self.under:
            raise (at / "port").error(f"this device has no {section.port} section")
        with at:
            compiler = Compiler(_AT_START)
            txt = {key: compiler.value(value) for key, value in section.txt.items()}
            return Service(kind, compiler.text(section.name or "{{ device.name }}"), txt, section.port, at)

    def _watch(self, section: schema.OnChange, at: Place) -> Watch:
        with at / "of":
            path = Compiler(()).path(section.of or "")({})
            if section.of:
                self.builder.require_document(section.of, "*")
        rule = self.builder.event(section, None, at, "change")
        step = rule.steps[0]
        to_subscribers = all(type(p.to) is Fixed and "://" not in (p.to({}) or "") for p in step.pushes)
        return Watch(path, rule, to_subscribers and not (step.writes or step.handler or step.subscribe))

    def _timer(self, section: schema.Timer, at: Place) -> Timer:
        if (section.every is None) == (section.after is None):
            raise at.error("a timer has either every or after")
        return Timer(
            section.every or section.after or 0, bool(section.every), self.builder.event(section, None, at)
        )

    def _serve_files(self) -> None:
        """api/status.json answers /api/status.json and /api/status, and an index file its folder."""
        names = sorted(name for name in self.files if name not in self.files.named)
        paths = {f"/{name}": name for name in names}
        for name in sorted(names, key=lambda name: media_type(name) != JSON):
            folder, slash, file = f"/{name}".rpartition("/")
            stem = file.rpartition(".")[0] or file
            for path in [folder + slash + stem] + [folder + slash, folder or "/"] * (stem == "index"):
                paths.setdefault(path, name)
        get = when_conditions(schema.When(method="GET"), "http", self.at)
        for path, name in paths.items():
            if name in self.documents_by_file and media_type(name) == JSON:
                document = self.documents_by_file[name]
                reply = schema.Reply(json=f"{{{{ state[{document!r}] }}}}")
            else:
                reply = schema.Reply(file={"$exact": name})
            make = ReplyMaker(reply, "http", self.at, Compiler(NAMES), self.files)
            rule = Rule(Matcher([Equal(("path",), path), *get]), [Step([make])], self.files.label(name))
            rule.constant = make.is_fixed
            self.fixture.file_rules.append(rule)
        self.files.named.difference_update(names)
        self.layer.rules += self.fixture.file_rules


def spoken_by(fixture: Fixture) -> set[str]:
    """What a fault on this device may be for."""
    return fixture.protocols | {"webhook"} | ({"tls"} if fixture.tls else set())
