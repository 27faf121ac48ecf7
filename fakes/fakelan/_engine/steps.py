"""Carries out one step of a rule: names, writes, readings, subscriptions, replies and pushes, in that order."""

from collections.abc import Sequence

from .._errors import UsageError
from .._limits import SUBSCRIBERS
from .data import as_text, put
from .peer import NOBODY, Peer, Refused
from .reply import Reply
from .rule import PassedOn, Push, Step, Subscribe, Write
from .scope import Scope


def perform(step: Step, scope: Scope) -> Sequence[Reply]:
    """Gives the replies. Pushes are queued in the engine."""
    for name, values in step.names:
        scope[name] = values[min(scope["count"], len(values)) - 1]
    for name, render in step.lets:
        scope[name] = render(scope)
    for write in step.writes:
        if write.each is None:
            _write(write, scope)
            continue
        if type(items := write.each(scope)) is not list:
            raise UsageError(f"each takes a list, not {as_text(items):.80}")
        for item in items:
            scope["item"] = item
            _write(write, scope)
    for path, values in step.readings:
        if scope["count"] <= len(values):
            scope.engine.drift(path, values[scope["count"] - 1], is_quiet=not step.writes)
    if step.unsubscribe:
        gone, engine = step.unsubscribe(scope), scope.engine
        engine.subscribers = {key: each for key, each in engine.subscribers.items() if key != gone}
    if step.subscribe:
        _subscribe(step.subscribe, scope)
    made = replies(step, scope)
    for push in step.pushes:
        _push(push, scope, _addressees(push, scope))
    return made


def replies(step: Step, scope: Scope) -> Sequence[Reply]:
    """The handler's or, if it gives None, the step's own."""
    if step.handler:
        if (handled := step.handler(scope)) is not None:
            return handled
        if not step.replies:
            raise PassedOn("its handler returned None")
    made = []
    for make in step.replies:
        if reply := make(scope):
            made.append(reply)
    return made


def _write(write: Write, scope: Scope) -> None:
    path, value = write.path(scope), write.value(scope)
    change = write.merge.into if write.merge else put
    if path[0] != "connection":
        scope.engine.set_state(change(scope.engine.state, path, value))
    elif scope.peer is not NOBODY:
        scope.peer.values = change(scope.peer.values, path[1:], value)


def _subscribe(subscribe: Subscribe, scope: Scope) -> None:
    address, known = subscribe.to(scope), scope.engine.subscribers
    key = subscribe.id(scope) or address
    if key not in known and sum(type(each) is str for each in known) >= SUBSCRIBERS:
        raise UsageError(f"a device keeps at most {SUBSCRIBERS} addresses to push to")
    for peer in _dial(address, scope):
        peer.values = subscribe.values(scope)
        peer.channels = (*peer.channels, subscribe.channel(scope))
        scope.engine.subscribers = {**known, key: peer}  # a new dict, so that a failed rule can be undone
        for push in subscribe.pushes:
            _push(push, scope, [peer])


def _dial(address: str, scope: Scope) -> list[Peer]:
    try:
        return [scope.engine.dial(address)]
    except Refused as refusal:
        scope.engine.note("", f"not sent: {refusal}")
        return []


def _addressees(push: Push, scope: Scope) -> list[Peer]:
    if push.to_all:
        return scope.engine.audience(None)
    if not (to := push.to(scope)):
        return []
    return _dial(to, scope) if "://" in as_text(to) else scope.engine.audience(as_text(to))


def _push(push: Push, scope: Scope, peers: list[Peer]) -> None:
    shared = push.reply(scope) if peers and not push.personal else None
    for peer in peers:
        if reply := push.reply(scope.seen_by(peer)) if push.personal else shared:
            scope.engine.push(peer, reply)
