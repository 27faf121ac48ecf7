"""Tells whether I/O is waiting for a loop that is asleep."""

import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _system
from . import delivery

if TYPE_CHECKING:
    from .attached_loop import AttachedLoop


class Sockets:
    """The sockets of one selector loop."""

    def __init__(self, selector: Any) -> None:
        self.selector = selector
        self._select = selector.select
        self.active: set[int] = set()  # the descriptors that have had events since `acknowledge`
        self._has_events = _system.event_check(selector)

    def before_sleep(self) -> None:
        """Called on the loop's thread, before it counts as asleep."""

    def wait(self, timeout: float | None) -> Any:
        events = self._select(timeout)
        for key, _ in events:
            self.active.add(key.fd)
        return events

    def ready(self) -> bool:
        return bool(self._has_events(0))

    def descriptors(self) -> list[int] | None:
        """All that the loop waits for, if that can be known."""
        return list(self.selector.get_map())

    def acknowledge(self) -> None:
        """Send the delayed ACKs of the sockets that have been active since the last call.

        Nagle's algorithm and the congestion window keep a peer's next bytes back until that ACK, for
        40 ms in which every socket would look idle.
        """
        while self.active:
            fd = self.active.pop()
            if fd in self.selector.get_map():
                _system.acknowledge(fd)


class ProactorSockets(Sockets):
    """The sockets of Windows' proactor loop, which waits for operations to complete."""

    _operations: Sequence[Any] = ()

    def before_sleep(self) -> None:
        # A copy, because the loop takes an operation out of its table before it schedules the callback.
        table = self.selector._cache.values()
        self._operations = [operation for _, operation, on, _ in table if isinstance(on, socket.SocketType)]

    def wait(self, timeout: float | None) -> Any:
        return self._select(timeout)

    def ready(self) -> bool:
        return not all(operation.pending for operation in self._operations)

    def descriptors(self) -> None:
        return None


def has_io(loops: Sequence["AttachedLoop"]) -> bool:
    """Whether a loop has work, once all that was sent has arrived. No loop may run a callback meanwhile."""
    if _system.delivers_inside_send():
        for each in loops:
            if each.sockets.active:
                each.sockets.acknowledge()
    else:
        delivery.wait(lambda: _any_ready(loops))
    return _any_ready(loops)


def _any_ready(loops: Sequence["AttachedLoop"]) -> bool:
    for each in loops:  # noqa: SIM110  # with a generator, this would take twice as long
        if each.sockets.ready() or each.loop._ready:
            return True
    return False
