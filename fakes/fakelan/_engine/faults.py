"""The ways to misbehave: which transports can express each, when it strikes, and what it does to the bytes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from random import Random

from .._errors import UsageError
from .effects import Effect, Effects, End, Gate, Struck, Swap, Wait, size_of
from .match import Matcher
from .message import Message
from .rule import Rule
from .scope import Scope

_STREAMS = {"http", "websocket", "sse", "tcp"}
_DATAGRAMS = {"udp", "mdns", "ssdp"}
_ANY = _STREAMS | _DATAGRAMS | {"webhook"}
# A fault for the whole device leaves these alone unless it names one.
_BY_NAME_ONLY = {"mdns", "ssdp", "sse", "webhook"}

# Each kind: the protocols that can express it, and its options with their defaults.
KINDS: dict[str, tuple[set[str], dict[str, float | None]]] = {
    "delay": (_ANY, {"seconds": 0, "jitter": 0}),
    "hold": (_ANY, {}),
    "hang": (_ANY, {}),
    "reset": (_STREAMS, {}),
    "empty": ({"http", "sse", "tcp"} | _DATAGRAMS, {}),
    "truncate": (_STREAMS | _DATAGRAMS, {"bytes": None}),
    "drip": (_STREAMS, {"seconds": 1, "bytes": 1}),
    "garbage": (_STREAMS | _DATAGRAMS, {"bytes": 64}),
    "drop": (_DATAGRAMS | {"webhook"}, {}),
    "duplicate": (_DATAGRAMS | {"webhook"}, {}),
    "reorder": (_DATAGRAMS, {"seconds": 1}),
    "no_pong": ({"websocket"}, {}),
    "abort": ({"websocket"}, {}),
    "expired_certificate": ({"tls"}, {}),
    "wrong_name": ({"tls"}, {}),
}
_EVENTS = {"no_pong": "ping", "expired_certificate": "connect", "wrong_name": "connect"}


@dataclass(eq=False)
class FaultPlan:
    """A fault as declared. With `rule`, only for that rule's messages."""

    kind: str
    protocols: Collection[str]
    pushes: bool
    options: dict[str, float | None]
    matcher: Matcher | None = None
    rule: Rule | None = None
    times: int | None = None
    after: int = 0
    chance: float | None = None


def plan_fault(kind: str, spoken: Collection[str], named: str | None, given: dict[str, float]) -> FaultPlan:
    """Check a fault against the protocols that are `spoken` where it is declared."""
    if kind not in KINDS:
        raise UsageError(f"unknown fault {kind!r}; the faults are {', '.join(KINDS)}")
    able, defaults = KINDS[kind]
    if unknown := given.keys() - defaults.keys():
        raise UsageError(f"the fault {kind} takes no {min(unknown)}")
    if kind == "delay" and not given:
        raise UsageError("the fault delay needs seconds or jitter")
    if kind in ("drip", "garbage") and given.get("bytes") == 0:
        raise UsageError(f"the fault {kind} needs at least 1 byte")
    if named and named not in spoken:
        raise UsageError(f"this fault is for {named}, which is not spoken here")
    offered = {named} if named and able != {"tls"} else set(spoken) - _BY_NAME_ONLY
    if not able & offered:
        raise UsageError(
            f"{' or '.join(sorted(offered - {'tls'})) or 'this device'} can't express the fault {kind};"
            f" it is for {', '.join(sorted(able))}"
        )
    return FaultPlan(kind, able & offered, named is not None, {**defaults, **given})


