"""The requests that a fixture's rules describe, each with the replies that it has for them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from .._engine import steps
from .._engine.data import as_text, encode, parse_hex
from .._engine.message import Message, Reading
from .._engine.parts import parse_fields
from .._engine.reply import JSON, Reply
from .._engine.rule import Declined, Rule
from .._errors import FakelanError
from .._format import schema
from .._format.document import Place
from .._format.fixture import Fixture
from .._format.protocols import built_in
from .._lan.device_server import DeviceServer
from .._lan.lan import Lan
from ..protocols.http.conditions import CAPTURE
from .shapes import STAND_IN

_ABSENT = {"$present": False}

_When: Any = built_in().schema(schema.When)


class _Unsendable(Exception):
    """The rule does not say exactly what to send."""


@dataclass
class Read:
    """A request that could be sent. `label` shows all of it, but none of the user's values.

    `is_marked` says that a person marked its rule as a read. `obstacle` says why it can't be sent, if it can't.
    """

    label: str
    protocol: str
    method: str = "GET"
    target: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    replies: list[Reply] = field(default_factory=list)
    is_marked: bool = False
    obstacle: str = ""


def reads(
    fixture: Fixture,
    values: Mapping[str, str],
    headers: Mapping[str, str],
    is_marked: Callable[[schema.Rule], bool],
) -> list[Read]:
    """One for each label. `values` are live ones, for the captures and fields of those names."""
    given = {name.lower() for name in headers}
    found: dict[str, Read] = {}
    with Lan() as lan:
        server = lan._start(fixture)._server
        for protocol, spec, rule in _rules(fixture):
            when: Any = spec.when or _When()
            if isinstance(when, str):
                when = _When(request=when) if protocol == "http" else _When(text=when)
            sent = {name: each for name, each in (when.headers or {}).items() if each != _ABSENT}
            label = _label(protocol, replace(when, headers=sent or None))
            read = found.setdefault(label, Read(label, protocol))
            read.is_marked |= is_marked(spec)
            try:
                wanted = {name: each for name, each in sent.items() if name.lower() not in given}
                _fill(read, replace(when, headers=wanted), values)
                read.replies += lan._loop.call(partial(_replies, server, rule, read), settle=False)
            except (_Unsendable, FakelanError, Declined) as why:
                read.obstacle = str(why)
    return list(found.values())


def _rules_of(section: Any) -> list[schema.Rule]:
    items = section if isinstance(section, list) else getattr(section, "rules", [])
    return [rule for item in items for rule in (item if isinstance(item, list) else [item])]


def _rules(fixture: Fixture) -> Iterator[tuple[str, schema.Rule, Rule]]:
    """Each rule that `_fill` may understand or that is marked: its protocol, as written, and as built."""
    spec: Any = fixture.spec
    built = defaultdict(list)
    for rule in fixture.layer.rules:
        if isinstance(rule.place, Place):
            built[rule.place.path[0]].append(rule)
    for protocol, section in [("http", spec.http), ("udp", spec.udp)]:
        yield from (
            (protocol, *pair) for pair in zip(_rules_of(section), built.pop(protocol, []), strict=True)
        )
    for name, rules in built.items():
        yield from ((str(name), schema.Rule(read=True), rule) for rule in rules if rule.read)


def _label(protocol: str, when: Any) -> str:
    """The request line, then each other part that would be sent. A person's answer is kept under it."""
    parts = to_builtins(replace(when, request=None, state=None, connection=None, if_=None))
    words = [(when.request or protocol).removesuffix("?")]
    for name, value in parts.items():
        if value is not None:
            plain = value["$exact"] if isinstance(value, dict) and list(value) == ["$exact"] else value
            words += [name, json.dumps(plain, ensure_ascii=False)]
    label = " ".join(words)
    return label if label.isprintable() else ascii(label)


def _fill(read: Read, when: Any, values: Mapping[str, str]) -> None:
    """Make `read` the one request that `when` describes, or raise `_Unsendable`."""

    def exact(value: Any, name: str) -> Any:
        if name in values and (not isinstance(value, dict | list) or _is_operator(value)):
            return values[name]
        if isinstance(value, dict) and _is_operator(value):
            if "$exact" not in value:
                raise _Unsendable(f"it needs a value for {name}: give --value {name}=...")
            return exact(value["$exact"], name)
        if isinstance(value, dict):
            return {key: exact(each, key) for key, each in value.items() if each != _ABSENT}
        return [exact(each, name) for each in value] if isinstance(value, list) else value

    def required(name: str) -> Any:
        return exact({"$present": True}, name)

    def capture(found: re.Match[str]) -> str:
        return quote(required(found[2]), safe="/" if found[1] else "")

    def segment(text: str) -> str:
        if STAND_IN.search(text):  # the real device would not know it
            return quote(required(text), safe=":")
        return quote(CAPTURE.sub(capture, text), safe="/%:@!$&'()*+,;=")

    if read.protocol not in ("http", "udp"):
        raise _Unsendable("only HTTP and UDP are compared")
    if read.protocol == "http":
        line = when.request or ""
        method, _, target = ("", "", line) if line.startswith("/") else line.partition(" ")
        path, _, query = target.strip().partition("?")
        read.method = (method or (when.method is not UNSET and exact(when.method, "method")) or "GET").upper()
        if not path and when.path is UNSET:
            raise _Unsendable("it names no path")
        path = "/".join(map(segment, (path or exact(when.path, "path")).split("/")))
        if not path.startswith("/"):  # it would run on from the device's address
            raise _Unsendable("its path does not start with /")
        query = _form(exact({**parse_fields(query), **(when.query or {})}, ""))
        read.target = f"{path}?{query}" if query else path
        read.headers = {name: as_text(each) for name, each in exact(when.headers or {}, "").items()}
    if when.json is not UNSET:
        read.body, media_type = encode(exact(when.json, "json")), JSON
    elif when.form is not None:
        read.body, media_type = _form(exact(when.form, "")).encode(), "application/x-www-form-urlencoded"
    elif when.text is not UNSET:
        read.body, media_type = as_text(exact(when.text, "text")).encode(), "text/plain"
    elif when.bytes is not UNSET:
        read.body, media_type = parse_hex(exact(when.bytes, "bytes")), "application/octet-stream"
    elif when.xml or read.protocol == "udp":
        raise _Unsendable("it does not give the whole message")
    if read.body and "content-type" not in map(str.lower, read.headers):
        read.headers["Content-Type"] = media_type


def _is_operator(value: Any) -> bool:
    return isinstance(value, dict) and list(value) in (["$exact"], ["$regex"], ["$present"])


def _form(fields: Mapping[str, Any]) -> str:
    lists = {name: value if isinstance(value, list) else [value] for name, value in fields.items()}
    return urlencode(
        [(name, as_text(each)) for name, value in lists.items() for each in value], quote_via=quote
    )


def _replies(server: DeviceServer, rule: Rule, read: Read) -> list[Reply]:
    """The first reply of every step, whatever the state and the credentials."""
    message = Message(
        read.body, target=read.target, headers=read.headers, protocol=read.protocol, method=read.method
    )
    replies: list[Reply] = []
    default = [Reply()] if read.protocol == "http" else []
    for step in rule.steps:
        scope = server.engine.scope(rule.matcher.with_captures(Reading(message)))
        scope.update((name, render(scope)) for name, render in step.lets)
        replies += steps.replies(step, scope)[:1] or default
    return replies
