"""One device's mind: matches a message, changes state, renders, journals, and says what to send.

Each public method returns deliveries for the caller to perform. Not thread-safe: one loop owns it.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from time import perf_counter_ns
from typing import Any

from .._errors import FakelanError, UsageError
from .._limits import SUBSCRIBERS
from .._time.clock import Clock
from . import faults
from .changes import changes
from .data import MISSING, as_text, delta, put
from .effects import Effect, Effects, Wait
from .etag import conditional
from .journal import Entry, Log
from .message import Message
from .peer import Deliveries, Peer
from .problem import Miss, Problem, crash
from .reply import Reply
from .rule import Declined, Push, Rule, Step, Subscribe, Write
from .rules import Rules
from .scope import Scope

_NOBODY = Peer()
_EMPTY = (Reply(),)
_CHANGE_ROUNDS = 20


class Refused(UsageError):
    """A device may not send there."""


class Engine:
    """`dial` gives the peer for a udp:// address or a URL. `owner` is what handlers see as the device."""

    def __init__(
        self, name: str, rules: Rules, clock: Clock, log: Log, dial: Callable[[str], Peer], owner: Any
    ) -> None:
        self.name = name
        self.rules = rules
        self.clock = clock
        self.log = log
        self.owner = owner
        self.facts: dict[str, Any] = {}
        self.faults: list[faults.ActiveFault] = []
        self.is_expected: Callable[[Entry], bool] = lambda entry: False
        self._dial = dial
        self._running = False
        self._depth = 0
        self._later: list[tuple[Peer, Reply]] = []
        self.boot({})

    def boot(self, state: dict[str, Any]) -> None:
        self.state = self._announced = state
        self.uses: dict[Rule, int] = {}
        self.subscribers: dict[object, Peer] = {}
        self.booted = self.clock.monotonic()

    def receive(self, message: Message, peer: Peer) -> Deliveries:
        rules = message._rules if message._stamp is self.rules.stamp else self.rules.find(message)
        turn = None
        if peer.endpoint and peer.position < len(peer.endpoint.conversation):
            turn = peer.endpoint.conversation[peer.position]
            if turn.matcher.fits(message):
                rules = sorted([turn, *rules], key=lambda rule: rule.order >= 0)
        declined: tuple[tuple[Rule, str], ...] = ()
        for rule in rules:
            if rule.rendered is not None:
                return self.send(peer, message, rule.rendered, rule)
            try:
                out = self.run(rule, message, peer)
            except Declined as why:
                declined += ((rule, str(why)),)
                continue
            if rule is turn:
                peer.position += 1
                out += self._converse(peer)
            return out
        known = chain([turn] if turn else [], self.rules.so_far())
        return self._fall_back(
            message, peer, Miss(message, self.scope(message, peer).frozen(), known, dict(declined))
        )

    def _fall_back(self, message: Message, peer: Peer, problem: Problem) -> Deliveries:
        rule = (peer.endpoint and peer.endpoint.fallback) or self.rules.fallbacks.get(message.protocol)
        replies: Sequence[Reply] = ()
        if rule is not None:
            try:
                replies = self._replies(rule.steps[0], self.scope(message, peer))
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
        self, rule: Rule, message: Message | None = None, peer: Peer = _NOBODY, **extra: Any
    ) -> Deliveries:
        """Run a rule that an event calls for: a connection, a timer or a change."""
        try:
            return self.run(rule, message, peer, extra)
        except Declined:
            return self.send(peer, message, ()) if message else []

    def scope(self, message: Message | None = None, peer: Peer = _NOBODY, count: int = 1) -> Scope:
        scope = Scope()
        scope["request"], scope["count"] = message, count
        scope.engine, scope.peer = self, peer
        return scope

    def run(
        self, rule: Rule, message: Message | None, peer: Peer, extra: dict[str, Any] | None = None
    ) -> Deliveries:
        """Run a rule whole or, if it fails or declines, not at all."""
        used = self.uses.get(rule, 0)
        if rule.times is not None and used >= rule.times:
            raise Declined(f"it is used up (times: {rule.times})")
        if rule.matcher.capturing and message:
            message = rule.matcher.with_captures(message)
        scope = self.scope(message, peer, used + 1)
        if extra:
            scope.update(extra)
        before = self.state, peer.values, self.subscribers
        self._running = True
        try:
            if rule.matcher.live and not rule.matcher.allows(scope):
                raise Declined
            step = rule.steps[used] if used < len(rule.steps) else rule.steps[-1]
            replies = self._step(step, scope)
            self.uses[rule] = used + 1
            if rule.constant:
                rule.rendered = replies
            out = self.send(peer, message, replies, rule) if message or replies else []
        except BaseException as error:  # pytest.fail in a handler is no Exception
            self.state, peer.values, self.subscribers = before
            self._later.clear()
            if isinstance(error, Declined):
                raise
            return self.report(peer, message, crash(rule, message or "its own", error), rule)
        finally:
            self._running = False
        if not (self._later or self.rules.watches):
            self._announced = self.state
        return self.flush(out) if self._later or self.state is not self._announced else out

    def _step(self, step: Step, scope: Scope) -> Sequence[Reply]:
        peer = scope.peer
        for name, render in step.lets:
            scope[name] = render(scope)
        for write in step.writes:
            if write.each is None:
                self._write(write, scope)
                continue
            if type(items := write.each(scope)) is not list:
                raise UsageError(f"each takes a list, not {as_text(items):.80}")
            for item in items:
                scope["item"] = item
                self._write(write, scope)
        if step.unsubscribe:
            gone = step.unsubscribe(scope)
            self.subscribers = {key: each for key, each in self.subscribers.items() if key != gone}
        if step.subscribe:
            self._subscribe(step.subscribe, scope)
        replies = self._replies(step, scope)
        for push in step.pushes:
            self._push(push, scope)
        return replies or (_EMPTY if peer.protocol == "http" else replies)

    def _write(self, write: Write, scope: Scope) -> None:
        path, value, peer = write.path(scope), write.value(scope), scope.peer
        change = write.merge.into if write.merge else put
        if path[0] != "connection":
            self.state = change(self.state, path, value)
        elif peer is not _NOBODY:
            peer.values = change(peer.values, path[1:], value)

    @staticmethod
    def _replies(step: Step, scope: Scope) -> list[Reply]:
        replies: list[Reply] = []
        if step.handler:
            handled = step.handler(scope)
            if handled is None and not step.replies:
                raise Declined("its handler returned None")
            replies += handled or ()
        if not replies:
            for make in step.replies:
                if reply := make(scope):
                    replies.append(reply)
        return replies

    def _subscribe(self, subscribe: Subscribe, scope: Scope) -> None:
        address = subscribe.to(scope)
        key = subscribe.id(scope) or address
        if key not in self.subscribers and sum(type(each) is str for each in self.subscribers) >= SUBSCRIBERS:
            raise UsageError(f"a device keeps at most {SUBSCRIBERS} addresses to push to")
        for peer in self._reach(address):
            peer.values = subscribe.values(scope)
            peer.channels = (*peer.channels, subscribe.channel(scope))
            self.subscribers = {**self.subscribers, key: peer}
            for push in subscribe.pushes:
                self._push(push, scope, [peer])

    def _reach(self, address: str) -> list[Peer]:
        try:
            return [self._dial(address)]
        except Refused as refusal:
            self.note("", f"not sent: {refusal}")
            return []

    def audience(self, channel: str | None) -> list[Peer]:
        return [peer for peer in self.subscribers.values() if channel is None or channel in peer.channels]

    def addressees(self, to: str) -> list[Peer]:
        return self._reach(to) if "://" in to else self.audience(to)

    def _push(self, push: Push, scope: Scope, peers: list[Peer] | None = None) -> None:
        if peers is None:
            to = push.to(scope)
            peers = self.audience(None) if push.to_all else [] if not to else self.addressees(as_text(to))
        shared = push.reply(scope) if peers and not push.personal else None
        for peer in peers:
            if reply := push.reply(scope.seen_by(peer)) if push.personal else shared:
                self.push(peer, reply)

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
            if is_push_only and not self.subscribers:
                continue
            for key, before, after in changes(old, new, path):
                if self._depth > _CHANGE_ROUNDS:
                    self.report(
                        _NOBODY, None, Problem(f"on_change at {rule.place} keeps changing its own state")
                    )
                    break
                was, value = (None if each is MISSING else each for each in (before, after))
                out += self.attempt(
                    rule, change={"key": key, "was": was, "value": value, "delta": delta(before, after)}
                )
        self._depth -= 1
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
                effects += [Wait(reply.delay)] * bool(reply.delay) + list(peer.encode(reply, message))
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
        if self.faults and (struck := faults.striking(self.faults, message, rule, self.scope(message, peer))):
            entry.faults = [fault.plan.kind for fault in struck]
            effects = faults.apply(struck, list[Effect](effects), peer.protocol)
        if problem:
            entry.problem = problem
            if not (problem.unmatched and self.is_expected(entry)):
                self.log.keep_problem(entry)
        self.log.add(entry)
        return [(peer, effects)]

    def report(
        self, peer: Peer, message: Message | None, problem: Problem, rule: Rule | None = None
    ) -> Deliveries:
        """Journal a problem. An HTTP client is also told, so that it need not wait."""
        told = (
            [Reply(status=500, text=f"{self.name}: {problem}\n")]
            if message and peer.protocol == "http"
            else []
        )
        out = self.send(peer, message, told, rule, problem)
        return out if told else []

    def note(self, protocol: str, text: str, peer: str = "", answer: Message | None = None) -> None:
        size = len(answer.body) if answer else 0
        now = self.clock.now()
        self.log.add(
            Entry(
                perf_counter_ns(), now, self.name, protocol, peer, None, size=size, answer=answer, note=text
            )
        )
