"""Patches the socket module's look-ups, so that the router answers them."""

import _socket
import socket
from contextlib import suppress
from types import BuiltinFunctionType
from typing import Any

from .._clock.redirect import Redirection
from .patches import Call, Patches
from .router import Router
from .sockaddr import as_target, numeric, text


def _is_native(call: Call) -> bool:
    """False for a test's own stand-in, which must see the names that are no device's."""
    return isinstance(call, BuiltinFunctionType)


class Lookups:
    """The patches on `getaddrinfo` and its kin."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._handlers: dict[str, Call] = {
            "gethostbyname": self._gethostbyname,
            "gethostbyname_ex": self._gethostbyname,
            "gethostbyaddr": self._gethostbyaddr,
            "getnameinfo": self._getnameinfo,
        }
        self._redirections: dict[str, Redirection] = {}
        for name in self._handlers:
            with suppress(TypeError):  # then only calls through the module are seen
                self._redirections[name] = self._redirection(name)

    def _redirection(self, name: str) -> Redirection:
        """Of the function object itself, so that it holds for `from socket import gethostbyname` too."""
        made: Redirection = Redirection(
            getattr(_socket, name), lambda *args: self._handlers[name](made.original, *args)
        )
        return made

    def install(self, patches: Patches) -> None:
        # socket.getaddrinfo may be a test's own stand-in, so the guard is on the function beneath it.
        # `from socket import getaddrinfo` reaches that one too.
        patches.wrap(socket, "getaddrinfo", self._getaddrinfo_of_device)
        patches.wrap(_socket, "getaddrinfo", self._getaddrinfo)
        for name, handler in self._handlers.items():
            if redirection := self._redirections.get(name):
                redirection.on()
                patches.on_undo(redirection.off)
            if not redirection or not _is_native(getattr(socket, name)):
                patches.wrap(socket, name, handler)

    def _getaddrinfo_of_device(self, call: Call, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._router.device_address(text(host) or "", port):
            return call(host, port, *args, **kwargs)
        found = self._getaddrinfo(_socket.getaddrinfo, host, port, *args, **kwargs)
        # Windows may give no kind.
        return [
            (socket.AddressFamily(family), kind and socket.SocketKind(kind), *rest)
            for family, kind, *rest in found
        ]

    def _getaddrinfo(
        self, call: Call, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        name = text(host)
        if name is None or name == "localhost" or numeric(name) or flags & socket.AI_NUMERICHOST:
            return call(host, port, family, type, proto, flags)
        if address := self._router.resolve(name, port, family):
            return call(address, port, family, type, proto, flags & ~socket.AI_ADDRCONFIG)
        found = call(host, port, family, type, proto, flags)
        self._router.policy.learn(name, [as_target(each[4])[0] for each in found])
        return found

    def _gethostbyname(self, call: Call, host: Any) -> Any:
        name = text(host)
        if name is None or not _is_native(call):
            return call(self._router.device_address(name or "") or host)
        if address := self._router.resolve(name):
            return (name, [], [address]) if call.__name__.endswith("_ex") else address
        found = call(host)
        self._router.policy.learn(name, [found] if isinstance(found, str) else found[2])
        return found

    def _gethostbyaddr(self, call: Call, host: Any) -> Any:
        name = text(host)
        if not name or not _is_native(call) or not (address := self._router.resolve(name)):
            return call(host)
        found = self._router.reverse(address) if numeric(name) else name
        return (found, [], [address]) if found else call(host)

    def _getnameinfo(self, call: Call, address: Any, flags: int) -> Any:
        if flags & socket.NI_NUMERICHOST:
            return call(address, flags)
        host, service = call(address, flags & ~socket.NI_NAMEREQD | socket.NI_NUMERICHOST)
        name = self._router.reverse(numeric(host) or host)
        return (name, service) if name else call(address, flags)
