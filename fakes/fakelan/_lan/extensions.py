"""The parts of a protocol that act by themselves: an agent on each device, or one service for a whole LAN."""

import socket
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._engine.peer import Peer
from .._net.connection import Connection

if TYPE_CHECKING:
    from .device_server import DeviceServer
    from .lan_server import LanServer


class Agent:
    """What a protocol does on one device without being asked, such as announcing it. Runs on the LAN's thread."""

    def __init__(self, device: "DeviceServer") -> None:
        self.device = device

    def check(self, setups: Sequence[Any], scope: Mapping[str, Any]) -> None:
        """Raise a `FakelanError` if these sections can't work with the first state, which `scope` has."""

    def update(self) -> None:
        """A test has added rules or sections to the device."""

    def accept(self, *arguments: Any) -> Connection:
        """The connection for a client of the protocol's stream port, given the arguments of `Connection`."""
        return Connection(*arguments)

    def arrive(self) -> None:
        """The device has booted, or is back online."""

    def leave(self) -> None:
        """The device is about to go offline, reboot or be removed, and can still send."""

    def disconnect(self) -> None:
        """Drop every connection, and all that was waiting to be sent."""

    def stop(self) -> None:
        """The device is offline or closed. Nothing may be left running until it arrives again."""

    def dial(self, host: str, url: str) -> Peer:
        """The peer for a URL with one of the protocol's `schemes`. The device may send to that host."""
        raise NotImplementedError


class Service:
    """One port that all the devices of a LAN share for a protocol. It owns `sock`, which is bound already."""

    def __init__(self, lan: "LanServer", sock: socket.socket) -> None:
        self.lan, self.sock = lan, sock
        self.number: int = sock.getsockname()[1]

    def close(self) -> None:
        self.sock.close()
