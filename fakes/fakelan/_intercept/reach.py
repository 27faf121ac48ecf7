"""Puts the patches in place while anyone holds them. There is one set, as there is one socket module."""

import os
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from .. import _system
from .ares import Ares
from .calls import Calls
from .endpoints import Endpoints
from .guard import Guard, Policy
from .held import HeldConnections
from .lan_map import LanMap, allowed_by
from .lookups import Lookups
from .multicast import MulticastEmulator
from .native import NativeSockets
from .patches import Patches
from .port_map import PortMap
from .proactor import Proactor
from .proxies import NO_PROXY, proxy_addresses, proxy_urls
from .router import Router
from .trust import Trust
from .uv import Uvloop


class _Interceptor:
    """All of interception, for the life of the process, since sockets and cached addresses outlive tests.

    `lent` is the guard of a test whose `lan` is about to be made.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.ports, self.policy = PortMap(), Policy(allowed_by)
        self.router = router = Router(self.ports, self.policy)
        self.emulator = MulticastEmulator(self.ports, self.policy)
        endpoints = Endpoints(router, self.emulator)
        self.held = HeldConnections(router)
        self._calls = calls = Calls(router, self.emulator, endpoints, self.held)
        loops = Uvloop(router), Proactor(router, endpoints, calls, self.held)
        sockets = endpoints, calls, NativeSockets(router)
        self._parts = Lookups(router), Ares(router), *loops, Trust(self.ports), *sockets
        self.patches = Patches()
        self.lent: Guard | None = None

    def hold(self, guard: Guard) -> None:
        """A guard that is held twice must be released twice."""
        is_new = guard not in self.policy.guards
        if not self.policy.guards:
            self.patches = Patches()
            for part in self._parts:
                part.install(self.patches)
        if is_new:
            self.held.check()  # what was written before now is not this guard's
        self.policy.guards = [*self.policy.guards, guard]
        if (urls := proxy_urls(os.environ)) or _system.has_proxy_settings():
            for name in NO_PROXY:
                self.patches.set_variable(name, "*")
        self.router.set_proxies(proxy_addresses(urls))
        if is_new and self.held.find(self.patches):
            self._calls.watch_writes()

    def release(self, guard: Guard) -> None:
        self.held.check()
        guards = list(self.policy.guards)
        guards.remove(guard)
        self.policy.guards = guards
        if not guards:
            self.patches.undo()
            self.held.forget()
            self.emulator.tidy()


_interceptor = _Interceptor()


class Reach:
    """One hold on the patches, by a test or a LAN. With `lan`, its devices can be reached."""

    def __init__(self, lan: LanMap | None = None, allow: Collection[str] = ()) -> None:
        self.router, self.emulator = _interceptor.router, _interceptor.emulator
        self._lan = lan
        with _interceptor.lock:
            lent, _interceptor.lent = _interceptor.lent, None
            self.guard = lent or Guard(_interceptor.policy, _interceptor.held.check)
            allowed_by[self] = lan.allow if lan else allow
            if lan:
                _interceptor.ports.add(lan)
                lan.has_listener = self.emulator.has_listener
            _interceptor.hold(self.guard)

    def lend_guard(self) -> None:
        """The next hold shares this one's problems and expectations, as a test's `lan` does with the test."""
        _interceptor.lent = self.guard

    @contextmanager
    def leaving(self) -> Iterator[None]:
        """Around the end of the devices' loop: no client may call into it, and the guard outlasts it."""
        if self._lan:
            _interceptor.ports.stop_starting(self._lan)
        try:
            yield
        finally:
            self.close()

    def renew(self) -> None:
        """pytest-socket resets `connect` before fixtures are torn down."""
        _interceptor.patches.renew(socket.socket, "connect")

    def close(self) -> None:
        with _interceptor.lock:
            if self in allowed_by:
                if _interceptor.lent is self.guard:
                    _interceptor.lent = None
                _interceptor.release(self.guard)
                del allowed_by[self]
                if self._lan:
                    _interceptor.ports.remove(self._lan)
