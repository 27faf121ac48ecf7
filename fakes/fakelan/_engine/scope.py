"""What templates, conditions and handlers see while a rule runs."""

from typing import TYPE_CHECKING, Any

from .peer import Peer

if TYPE_CHECKING:
    from .engine import Engine


class Scope(dict[str, Any]):
    """Holds `request`, `count` and what `let` named. The rest is read when asked for, so it follows writes.

    Values are plain data and messages: a template can't reach a socket or the device object.
    """

    __slots__ = ("engine", "peer")
    engine: "Engine"
    peer: Peer

    def __missing__(self, name: str) -> Any:
        engine, peer = self.engine, self.peer
        if name == "state":
            return engine.state
        if name == "connection":
            return peer.values
        if name == "now":
            return engine.clock.now()
        if name == "device":
            return {**engine.facts, "uptime": engine.clock.monotonic() - engine.booted}
        if name == "peer":
            return {"host": peer.host, "address": peer.address, "pushes": peer.pushes}
        raise KeyError(name)

    def seen_by(self, peer: Peer) -> "Scope":
        scope = Scope(self)
        scope.engine, scope.peer = self.engine, peer
        return scope

    def frozen(self) -> dict[str, Any]:
        return {**{name: self[name] for name in ("state", "connection", "now", "device", "peer")}, **self}
