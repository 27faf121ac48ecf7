"""The requests that a fixture's rules describe, each with the answers that it has for them."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec import to_builtins

from ..._engine import steps
from ..._engine.codec import Role
from ..._engine.engine import Engine
from ..._engine.message import Message, Reading
from ..._engine.rule import Declined, Rule
from ..._errors import FakelanError
from ..._format import schema
from ..._format.fixture import Fixture
from ..recorder import Recorder, Recorders, Unsendable

_ABSENT = {"$present": False}
_NOT_SENT = ("state", "connection", "if", "strict")


@dataclass
class Read:
    """A request that could be sent. `label` shows all of it, but none of the user's values.

    `answers` are the fixture's, as a client would read them, and `greetings` is how many messages come first.
    `is_marked` says that a person marked its rule as a read. `obstacle` says why it can't be sent, if it can't.
    """

    label: str
    recorder: Recorder
    request: Message = field(default_factory=Message)
    answers: list[Message] = field(default_factory=list)
    greetings: int = 0
    is_marked: bool = False
    obstacle: str = ""


def reads(
    fixture: Fixture,
    engine: Engine,
    values: Mapping[str, str],
    headers: Mapping[str, str],
    is_marked: Callable[[schema.Rule], bool],
) -> list[Read]:
    """One for each label. `engine` runs the fixture. `values` are live ones, for the fields of those names."""
    setups = {name: each[0] for name, each in fixture.setups.items() if each}
    recorders, given = Recorders(fixture.known, None, setups), {name.lower() for name in headers}
    found: dict[str, Read] = {}
    for name, spec, rule in _rules(fixture):
        recorder = recorders[name]
        when = recorder.when_of(spec.when) if isinstance(spec.when, str) else _as_mapping(spec.when)
        sent = {key: each for key, each in when.get("headers", {}).items() if each != _ABSENT}
        label = _label(name, when | {"headers": sent or None})
        read = found.setdefault(label, Read(label, recorder, greetings=_greetings(fixture, name)))
        read.is_marked |= is_marked(spec)
        try:
            if not recorder.protocol.port_names:
                raise Unsendable("only a protocol with a port of its own is compared")
            if "headers" in when:
                when["headers"] = {key: each for key, each in sent.items() if key.lower() not in given}
            read.request = recorder.request(when, partial(_exact, values))
            read.answers += _answers(engine, rule, read)
        except (Unsendable, FakelanError, Declined) as why:
            read.obstacle = str(why)
    return list(found.values())


def _as_mapping(when: schema.When | None) -> dict[str, Any]:
    parts = to_builtins(when) if when else {}
    return {key: value for key, value in parts.items() if value is not None or key == "json"}


def _greetings(fixture: Fixture, name: str) -> int:
    greeting = getattr(getattr(getattr(fixture.spec, name, None), "on_connect", None), "reply", None)
    return len(greeting) if isinstance(greeting, list) else int(greeting is not None)


def _rules(fixture: Fixture) -> Iterator[tuple[str, schema.Rule, Rule]]:
    """Each rule that may be sent or that is marked: its protocol, as written, and as built."""
    for name, spec, rule in fixture.written:
        if fixture.known[name].port_names and not fixture.known[name].several:
            yield name, spec, rule
        elif rule.read:
            yield name, schema.Rule(read=True), rule


def _label(protocol: str, when: Mapping[str, Any]) -> str:
    """The request line, then each other part that would be sent. A person's answer is kept under it."""
    words = [when.get("request", protocol).removesuffix("?")]
    for name, value in when.items():
        if value is not None and name not in ("request", *_NOT_SENT):
            plain = value["$exact"] if isinstance(value, dict) and list(value) == ["$exact"] else value
            words += [name, json.dumps(plain, ensure_ascii=False)]
    label = " ".join(words)
    return label if label.isprintable() else ascii(label)


def _exact(values: Mapping[str, str], value: Any, name: str) -> Any:
    """The value to send for one that a `when` asks for."""
    if name in values and (not isinstance(value, dict | list) or _is_operator(value)):
        return values[name]
    if isinstance(value, dict) and _is_operator(value):
        if "$exact" not in value:
            raise Unsendable(f"it needs a value for {name}: give --value {name}=...")
        return _exact(values, value["$exact"], name)
    if isinstance(value, dict):
        return {key: _exact(values, each, key) for key, each in value.items() if each != _ABSENT}
    return [_exact(values, each, name) for each in value] if isinstance(value, list) else value


def _is_operator(value: Any) -> bool:
    return isinstance(value, dict) and list(value) in (["$exact"], ["$regex"], ["$present"], ["$optional"])


def _answers(engine: Engine, rule: Rule, read: Read) -> Iterator[Message]:
    """The first reply of every step, whatever the state and the credentials, written and read back by codecs."""
    recorder, request = read.recorder, read.request
    for step in rule.steps:
        device, client = recorder.codec(Role.DEVICE), recorder.codec(Role.CLIENT)
        try:
            client.encode(request)
        except Exception as error:
            raise Unsendable(f"it does not give the whole message ({error})") from None
        scope = engine.scope(rule.matcher.with_captures(Reading(request)))
        scope.update((name, values[0]) for name, values in step.names)
        scope.update((name, render(scope)) for name, render in step.lets)
        for reply in recorder.protocol.complete(request, steps.replies(step, scope)[:1]):
            wire = [each for each in device.encode(reply, request) if isinstance(each, bytes)]
            events = [*(event for data in wire for event in client.decode(data)), *client.finish()]
            yield from [each for each in events if isinstance(each, Message)][:1]