class ActiveFault:
    """A fault on one device. `hits` counts the messages that it has struck."""

    def __init__(self, plan: FaultPlan, seed: str) -> None:
        self.plan = plan
        self.hits = 0
        self.gate = Gate()
        self._seen = 0
        self._random = Random(seed)

    def strikes(self, message: Message | None, rule: Rule | None, scope: Scope) -> bool:
        """Decide for one message, or with none for one push, and count it."""
        plan = self.plan
        if (message.protocol if message else scope.peer.protocol) not in plan.protocols:
            return False
        if plan.times is not None and self.hits >= plan.times:
            return False
        if plan.rule is not None and plan.rule is not rule:
            return False
        if message is None:
            if not plan.pushes or plan.matcher or plan.kind in _EVENTS:
                return False
        elif message.kind != _EVENTS.get(plan.kind, "message") or (
            plan.matcher and not (plan.matcher.fits(message) and plan.matcher.allows(scope))
        ):
            return False
        self._seen += 1
        if self._seen <= plan.after or (plan.chance is not None and self._random.random() >= plan.chance):
            return False
        self.hits += 1
        return True

    def lead(self) -> Effect:
        """For delay and hold: what goes before the reply."""
        if self.plan.kind == "hold":
            return self.gate
        seconds, jitter = self.plan.options["seconds"] or 0, self.plan.options["jitter"] or 0
        return Wait(max(0, seconds + self._random.uniform(-jitter, jitter)))

    def spoil(self, effects: list[Effect], protocol: str) -> Effects:
        """For the other kinds: the effects that take the place of the encoded reply."""
        kind, options = self.plan.kind, self.plan.options
        size = None if options.get("bytes") is None else int(options["bytes"] or 0)
        waits: list[Effect] = [effect for effect in effects[:1] if type(effect) is Wait]
        ending: list[Effect] = [End.CLOSE] if protocol in _STREAMS else []
        if kind in ("hang", "drop", "no_pong"):
            return [End.HANG] if protocol == "http" else []
        if kind == "reset":
            return [*waits, End.RESET]
        if kind in ("empty", "abort"):
            return [*waits, *(ending or [b""])]
        if kind == "garbage":
            # 0xFF begins no status line, no valid frame and no UTF-8, and the blank line ends a line or head.
            junk = b"\xff" + self._random.randbytes(size or 1)[1:]
            return [*waits, junk + b"\r\n\r\n" if ending else junk, *ending]
        if kind == "truncate":
            wire = b"".join([effect for effect in effects if type(effect) is bytes][:1])
            head = _head_size(wire, protocol)
            keep = (len(wire) - head) // 2 if size is None else min(size, len(wire) - head - 1)
            return [*waits, wire[: head + keep] if head < len(wire) else wire[: len(wire) // 2], *ending]
        if kind == "drip":
            return _drip(effects, protocol, size or 1, options["seconds"] or 0)
        if kind == "duplicate":
            return [copy for effect in effects for copy in [effect] * (1 if type(effect) is Wait else 2)]
        if kind == "reorder":
            return [Swap(e, options["seconds"] or 0) if type(e) is bytes else e for e in effects]
        return effects


def _head_size(wire: bytes, protocol: str) -> int:
    return wire.find(b"\r\n\r\n") + 4 if protocol == "http" and b"\r\n\r\n" in wire else 0


def _drip(effects: list[Effect], protocol: str, size: int, seconds: float) -> Iterator[Effect]:
    for effect in effects:
        if type(effect) is not bytes:
            yield effect
            continue
        head = _head_size(effect, protocol) % (len(effect) or 1)  # with no body, the head drips
        if head:
            yield effect[:head]
        for start in range(head, len(effect), size):
            yield Wait(seconds, paced=True)
            yield effect[start : start + size]


def striking(
    faults: list[ActiveFault], message: Message | None, rule: Rule | None, scope: Scope
) -> list[ActiveFault]:
    """At most one delay, one hold and one other fault, so that faults for the next N messages take turns."""
    taken: dict[str, ActiveFault] = {}
    for fault in faults:
        group = fault.plan.kind if fault.plan.kind in ("hold", "delay") else "other"
        if group not in taken and fault.strikes(message, rule, scope):
            taken[group] = fault
    return [taken[group] for group in ("hold", "delay", "other") if group in taken]


def apply(faults: list[ActiveFault], effects: list[Effect], protocol: str) -> Struck:
    """The effects of a reply that these faults struck. Chance is drawn at once, so runs repeat."""
    leads = [fault.lead() for fault in faults if fault.plan.kind in ("hold", "delay")]
    struck = Struck(leads, faults[-1].spoil(effects, protocol))
    struck.size = size_of(effects)
    return struck
