"""What templates, conditions and handlers see while a rule runs."""

from typing import TYPE_CHECKING, Any

from .data import MISSING, Path, get, put
from .peer import Peer

if TYPE_CHECKING:
    from .engine import Engine


class Scope(dict[str, Any]):
    """The names that a rule can read. It holds `request`, `count` and what `let` named.

    The rest is read when asked for, so it follows writes. Values are plain data and messages: a template
    can't reach a socket or the device object.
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
            return {**engine.info, "uptime": engine.clock.monotonic() - engine.booted}
        if name == "peer":
            facts = {"host": peer.host, "address": peer.address, "pushes": peer.pushes}
            return {**facts, "dialled": peer.dialled, "secure": peer.is_secure}
        raise KeyError(name)

    def read(self, path: Path, default: Any = None) -> Any:
        """The value at a path in the state. It is the state's own, so it must not be changed."""
        return default if (value := get(self.engine.state, path)) is MISSING else value

    def write(self, path: Path, value: Any) -> None:
        """Put JSON data at a path in the state. It is undone if the rule then fails or declines."""
        self.engine.set_state(put(self.engine.state, path, value))

    def seen_by(self, peer: Peer) -> "Scope":
        scope = Scope(self)
        scope.engine, scope.peer = self.engine, peer
        return scope

    def snapshot(self) -> dict[str, Any]:
        """All but the request, as it is now."""
        return {name: self[name] for name in ("state", "connection", "now", "device", "peer", "count")}
