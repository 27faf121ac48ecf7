"""Turns the sections `http`, `websocket`, `sse`, `udp` and `tcp` into a fixture's rules and endpoints."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from .._codecs import handshakes
from .._codecs.framing import Delimited, Framing, Prefixed
from .._engine.auth import Guard
from .._engine.match import Condition, Equal, Matcher, Regex
from .._engine.message import parse_fields
from .._engine.reply import Reply
from .._engine.rule import Endpoint, Rule, Step
from .._engine.scope import Scope
from .._engine.template import Compiler
from . import schema, sections
from .document import Place
from .fixture import Fixture
from .replies import HeaderLines, ReplyMaker
from .steps import Builder
from .when import matcher, when_conditions

S = TypeVar("S", bound=sections.Section)

_UPGRADE = Regex(("headers", "upgrade"), '"websocket"', re.compile("^websocket$", re.IGNORECASE))


@dataclass
class Protocols:
    """`running` are the WebSocket endpoints of the device that the fixture will lie over."""

    fixture: Fixture
    builder: Builder
    running: list[Endpoint]

    def add(self, at: Place) -> None:
        """Handshakes come first, so that no HTTP rule takes their requests."""
        spec = self.fixture.spec
        for section, place in (at / "websocket").each(spec.websocket):
            self._websocket(section, place)
        for section, place in (at / "sse").each(spec.sse):
            self._sse(section, place)
        http = self._section(spec.http, sections.Http, "http", at / "http")
        udp = self._section(spec.udp, sections.Udp, "udp", at / "udp")
        tcp = self._section(spec.tcp, sections.Tcp, "tcp", at / "tcp")

        self.fixture.tls = {name for name, tls in (("http", http.tls), ("tcp", tcp.tls)) if tls}
        for name, codec in (("udp", udp.codec), ("tcp", tcp.codec)):
            if codec:
                self.fixture.codecs[name] = self.builder.find(codec, at / name / "codec", "decode", "encode")
        if http.auth:
            self.fixture.layer.guard = self._guard(http.auth, at / "http" / "auth")
        if tcp.on_connect or tcp.conversation:
            self.fixture.tcp = self._endpoint(tcp, "tcp", None, at / "tcp")
        if isinstance(tcp.framing, sections.Framing):
            self.fixture.framing = self._framing(tcp.framing, at / "tcp" / "framing")

    def _section(
        self,
        section: S | list[Any] | None,
        kind: type[S],
        protocol: str,
        at: Place,
        on: Endpoint | None = None,
    ) -> S:
        """Adds the rules and the fallback. A bare list is short for a section with only rules."""
        layer, rules_at, extra = self.fixture.layer, at / "rules", [Equal(("endpoint",), on)] if on else []
        if not isinstance(section, sections.Section):
            section, rules_at = kind(rules=section or []), at
        layer.rules += [
            self.builder.rule(rule, protocol, place, *extra)
            for group, group_at in rules_at.each(section.rules)
            for rule, place in group_at.each(group)
        ]
        if section.fallback is not None:
            makers = [
                ReplyMaker(reply, protocol, place, Compiler(), self.fixture.files)
                for reply, place in (at / "fallback").each(section.fallback)
            ]
            layer.fallbacks[on or protocol] = Rule(Matcher([]), [Step(makers)], at / "fallback")
        return section

    def _guard(self, auth: sections.Auth, at: Place) -> Rule:
        takes = ("user", "password") if auth.scheme in ("basic", "digest") else ("tokens",)
        for key in ("user", "password", "tokens"):
            if key not in takes and getattr(auth, key) is not None:
                raise (at / key).error(f"the scheme {auth.scheme} takes {' and '.join(takes)}")
        if (auth.scheme == "key") != bool(auth.header):
            raise at.error("header goes with the scheme key, which needs it")
        compiler, files = Compiler(), self.fixture.files
        with at:
            guard = Guard(
                scheme=auth.scheme,
                user=compiler.value(auth.user),
                password=compiler.value(auth.password),
                tokens=compiler.value(auth.tokens),
                header=auth.header or "",
                realm=compiler.text(auth.realm),
                algorithm=auth.algorithm,
                open=[matcher(*each) for each in (at / "open").each(auth.open)],
                refusal=ReplyMaker(auth.reply, "http", at / "reply", compiler, files) if auth.reply else None,
            )
        return Rule(Matcher([]), [Step(handler=guard)], at)

    def _endpoint(
        self, section: sections.Stream | sections.Sse, protocol: str, path: str | None, at: Place
    ) -> Endpoint:
        endpoint = Endpoint(protocol, path)
        self.fixture.channels.add(path or "")
        if section.on_connect:
            endpoint.on_connect = self.builder.event(section.on_connect, protocol, at / "on_connect")
        if isinstance(section, sections.Stream):
            turns = (at / "conversation").each(section.conversation)
            endpoint.conversation = [self._turn(turn, protocol, place) for turn, place in turns]
        return endpoint

    def _turn(self, turn: schema.Rule, protocol: str, at: Place) -> Rule:
        if turn.times or turn.sequence:
            raise at.error("a step of a conversation happens once, so it has no times or sequence")
        rule = self.builder.rule(turn, protocol, at)
        rule.hidden, rule.constant = turn.when is None, False
        return rule

    def _websocket(self, section: sections.WebSocket, at: Place) -> None:
        bases = [each for each in self.running if section.path in (None, each.path)]
        is_only_rules = not (
            section.on_connect or section.conversation or section.subprotocols or section.headers
        )
        if bases and is_only_rules:  # so connections that are open already get them too
            for base in bases:
                self._section(section, sections.WebSocket, "websocket", at, base)
            return
        endpoint = self._endpoint(section, "websocket", section.path, at)
        if bases:
            endpoint.base, endpoint.path = bases[0], bases[0].path
            endpoint.on_connect = endpoint.on_connect or bases[0].on_connect
        else:
            self.fixture.websockets.append(endpoint)
        with at / "headers":
            headers = HeaderLines(section.headers, Compiler())

        def accept(scope: Scope) -> list[Reply]:
            return [handshakes.websocket(scope["request"], endpoint, section.subprotocols, headers(scope))]

        opening = Matcher([*_opening(endpoint.path, at), _UPGRADE])
        self.fixture.layer.rules.append(Rule(opening, [Step(handler=accept)], at, section.times))
        self._section(section, sections.WebSocket, "websocket", at, endpoint.base or endpoint)

    def _sse(self, section: sections.Sse, at: Place) -> None:
        endpoint = self._endpoint(section, "sse", section.path, at)
        with at / "headers":
            headers = HeaderLines(section.headers, Compiler())

        def accept(scope: Scope) -> list[Reply]:
            return [handshakes.event_stream(scope["request"], endpoint, headers(scope))]

        opening = Matcher(_opening(section.path, at))
        self.fixture.layer.rules.append(Rule(opening, [Step(handler=accept)], at, section.times))

    def _framing(self, framing: sections.Framing, at: Place) -> Framing:
        if sum(each is not None for each in (framing.delimiter, framing.length, framing.custom)) != 1:
            raise at.error("give one of delimiter, length and custom")
        if framing.length:
            return Prefixed(framing.length, framing.byteorder)
        if framing.delimiter:
            if re.search(r"\\[rnx0]", framing.delimiter):
                raise (at / "delimiter").error('YAML reads an escape only in double quotes: "\\r"')
            return Delimited(framing.delimiter.encode())
        custom: Framing = self.builder.find(str(framing.custom), at / "custom", "split", "frame")
        return custom


def _opening(path: str | None, at: Place) -> list[Condition]:
    """For the request that opens an endpoint. Its query must be equal, but a value in braces stands for any."""
    bare, _, query = (path or "").partition("?")
    when: str | schema.When | None = f"GET {path}" if path else None
    if "={" in query:
        fields = {k: {"$present": True} if str(v)[:1] == "{" else v for k, v in parse_fields(query).items()}
        when = schema.When(
            request=f"GET {bare}", query=fields, if_=f"request.query | length == {len(fields)}"
        )
    return when_conditions(when, "http", at / "path")
