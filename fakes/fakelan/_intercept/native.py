"""Guards the type beneath `socket.socket`. That is written in C and can't be assigned to, so its table is changed.

An audit hook would hear of the same calls. But it can't be removed, and then doubles the cost of every `deepcopy`.
"""

import _socket
import ctypes
import gc
import socket
from typing import Any

from .. import _system
from .patches import Call, Patches
from .router import Router
from .sockaddr import INTERNET, text

_TYPE = ctypes.py_object(_socket.socket)
_METHODS: dict[str, Any] = gc.get_referents(vars(_socket.socket))[0]  # what the read-only view shows
# Where each method has the address among its arguments.
_ADDRESS_AT = {"bind": 0, "connect": 0, "connect_ex": 0, "sendto": -1, "sendmsg": 3}


def check_frames(router: Router, family: int, address: Any) -> None:
    """Raises `Blocked` for a socket below IP that names an interface which it may not use."""
    if family == _system.RAW_FRAMES and isinstance(address, tuple) and address and address[0] != "lo":
        interface = text(address[0]) or "any"
        if not router.policy.is_listed(interface):
            raise router.policy.block(f"raw frames on the interface {interface}", interface)


def _set_methods(methods: dict[str, Any]) -> None:
    _METHODS.update(methods)
    ctypes.pythonapi.PyType_Modified(_TYPE)


class NativeSockets:
    """The guard on `_socket.socket`, which gevent uses. Such a socket is stopped, but not led to a device."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._is_on = False
        self._before: dict[str, Call] = {}
        self._guarded: dict[str, Call] = {}

    def install(self, patches: Patches) -> None:
        """Comes after the patches on `socket.socket`, so that those call the system directly."""
        before = {name: _METHODS[name] for name in _ADDRESS_AT if name in _METHODS}
        if before != self._before:
            self._before, self._guarded = before, {name: self._guard(name, before[name]) for name in before}
        _set_methods(self._guarded)
        self._is_on = True
        patches.on_undo(self._remove)

    def _remove(self) -> None:
        self._is_on = False
        _set_methods(self._before)

    def _guard(self, name: str, original: Call) -> Call:
        index = _ADDRESS_AT[name]

        def method(sock: _socket.socket, *args: Any) -> Any:
            __tracebackhide__ = True
            if self._is_on and not isinstance(sock, socket.socket) and len(args) > max(index, 0):
                check_frames(self._router, sock.family, args[index])
                if name != "bind":
                    self._check_peer(sock, args[index])
            return original(sock, *args)

        return method

    def _check_peer(self, sock: _socket.socket, address: Any) -> None:
        __tracebackhide__ = True
        if sock.family not in INTERNET or not isinstance(address, tuple) or len(address) < 2:
            return
        host = self._router.resolve(text(address[0]) or "")
        if host and (why := self._router.objection(sock.type, (host, address[1]))):
            raise self._router.policy.block(
                f"a call of _socket.socket to {host} port {address[1]}", host, why
            )
