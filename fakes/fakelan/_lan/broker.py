"""What a test is handed for a message broker that the LAN's devices share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from .._engine.message import Message
from .device import Device


class Broker(Device, ABC):
    """A device that is the LAN's message broker. It unpacks as its host and port, and `push` publishes."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.host, self.port))

    @property
    @abstractmethod
    def tls_port(self) -> int:
        """A second port, with TLS. It opens when this or `tls` is first read."""

    @property
    @abstractmethod
    def retained(self) -> dict[str, Message]:
        """The retained messages, by topic."""

    @property
    @abstractmethod
    def clients(self) -> list[str]:
        """The identifiers of the clients that are connected, the LAN's own devices among them."""
