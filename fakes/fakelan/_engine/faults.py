"""When a fault applies: how one is declared and checked, and which of a device's faults a message meets."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from .._errors import UsageError
from .dialect import Dialect
from .effects import Effect, Effects, Faulted, Gate, size_of
from .match import Matcher
from .message import Message
from .misbehaviour import FaultKind, Victim
from .peer import Peer
from .reply import Reply
from .rule import Rule
from .scope import Scope


class _Handshake(Dialect):
    """The TLS handshake under a protocol. Its faults choose the certificate, and leave the replies alone."""

    name = "tls"

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        kind = FaultKind(lambda victim: victim.effects, event="connect")
        return {
            "expired_certificate": kind._replace(description="Show an expired certificate"),
            "wrong_name": kind._replace(description="Show a certificate for another name"),
        }


TLS = _Handshake()


@dataclass(eq=False)
class FaultPlan:
    """A fault as it was declared. `protocols` has its form on each. With `rule`, it is for that rule only."""

    kind: str
    protocols: Mapping[str, FaultKind]
    pushes: bool
    options: dict[str, float | None]
    matcher: Matcher | None = None
    rule: Rule | None = None
    times: int | None = None
    after: int = 0
    chance: float | None = None


def plan_fault(
    kind: str, known: Iterable[Dialect], spoken: Collection[str], named: str | None, given: dict[str, float]
) -> FaultPlan:
    """Check a fault against those of the `known` protocols that are `spoken` where it is declared."""
    dialects = [*known, TLS]
    able = {dialect.name: form for dialect in dialects if (form := dialect.faults.get(kind))}
    if not able:
        kinds = dict.fromkeys(name for dialect in dialects for name in dialect.faults)
        raise UsageError(f"unknown fault {kind!r}; the faults are {', '.join(kinds)}")
    if named and named not in spoken:
        raise UsageError(f"this fault is for {named}, which is not spoken here")
    offered = {each.name for each in dialects if each.name in spoken and not each.faulted_by_name}
    if named and TLS.name not in able:
        offered = {named}
    if not (forms := {name: form for name, form in able.items() if name in offered}):
        raise UsageError(
            f"{' or '.join(sorted(offered - {TLS.name})) or 'this device'} can't express the fault {kind};"
            f" it is for {', '.join(sorted(able))}"
        )
    defaults = next(iter(forms.values())).options
    if unknown := given.keys() - defaults.keys():
        raise UsageError(f"the fault {kind} takes no {min(unknown)}")
    if kind == "delay" and not given:
        raise UsageError("the fault delay needs seconds or jitter")
    if defaults.get("bytes") and given.get("bytes") == 0:
        raise UsageError(f"the fault {kind} needs at least 1 byte")
    return FaultPlan(kind, forms, named is not None, {**defaults, **given})


class ActiveFault:
    """A fault on one device. `hits` counts the messages that it has applied to."""

    def __init__(self, plan: FaultPlan, seed: str) -> None:
        self.plan = plan
        self.hits = 0
        self.gate = Gate()
        self._seen = 0
        self._random = Random(seed)

    def applies(self, form: FaultKind, request: Message | None, rule: Rule | None, scope: Scope) -> bool:
        """Decide for one message, or with none for one push, and count it."""
        plan = self.plan
        if plan.times is not None and self.hits >= plan.times:
            return False
        if plan.rule is not None and plan.rule is not rule:
            return False
        if request is None:
            if not plan.pushes or plan.matcher or form.event != "message":
                return False
        elif request.kind != form.event or (
            plan.matcher and not (plan.matcher.fits(request) and plan.matcher.allows(scope))
        ):
            return False
        self._seen += 1
        if self._seen <= plan.after or (plan.chance is not None and self._random.random() >= plan.chance):
            return False
        self.hits += 1
        return True

    def corrupt(self, effects: list[Effect], request: Message | None, peer: Peer) -> Effects:
        victim = Victim(
            effects,
            request,
            self.plan.options,
            self._random,
            self.gate,
            lambda reply: peer.encode(reply, request),
            peer.dialect.head_size,
            peer.dialect.in_turn,
        )
        return self.plan.protocols[peer.protocol].corrupt(victim)


class Trouble(NamedTuple):
    """What a device does in place of one answer: it sends other `replies`, or its own under a `fault`."""

    name: str
    replies: Sequence[Reply]
    fault: ActiveFault | None = None


# Sees each message with its replies, each push, and each attempt to connect, and may put trouble in its place.
TroubleSource = Callable[[Dialect, Message | None, Sequence[Reply]], Trouble | None]


def applying(
    faults: list[ActiveFault], protocol: str, request: Message | None, rule: Rule | None, scope: Scope
) -> list[ActiveFault]:
    """At most one hold, one delay and one other fault, so that faults for the next N messages take turns."""
    leading: dict[str, ActiveFault] = {}
    other: list[ActiveFault] = []
    for fault in faults:
        form, kind = fault.plan.protocols.get(protocol), fault.plan.kind
        is_free = form and (kind not in leading if form.leads else not other)
        if form and is_free and fault.applies(form, request, rule, scope):
            if form.leads:
                leading[kind] = fault
            else:
                other.append(fault)
    # A delay counts from the release of a hold.
    return sorted(leading.values(), key=lambda fault: fault.plan.kind != "hold") + other


def apply(faults: list[ActiveFault], effects: list[Effect], request: Message | None, peer: Peer) -> Faulted:
    """The effects of a reply under these faults. Chance is drawn at once, so runs repeat."""
    parts = [fault.corrupt(effects, request, peer) for fault in faults]
    if faults[-1].plan.protocols[peer.protocol].leads:
        parts.append(effects)
    faulted = Faulted(*parts)
    faulted.size = size_of(effects)
    return faulted
