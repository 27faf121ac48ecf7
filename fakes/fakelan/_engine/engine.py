"""The logic of one device: matches a message, changes state, renders, journals, and says what to send.

Each public method returns deliveries for the caller to perform. Not thread-safe: one loop owns it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._clock.clock import Clock
from .._clock.real import perf_counter_ns
from .._errors import FakelanError
from . import faults, steps
from .changes import changes
from .data import MISSING, Path, get, put
from .dialect import Dialect
from .effects import Effect, Effects, Wait
from .frozen import FrozenList
from .journal import Entry, Log
from .message import Message, Reading
from .peer import NOBODY, Deliveries, Peer
from .problem import Miss, Problem, crash
from .reply import Reply
from .rule import Absent, Declined, PassedOn, Rule
from .rules import Rules, Uses
from .scope import Scope

_CHANGE_ROUNDS = 20


class Engine:
    """The decisions of one device: its rules, state, subscribers, faults and journal.

    `dial` gives the peer for an address that a rule sends to. `as_request` gives what a user's
    handler gets for a message and its connection's state.
    """

    rules: Rules  # set by whoever loads a fixture

    def __init__(
        self,
        name: str,
        clock: Clock,
        log: Log,
        dial: Callable[[str], Peer],
        as_request: Callable[[Message, dict[str, Any]], Any],
    ) -> None:
        self.name = name
        self.clock = clock
        self.log = log
        self.as_request = as_request
        self.info: dict[str, Any] = {}  # what templates see as `device`
        self.faults: list[faults.ActiveFault] = []
        self.trouble_sources: list[faults.TroubleSource] = []
        self.is_expected: Callable[[Entry], bool] = lambda entry: False
        self.is_reached_by_name: Callable[[], bool] = lambda: False  # whether its .local name resolves
        self.dial = dial
        self._running = False  # inside a rule
        self._later: list[tuple[Peer, Reply]] = []  # pushes that wait for `flush`
        self._depth = 0  # of on_change rules that set each other off
        self._runs_away = False
        self.on_state: Callable[[dict[str, Any]], None] = lambda state: None  # told of each new one at once
        self.boot({})

    def set_state(self, state: dict[str, Any]) -> None:
        """The one way to change `state`."""
        self.state = state
        self.on_state(state)

    def boot(self, state: dict[str, Any]) -> None:
        self.set_state(state)
        self._announced = state  # the last state that on_change has seen
        self.uses = Uses()
        self.subscribers: dict[object, Peer] = {}
        self.booted = self.clock.monotonic()

    def receive(self, message: Message, peer: Peer) -> Deliveries:
        """Answer a message by the first rule that takes it."""
        if not message.protocol:
            message = message.replace(protocol=peer.protocol)
        request = Reading(message)
        rules: Iterable[Rule] = self.rules.find(request, self.uses)
        expected = None
        if peer.endpoint and peer.position < len(peer.endpoint.conversation):
            expected = peer.endpoint.conversation[peer.position]
            if expected.matcher.fits(request):
                rules = sorted([expected, *rules], key=lambda rule: rule.order >= 0)  # after the test's rules
        declined: dict[Rule, str] = {}
        is_absent = False
        for rule in rules:
            if rule.rendered is not None:
                out = self.send(peer, message, peer.dialect.complete(message, rule.rendered), rule)
                return self.flush(out) if declined else out
            try:
                out = self.run(rule, request, peer)
            except Declined as why:
                declined[rule] = str(why)
                is_absent |= isinstance(why, Absent)
                continue
            if rule is expected:
                peer.position += 1
                out += self._converse(peer)
            return out
        miss = Miss(message, self.scope(None, peer).snapshot(), expected, self.rules.so_far(), declined)
        return self.flush(self._fall_back(message, peer, None if is_absent else miss))

    def _fall_back(self, message: Message, peer: Peer, problem: Problem | None) -> Deliveries:
        rule = self.rules.fallbacks.get(message._endpoint) or self.rules.fallbacks.get(message.protocol)
        if rule is not None:
            try:
                if replies := steps.replies(rule.steps[0], self.scope(message, peer)):
                    return self.send(peer, message, peer.dialect.complete(message, replies), None, problem)
            except (FakelanError, Declined) as error:
                self.report(peer, None, crash(rule, message, error))
        text = f"{self.name}: no rule for {message.method or message.protocol} {message.target}".strip()
        return self.send(peer, message, peer.dialect.fallback(message, text), None, problem)

    def connect(self, peer: Peer) -> Deliveries:
        """A connection to an endpoint has opened: it is a subscriber until `disconnect`."""
        assert peer.endpoint
        self.subscribers[peer] = peer
        message = peer.opening
        if peer.endpoint.on_connect:
            return self.attempt(peer.endpoint.on_connect, message, peer) + self._converse(peer)
        return self.send(peer, message, ()) + self._converse(peer)

    def disconnect(self, peer: Peer, message: Message) -> None:
        if self.subscribers.pop(peer, None):
            self.send(peer, message, ())

    def _converse(self, peer: Peer) -> Deliveries:
        assert peer.endpoint
        out, rules = [], peer.endpoint.conversation
        while peer.position < len(rules) and rules[peer.position].hidden:
            peer.position += 1
            out += self.attempt(rules[peer.position - 1], None, peer)
        return out

    def attempt(
        self, rule: Rule, message: Message | None = None, peer: Peer = NOBODY, **extra: Any
    ) -> Deliveries:
        """Run a rule that an event calls for: a connection, a timer or a change."""
        try:
            return self.run(rule, Reading(message) if message else None, peer, extra)
        except Declined:
            return self.flush(self.send(peer, message, ()) if message else [])

    def scope(self, message: Message | None = None, peer: Peer = NOBODY, count: int = 1) -> Scope:
        request = Reading(message) if message and type(message) is not Reading else message
        scope = Scope(request=request, count=count)
        scope.engine, scope.peer = self, peer
        return scope

    def run(
        self, rule: Rule, request: Reading | None, peer: Peer, extra: dict[str, Any] | None = None
    ) -> Deliveries:
        """Run a rule whole or, if it fails or declines, not at all. What a handler did before it passed stays."""
        used = self.uses.get(rule, 0)
        if rule.times is not None and used >= rule.times:
            raise Declined(f"it is used up (times: {rule.times})")
        if rule.matcher.capturing and request:
            request = rule.matcher.with_captures(request)
        scope, message = self.scope(request, peer, used + 1), request and request._message
        if extra:
            scope.update(extra)
        state, values, subscribers, queued = self.state, peer.values, self.subscribers, len(self._later)
        self._running = True
        try:
            if rule.matcher.live and not rule.matcher.allows(scope):
                raise Declined
            step = rule.steps[used] if used < len(rule.steps) else rule.steps[-1]
            made = steps.perform(step, scope)
            replies = peer.dialect.complete(message, made) if message else made
            self.uses[rule] = used + 1
            out = self.send(peer, message, replies, rule) if message or replies else []
            if rule.constant:
                rule.rendered = FrozenList(made)
        except BaseException as error:  # pytest.fail in a handler is no Exception
            if not isinstance(error, PassedOn):
                peer.values, self.subscribers = values, subscribers
                self.set_state(state)
                del self._later[queued:]
            if isinstance(error, Declined):
                raise
            return self.report(peer, message, crash(rule, message or "its own", error), rule)
        finally:
            self._running = False
        if not (self._later or self.rules.watches):
            self._announced = self.state
        return self.flush(out) if self._later or self.state is not self._announced else out

    def drift(self, path: Path, value: Any, is_quiet: bool) -> None:
        """Move a value as a sensor does. If it `is_quiet`, `on_change` is not told. A place that is gone stays gone."""

        def moved(state: dict[str, Any]) -> Any:
            is_there = get(state, path) is not MISSING or type(get(state, path[:-1])) is dict
            return put(state, path, value) if is_there else state

        is_announced = self.state is self._announced
        self.set_state(moved(self.state))
        if is_quiet:
            self._announced = self.state if is_announced else moved(self._announced)

    def audience(self, channel: str | None) -> list[Peer]:
        return [peer for peer in self.subscribers.values() if channel is None or channel in peer.channels]

    def push(self, peer: Peer, reply: Reply) -> None:
        """Queue a push for the next `flush`."""
        peer.pushes += 1
        self._later.append((peer, reply))

    def flush(self, out: Deliveries) -> Deliveries:
        """Add the queued pushes, and those that changes of state call for. Inside a handler, they wait."""
        if self._running:
            return out
        later, self._later = self._later, []
        for peer, reply in later:
            try:
                out += self.send(peer, None, [reply])
            except Exception as error:
                self.report(peer, None, Problem(f"can't push to {peer.address}", str(error)))
        if self.state is not self._announced:
            old, self._announced = self._announced, self.state
            if self.rules.watches:
                out += self._announce(old, self.state)
        return out

    def _announce(self, old: dict[str, Any], new: dict[str, Any]) -> Deliveries:
        out: Deliveries = []
        self._depth += 1
        for path, rule, is_push_only in self.rules.watches:
            for change in () if is_push_only and not self.subscribers else changes(old, new, path):
                if self._depth > _CHANGE_ROUNDS and not self._runs_away:
                    self._runs_away = True
                    self.report(
                        NOBODY, None, Problem(f"on_change at {rule.place} keeps changing its own state")
                    )
                if not self._runs_away:
                    out += self.attempt(rule, change=change)
        self._depth -= 1
        self._runs_away &= self._depth > 0
        return out

    def send(
        self,
        peer: Peer,
        message: Message | None,
        replies: Sequence[Reply],
        rule: Rule | None = None,
        problem: Problem | None = None,
    ) -> Deliveries:
        """Encode replies, let faults at the bytes, and journal it all."""
        is_swept = self.trouble_sources and peer.is_swept
        trouble = self.trouble(peer.dialect, message, replies) if is_swept else None
        if trouble:
            replies = trouble.replies
        size = len(message.body) + message._overhead if message else 0
        effects: Effects
        if len(replies) == 1 and not (reply := replies[0]).delay:
            effects = peer.encode(reply, message)
            size += len(reply.body)
        else:
            effects = []
            for reply in replies:
                if reply.delay:
                    effects.append(Wait(reply.delay))
                effects += peer.encode(reply, message)
                size += len(reply.body)
        kinds: Sequence[str] = ()
        if trouble:
            kinds = [trouble.name]
            if trouble.fault:
                effects = faults.apply([trouble.fault], list[Effect](effects), message, peer)
        elif self.faults and (applying := self._applying(message, replies, rule, peer)):
            kinds = [fault.plan.kind for fault in applying]
            effects = faults.apply(applying, list[Effect](effects), message, peer)
        entry = Entry(
            perf_counter_ns(),
            self.clock.now(),
            self.name,
            peer.protocol,
            peer.address,
            message,
            replies,
            rule and rule.place,
            size,
            peer.dialect,
            kinds,
            problem,
        )
        if problem and not (problem.unmatched and self.is_expected(entry)):
            self.log.keep_problem(entry)
        self.log.add(entry)
        return [(peer, effects)]

    def trouble(
        self, dialect: Dialect, message: Message | None, replies: Sequence[Reply]
    ) -> faults.Trouble | None:
        """The first trouble that is due. Every source is asked, since each keeps count."""
        return next(filter(None, [each(dialect, message, replies) for each in self.trouble_sources]), None)

    @property
    def may_refuse(self) -> bool:
        return bool(self.faults or self.trouble_sources)

    def _applying(
        self, message: Message | None, replies: Sequence[Reply], rule: Rule | None, peer: Peer
    ) -> list[faults.ActiveFault]:
        is_greeting = replies and message and message.kind == "connect"  # nobody asked, so it is a push
        scope = self.scope(message, peer)
        return faults.applying(
            self.faults, peer.protocol, None if is_greeting else scope["request"], rule, scope
        )

    def is_faulted(self, protocol: str) -> bool:
        return any(protocol in fault.plan.protocols for fault in self.faults)

    def report(
        self, peer: Peer, message: Message | None, problem: Problem, rule: Rule | None = None
    ) -> Deliveries:
        """Journal a problem. Where the protocol has a way to, the client is told too."""
        replies = peer.dialect.failure(message, f"{self.name}: {problem}") if message else ()
        out = self.send(peer, message, replies, rule, problem)
        return out if replies else []

    def note(self, protocol: str, text: str, peer: str = "", answer: Message | None = None) -> None:
        size = len(answer.body) if answer else 0
        order, now = perf_counter_ns(), self.clock.now()
        self.log.add(Entry(order, now, self.name, protocol, peer, None, size=size, answer=answer, note=text))

    def note_refusal(self, attempt: Message, kinds: Sequence[str]) -> None:
        """Journal a connection that was turned away: by these faults, or because the device is offline."""
        order, now = perf_counter_ns(), self.clock.now()
        self.log.add(Entry(order, now, self.name, attempt.protocol, "", attempt, faults=kinds))
