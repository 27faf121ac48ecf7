"""Puts the patches in place while anyone holds them. There is one set, as there is one socket module."""

import os
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from .ares import Ares
from .calls import Calls
from .claims import Claims
from .guard import Guard
from .lan_map import LanMap
from .names import Names
from .patches import Patches
from .proxies import bypassing
from .segment import Segment

# Each open LAN's allowed hosts. The guard honours them all, so a recorder gets to its target from any LAN.
allowed_by: dict[object, Collection[str]] = {}


class _Installed:
    def __init__(self) -> None:
        self.holds: list[Reach] = []
        self.claims = Claims()
        self.guard = Guard(self._allowed)
        self.patches = Patches()
        names = Names(self.claims, self.guard)
        self.segment = Segment(self.claims, self.guard, names)
        calls = Calls(self.claims, self.guard, names, self.segment)
        for part in (names, Ares(names, self.guard), self.segment, calls):
            part.install(self.patches)
        for name, value in bypassing(os.environ, ["*"]).items():
            self.patches.set_variable(name, value)

    def _allowed(self) -> list[Collection[str]]:
        return [*(hold.allow for hold in self.holds), *allowed_by.copy().values()]


_lock = threading.Lock()
_installed: _Installed | None = None


class Reach:
    """One hold on the patches. With `network`, its devices can be reached."""

    def __init__(self, network: LanMap | None = None, allow: Collection[str] = ()) -> None:
        global _installed
        self.allow = allow
        self.network = network
        if network:
            network.is_intercepted = True
            network.watchers.append(lambda *_: self._shared.claims.changed())
        with _lock:
            self._shared = _installed = _installed or _Installed()
            self._hold([*self._shared.holds, self])
        self.guard = self._shared.guard

    def _hold(self, holds: list["Reach"]) -> None:
        with self._shared.segment.lock:
            self._shared.holds = holds
            self._shared.claims.networks = [hold.network for hold in holds if hold.network]
            self._shared.claims.changed()

    @contextmanager
    def leaving(self) -> Iterator[None]:
        """Around the end of the devices' loop: no client may call into it, and the guard outlasts it."""
        with self._shared.segment.lock:
            self._shared.segment.ending.add(self.network)
        try:
            yield
        finally:
            self.close()

    def renew(self) -> None:
        """pytest-socket resets `connect` before fixtures are torn down."""
        self._shared.patches.renew(socket.socket, "connect")

    def close(self) -> None:
        global _installed
        with _lock:
            self._hold([hold for hold in self._shared.holds if hold is not self])
            if not self._shared.holds and _installed is self._shared:
                self._shared.patches.undo()
                _installed = None
