"""Refuses what goes round the patches, through the audit events that the socket module raises in C."""

import socket
import sys
from collections.abc import Callable
from typing import Any

from .router import Router
from .sockaddr import INTERNET, numeric, text

_PACKET = getattr(socket, "AF_PACKET", None)


class Audit:
    """The guard on `_socket.socket`, on frames below IP, and on look-ups that were imported by name.

    An audit hook can't redirect a call, only stop it. Nor can it be removed, so `is_on` turns it off.
    """

    def __init__(self, router: Router) -> None:
        self.is_on = False
        self._router = router
        handlers: dict[str, Callable[..., None]] = {
            "socket.bind": self._frame,
            "socket.connect": self._peer,
            "socket.sendto": self._peer,
            "socket.sendmsg": self._peer,
            "socket.gethostbyname": self._name,
            "socket.gethostbyaddr": self._address,
        }

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self.is_on:
                handlers[event](*arguments)

        sys.addaudithook(hook)

    def _frame(self, sock: socket.SocketType, address: Any) -> None:
        if socket.SocketType.family.__get__(sock) == _PACKET and address and address[0] != "lo":
            interface = text(address[0]) or "any"
            if not self._router.policy.is_listed(interface):
                raise self._router.policy.block(f"raw frames on the interface {interface}", interface)

    def _peer(self, sock: socket.SocketType, address: Any) -> None:
        self._frame(sock, address)
        if isinstance(sock, socket.socket) or sock.family not in INTERNET or not address:
            return
        host = self._router.resolve(text(address[0]) or "")
        if host and (why := self._router.objection(sock.type, (host, address[1]))):
            raise self._router.policy.block(
                f"a call of _socket.socket to {host} port {address[1]}", host, why
            )

    def _name(self, name: str) -> None:
        if self._router.device_address(name):
            raise self._router.policy.fail(
                f"{name} was looked up by a function that was imported by name before the test. "
                "Call it through the socket module, or give the client device.host."
            )
        self._router.resolve(name)

    def _address(self, host: str) -> None:
        if address := numeric(host):
            self._router.reverse(address)
        else:
            self._name(host)
