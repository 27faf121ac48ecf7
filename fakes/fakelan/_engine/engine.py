"""The logic of one device: matches a message, changes state, renders, journals, and says what to send.

Each public method returns deliveries for the caller to perform. Not thread-safe: one loop owns it.
"""

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter_ns
from typing import Any

from .._clock.clock import Clock
from .._errors import FakelanError
from . import faults, steps
from .changes import changes
from .effects import Effect, Effects, Wait
from .etag import conditional
from .journal import Entry, Log
from .message import Message
from .peer import NOBODY, Deliveries, Peer
from .problem import Miss, Problem, crash
from .reply import Reply
from .rule import Declined, PassedOn, Rule
from .rules import Rules, Uses
from .scope import Scope

_CHANGE_ROUNDS = 20


class Engine:
    """`dial` gives the peer for a udp:// address or a URL. `owner` is what handlers see as the device."""

    rules: Rules  # set by whoever loads a fixture

    def __init__(self, name: str, clock: Clock, log: Log, dial: Callable[[str], Peer], owner: Any) -> None:
        self.name = name
        self.clock = clock
        self.log = log
        self.owner = owner
        self.facts: dict[str, Any] = {}  # what templates see as `device`
        self.faults: list[faults.ActiveFault] = []
        self.is_expected: Callable[[Entry], bool] = lambda entry: False
        self.dial = dial
        self._running = False  # inside a rule
        self._later: list[tuple[Peer, Reply]] = []  # pushes that wait for `flush`
        self._depth = 0  # of on_change rules that set each other off
        self._runs_away = False
        self.on_state: Callable[[dict[str, Any]], None] = lambda state: None  # told of each new one at once
        self.boot({})

    @property
    def state(self) -> dict[str, Any]:
        return self._state

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self._state = state
        self.on_state(state)

    def boot(self, state: dict[str, Any]) -> None:
        self.state = state
        self._announced = state  # the last state that on_change has seen
        self.uses = Uses()
        self.subscribers: dict[object, Peer] = {}
        self.booted = self.clock.monotonic()

    def receive(self, message: Message, peer: Peer) -> Deliveries:
        rules: Iterable[Rule] = self.rules.find(message, self.uses)
        turn = None
        if peer.endpoint and peer.position < len(peer.endpoint.conversation):
            turn = peer.endpoint.conversation[peer.position]
            if turn.matcher.fits(message):
                rules = sorted([turn, *rules], key=lambda rule: rule.order >= 0)  # after the test's rules
        declined: dict[Rule, str] = {}
        for rule in rules:
            if rule.rendered is not None:
                out = self.send(peer, message, rule.rendered, rule)
                return self.flush(out) if declined else out
            try:
                out = self.run(rule, message, peer)
            except Declined as why:
                declined[rule] = str(why)
                continue
            if rule is turn:
                peer.position += 1
                out += self._converse(peer)
            return out
        miss = Miss(message, self.scope(message, peer).frozen(), turn, self.rules.so_far(), declined)
        return self.flush(self._fall_back(message, peer, miss))

    def _fall_back(self, message: Message, peer: Peer, problem: Problem) -> Deliveries:
        rule = self.rules.fallbacks.get(message._endpoint) or self.rules.fallbacks.get(message.protocol)
        replies: Sequence[Reply] = ()
        if rule is not None:
            try:
                replies = steps.replies(rule.steps[0], self.scope(message, peer))
            except (FakelanError, Declined) as error:
                self.report(peer, None, crash(rule, message, error))
        if not replies and message.protocol == "http":
            replies = [
                Reply(status=404, text=f"{self.name}: no rule for {message.method} {message.target}\n")
            ]
        return self.send(peer, message, replies, None, problem)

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
        out, turns = [], peer.endpoint.conversation
        while peer.position < len(turns) and turns[peer.position].hidden:
            peer.position += 1
            out += self.attempt(turns[peer.position - 1], None, peer)
        return out

    def attempt(
        self, rule: Rule, message: Message | None = None, peer: Peer = NOBODY, **extra: Any
    ) -> Deliveries:
        """Run a rule that an event calls for: a connection, a timer or a change."""
        try:
            return self.run(rule, message, peer, extra)
        except Declined:
            return self.flush(self.send(peer, message, ()) if message else [])

    def scope(self, message: Message | None = None, peer: Peer = NOBODY, count: int = 1) -> Scope:
        scope = Scope()
        scope["request"], scope["count"] = message, count
        scope.engine, scope.peer = self, peer
        return scope

    def run(
        self, rule: Rule, message: Message | None, peer: Peer, extra: dict[str, Any] | None = None
    ) -> Deliveries:
        """Run a rule whole or, if it fails or declines, not at all. What a handler did before it passed stays."""
        used = self.uses.get(rule, 0)
        if rule.times is not None and used >= rule.times:
            raise Declined(f"it is used up (times: {rule.times})")
        if rule.matcher.capturing and message:
            message = rule.matcher.with_captures(message)
        scope = self.scope(message, peer, used + 1)
        if extra:
            scope.update(extra)
        before = self.state, peer.values, self.subscribers, len(self._later)
        self._running = True
        try:
            if rule.matcher.live and not rule.matcher.allows(scope):
                raise Declined
            step = rule.steps[used] if used < len(rule.steps) else rule.steps[-1]
            replies = steps.perform(step, scope)
            self.uses[rule] = used + 1
            if rule.constant:
                rule.rendered = replies
            out = self.send(peer, message, replies, rule) if message or replies else []
        except BaseException as error:  # pytest.fail in a handler is no Exception
            if not isinstance(error, PassedOn):
                self.state, peer.values, self.subscribers, queued = before
                del self._later[queued:]
            if isinstance(error, Declined):
                raise
            return self.report(peer, message, crash(rule, message or "its own", error), rule)
        finally:
            self._running = False
        if not (self._later or self.rules.watches):
            self._announced = self.state
        return self.flush(out) if self._later or self.state is not self._announced else out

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
        size = message._size if message else 0
        effects: Effects
        if len(replies) == 1 and not (reply := replies[0]).delay and not reply.etag:
            effects = peer.encode(reply, message)
            size += len(reply.body)
        else:
            effects = []
            replies = [conditional(reply, message) if reply.etag and message else reply for reply in replies]
            for reply in replies:
                if reply.delay:
                    effects.append(Wait(reply.delay))
                effects += peer.encode(reply, message)
                size += len(reply.body)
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
        )
        if self.faults and (struck := self._striking(message, replies, rule, peer)):
            entry.faults = [fault.plan.kind for fault in struck]
            effects = faults.apply(struck, list[Effect](effects), peer.protocol)
        if problem:
            entry.problem = problem
            if not (problem.unmatched and self.is_expected(entry)):
                self.log.keep_problem(entry)
        self.log.add(entry)
        return [(peer, effects)]

    def _striking(
        self, message: Message | None, replies: Sequence[Reply], rule: Rule | None, peer: Peer
    ) -> list[faults.ActiveFault]:
        is_greeting = replies and message and message.kind == "connect"  # nobody asked, so it is a push
        return faults.striking(self.faults, None if is_greeting else message, rule, self.scope(message, peer))

    def report(
        self, peer: Peer, message: Message | None, problem: Problem, rule: Rule | None = None
    ) -> Deliveries:
        """Journal a problem. An HTTP client is also told, so that it need not wait."""
        if message and peer.protocol == "http":
            return self.send(
                peer, message, [Reply(status=500, text=f"{self.name}: {problem}\n")], rule, problem
            )
        self.send(peer, message, (), rule, problem)
        return []

    def note(self, protocol: str, text: str, peer: str = "", answer: Message | None = None) -> None:
        size = len(answer.body) if answer else 0
        order, now = perf_counter_ns(), self.clock.now()
        self.log.add(Entry(order, now, self.name, protocol, peer, None, size=size, answer=answer, note=text))
