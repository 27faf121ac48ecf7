"""The client that the contract suite talks to a device with. It compares bytes, and knows no protocol."""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Protocol

from .._clock.virtual import TestClock
from .._engine.dialect import Dialect
from .._lan.device import Device

# What a client can hear beside bytes.
CLOSE, RESET = "a close", "a reset"
Heard = list[bytes | str]


class Way(Protocol):
    """What a client needs of a contract: how to connect to the device, and how to ask it."""

    timeout: float

    @property
    def protocol(self) -> type[Dialect]: ...
    def connect(self, device: Device) -> socket.socket: ...
    def ask(self, device: Device, sock: socket.socket, event: str = "message") -> None: ...


class Client:
    """One socket to a device. `answer` is what it heard for a first request: datagrams, or a stream's bytes."""

    def __init__(self, way: Way, device: Device, clock: TestClock, stack: ExitStack) -> None:
        self.way, self.device, self.clock, self._stack = way, device, clock, stack
        self.reconnect()
        self.answer = self.answer_to("message")

    @property
    def is_datagram(self) -> bool:
        return self.sock.type == socket.SOCK_DGRAM

    def another(self) -> "Client":
        return Client(self.way, self.device, self.clock, self._stack)

    def reconnect(self) -> None:
        self.sock = self._stack.enter_context(self.way.connect(self.device))
        self.hear()  # a greeting

    def ask(self, event: str = "message") -> None:
        self.way.ask(self.device, self.sock, event)

    def answer_to(self, event: str) -> list[bytes]:
        self.ask(event)
        heard = self.hear(at_least=1)
        assert heard, "the device does not answer the request"
        assert all(isinstance(part, bytes) for part in heard), f"the device ends the connection: {heard}"
        return [part for part in heard if isinstance(part, bytes)]

    def hear(self, at_least: int = 0) -> Heard:
        """All that has come once the device is idle. It waits for `at_least` bytes, datagrams or ends."""
        self.clock.advance(0)
        heard: Heard = []
        while not (heard and isinstance(heard[-1], str)):
            self.sock.settimeout(self.way.timeout if self._size(heard) < at_least else 0)
            try:
                data = self.sock.recv(65536)
            except (BlockingIOError, TimeoutError):
                break
            except ConnectionError:
                heard.append(RESET)
            else:
                heard.append(data if data or self.is_datagram else CLOSE)
        self.sock.settimeout(self.way.timeout)
        return self._joined(heard)

    def expect(self, wanted: Sequence[bytes | str]) -> None:
        heard = self.hear(self._size(wanted))
        assert heard == self._joined(wanted), f"expected {wanted}, and heard {heard}"

    def _size(self, parts: Sequence[bytes | str]) -> int:
        return sum(1 if self.is_datagram or isinstance(part, str) else len(part) for part in parts)

    def _joined(self, parts: Sequence[bytes | str]) -> Heard:
        """The same parts, with a stream's bytes as one, since they may come in any pieces."""
        if self.is_datagram:
            return list(parts)
        data = b"".join(part for part in parts if isinstance(part, bytes))
        return [*([data] if data else []), *(part for part in parts if isinstance(part, str))]
