"""Turns rules, steps and faults as written into the engine's objects."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from msgspec import structs

from .._engine.data import MISSING, Merge, Path, get, plain
from .._engine.dialect import check_reply
from .._engine.faults import FaultPlan, plan_fault
from .._engine.match import Condition, Matcher
from .._engine.message import Message
from .._engine.render import ReplyTemplate
from .._engine.reply import Reply
from .._engine.rule import Handler, Push, Rule, Step, Subscribe, Write
from .._engine.scope import Scope
from .._engine.template import NAMES, Compiler, Fixed, Render, is_template
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files
from .protocol import Protocol
from .protocols import Protocols
from .replies import reply_template
from .when import matcher, protocol_of, when_conditions

NAMES_AT_START = ("state", "device", "now")  # what a template sees when there is no message
_WRITES = ("set", "merge", "delete")
_ACTIONS = ("let", "each", *_WRITES, "subscribe", "unsubscribe", "handler", "reply", "push")


def python_handler(function: Callable[[Any], Any], known: Protocols) -> Handler:
    """A user's function as a handler. It gets a request of its own, so it may change what it reads."""
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise UsageError(
            "a handler is a plain function of the request; for a late answer, return Reply(delay=...)"
        )

    def handler(scope: Scope) -> Sequence[Reply] | None:
        message = scope["request"]._message if scope["request"] else Message()
        request = scope.engine.as_request(message, plain(scope.peer.values))
        result = function(request)
        if scope.peer.protocol:
            scope.peer.values = plain(request.connection)
        replies = [result] if isinstance(result, Reply) else result
        if replies is None or (
            isinstance(replies, list | tuple) and all(isinstance(r, Reply) for r in replies)
        ):
            for reply in replies or ():
                check_reply(reply, known.values(), scope.peer.dialect)
            return replies and list(replies)
        raise UsageError(f"a handler returns a Reply, a list of them or None, not {result!r:.80}")

    return handler


def fault_plan(spec: str | schema.Fault, known: Protocols, spoken: Collection[str], at: Place) -> FaultPlan:
    spec = schema.Fault(spec) if isinstance(spec, str) else spec
    given = {name: value for name in known.fault_options if (value := getattr(spec, name, None)) is not None}
    with at:
        named = spec.protocol or getattr(protocol_of(spec.when, known), "name", None)
        plan = plan_fault(spec.kind, known.values(), spoken, named, given)
    if spec.when is not None and all(form.event == "refused" for form in plan.protocols.values()):
        raise (at / "when").error(f"the fault {spec.kind} applies before any message, so it has no when")
    chosen = None if spec.when is None else matcher(spec.when, known, at / "when", spec.protocol)
    return replace(plan, matcher=chosen, times=spec.times, after=spec.after, chance=spec.chance)


@dataclass
class Builder:
    """The maker of one document's rules. `documents` are the names in the device's state.

    `client_ports` collects the fixed ports that they send to, by scheme.
    """

    known: Protocols
    files: Files
    code: Mapping[str, Any]
    documents: Collection[str]
    channels: set[str]
    faults: list[FaultPlan] = field(default_factory=list)
    pushes_to: list[tuple[str, Place]] = field(default_factory=list)
    client_ports: set[tuple[str, int]] = field(default_factory=set)
    _text_replies: dict[object, ReplyTemplate] = field(default_factory=dict)

    def check_channels(self) -> None:
        """Once every section is built, since any of them may add a channel. "*" is one named by a template."""
        for channel, at in self.pushes_to:
            if channel not in self.channels and "*" not in self.channels:
                known = ", ".join(sorted(filter(None, self.channels)))
                raise at.error(f"no channel {channel!r}; there are {known}")

    def find(self, name: str, at: Place, *methods: str) -> Any:
        """An object of device.py, which must have these `methods`."""
        if name not in self.code:
            raise at.error(
                f"device.py defines no {name!r}"
                if self.code
                else f"{name!r} needs a device.py beside the device file; other rules can't run code"
            )
        if lacking := [method for method in methods if not hasattr(self.code[name], method)]:
            raise at.error(f"{name} in device.py has no {' or '.join(lacking)}")
        return self.code[name]

    def rule(self, spec: schema.Rule, protocol: Protocol, at: Place, *extra: Condition) -> Rule:
        found = Matcher([*when_conditions(spec.when, protocol, self.known, at / "when"), *extra])
        if not spec.sequence:
            steps = [self.step(spec, protocol, at)]
        elif beside := [name for name in _ACTIONS if getattr(spec, name) is not None]:
            raise (at / beside[0]).error("with a sequence, this goes inside its steps")
        else:
            steps = [
                self.step(step, protocol, place) for step, place in (at / "sequence").each(spec.sequence)
            ]
        if spec.sequence and spec.readings:
            names, readings = self._readings(spec.readings, at / "readings")
            if names:
                raise (at / "readings" / names[0][0]).error(
                    "beside a sequence, a reading is a path in the state"
                )
            for step in steps:
                step.readings, step.constant = [*readings, *step.readings], False
        rule = Rule(found, steps, at, spec.times, read=spec.read)
        if spec.fault:
            for fault, place in (at / "fault").each(spec.fault):
                self.faults.append(replace(fault_plan(fault, self.known, [protocol.name], place), rule=rule))
        rule.constant = (
            len(steps) == 1 and steps[0].constant and not (spec.times or found.live or found.capturing)
        )
        return rule

    def event(self, spec: schema.Step, protocol: Protocol | None, at: Place, *names: str) -> Rule:
        """A rule that an event runs. With no protocol there is nobody to reply to."""
        if protocol is None and spec.reply:
            raise (at / "reply").error("there is no message to reply to here: use push")
        return Rule(Matcher([]), [self.step(spec, protocol, at, *names)], at)

    def step(self, spec: schema.Step, protocol: Protocol | None, at: Place, *names: str) -> Step:
        compiler = Compiler({*NAMES, *names} if names or spec.let else NAMES)
        step = Step()
        if spec.readings:
            step.names, step.readings = self._readings(spec.readings, at / "readings")
            compiler.names = {*compiler.names, *dict(step.names)}
        if spec.let:
            step.lets = [(name, self._let(name, value, compiler, at)) for name, value in spec.let.items()]
        if spec.set or spec.merge or spec.delete:
            step.writes = self._writes(spec, compiler, at)
        if spec.each is not None and not any(write.each for write in step.writes):
            raise (at / "each").error("this goes with a set, merge or delete that reads item")
        if (spec.lists or spec.ignore) and not spec.merge:
            raise (at / ("lists" if spec.lists else "ignore")).error("this goes with merge")
        if spec.subscribe:
            step.subscribe = self._subscribe(spec.subscribe, compiler, at / "subscribe")
        if spec.unsubscribe:
            with at / "unsubscribe":
                step.unsubscribe = compiler.text(spec.unsubscribe)
        if spec.handler:
            with at / "handler" as place:
                step.handler = python_handler(self.find(spec.handler, place), self.known)
        if spec.push:
            step.pushes = self._pushes(spec.push, compiler, at / "push")
        replies = (at / "reply").each(spec.reply)
        for reply, place in replies[:-1] if protocol else ():
            with place:
                cast(Protocol, protocol).check_leading(reply)
        step.replies = makers = [self._reply(reply, protocol, place, compiler) for reply, place in replies]
        acts = step.lets or step.writes or step.subscribe or step.unsubscribe or step.handler or step.pushes
        step.constant = not (acts or spec.readings) and all(maker.is_fixed for maker in makers)
        return step

    def _reply(
        self, spec: schema.Reply, protocol: Protocol | None, at: Place, compiler: Compiler
    ) -> ReplyTemplate:
        """Replies that differ only in literal text, as most of a large recording's do, share their envelope."""
        is_literal = type(spec.text) is str and not (is_template(spec.text) or spec.replace or spec.if_)
        if not is_literal or compiler.names is not NAMES:
            return reply_template(spec, protocol, self.known, at, compiler, self.files)
        key = protocol, repr(structs.astuple(structs.replace(spec, text="")))
        if not (first := self._text_replies.get(key)):
            first = self._text_replies[key] = reply_template(
                spec, protocol, self.known, at, compiler, self.files
            )
        return ReplyTemplate(
            Fixed(spec.text), first.envelope, fixed_envelope=first.fixed_envelope, is_fixed=first.is_fixed
        )

    def _readings(
        self, columns: Mapping[str, list[Any]], at: Place
    ) -> tuple[list[tuple[str, list[Any]]], list[tuple[Path, list[Any]]]]:
        """Those that are names, and those that are places in the state. Their values are never templates."""
        names, places = [], []
        for key, values in columns.items():
            with at / key:
                if key.isidentifier() and key not in (*self.documents, *NAMES):
                    names.append((key, values))
                    continue
                self.require_document(key)
                column = [MISSING if each == {"$present": False} else each for each in values]
                places.append((Compiler(()).path(key)({}), column))
        return names, places

    @staticmethod
    def _let(name: str, value: Any, compiler: Compiler, at: Place) -> Render:
        with at / "let" / name:
            if name in compiler.names or not name.isidentifier():
                raise UsageError("choose a plain name that templates don't have already")
            render = compiler.value(value)
        compiler.names = {*compiler.names, name}
        return render

    def _writes(self, spec: schema.Step, compiler: Compiler, at: Place) -> list[Write]:
        writes = []
        with at / "each":
            each = None if spec.each is None else compiler.value(spec.each)
        written = get(at.document.data, at.path)
        order = dict.fromkeys([*(written if type(written) is dict else ()), *_WRITES])
        for key in [key for key in order if key in _WRITES and getattr(spec, key)]:
            entries = getattr(spec, key)
            if key == "delete":
                entries = dict.fromkeys([entries] if isinstance(entries, str) else entries, MISSING)
            merge = Merge(spec.lists or {}, spec.ignore or ()) if key == "merge" else None
            for path, value in entries.items():
                own = Compiler({*compiler.names, "item"}) if each else compiler
                write = self.write(path, value, merge, own, at / key / path)
                writes.append(write._replace(each=each) if "item" in own.used else write)
        return writes

    def write(self, path: str, value: Any, merge: Merge | None, compiler: Compiler, at: Place) -> Write:
        with at:
            self.require_document(path, "connection")
            return Write(compiler.path(path), compiler.value(value), merge)

    def require_document(self, path: str, *also: str) -> None:
        """A path must start with a name in the state, a template or one of `also`."""
        first = path.partition(".")[0].partition("[")[0]
        if not path or (first and "{{" not in first and first not in (*self.documents, *also)):
            raise UsageError(f"the state has no {first!r}; it has {', '.join(self.documents) or 'nothing'}")

    def _subscribe(self, spec: schema.Subscribe, compiler: Compiler, at: Place) -> Subscribe:
        with at:
            channel = compiler.text(spec.channel or "")
            self.channels.add(channel.value if isinstance(channel, Fixed) else "*")
            pushes = self._pushes(spec.push, compiler, at / "push")
            values = compiler.value(spec.connection or {})
            self._note_port(spec.to)
            return Subscribe(compiler.text(spec.to), compiler.text(spec.id or ""), channel, values, pushes)

    def _note_port(self, address: str) -> None:
        if found := re.fullmatch(r"(\w+)://.+:([0-9]{1,5})", address):
            self.client_ports.add((found[1], int(found[2])))

    def _pushes(self, specs: Any, outer: Compiler, at: Place) -> list[Push]:
        pushes = []
        for spec, place in at.each(specs):
            compiler = Compiler(outer.names)
            reply = reply_template(spec, None, self.known, place, compiler, self.files)
            self._note_port(spec.to or "")
            with place / "to":
                to = outer.value(spec.to)
            if isinstance(to, Fixed) and to.value and "://" not in to.value:
                self.pushes_to.append((to.value, place / "to"))
            pushes.append(Push(to, reply, bool(compiler.used & {"connection", "peer"}), spec.to is None))
        return pushes
