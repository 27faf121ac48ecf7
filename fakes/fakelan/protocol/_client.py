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
    """How to talk to the device."""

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
        self.is_datagram = self.sock.type == socket.SOCK_DGRAM
        self.answer = self.answer_to("message")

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
        """All that has come once the device is idle. It waits for `at_least` so many bytes, datagrams and ends."""
        self.clock.advance(0)
        heard: Heard = []
        is_stream = self.sock.type == socket.SOCK_STREAM
        while not (heard and isinstance(heard[-1], str)):
            self.sock.settimeout(self.way.timeout if _size(heard, is_stream) < at_least else 0)
            try:
                data = self.sock.recv(65536)
            except (BlockingIOError, TimeoutError):
                break
            except ConnectionError:
                heard.append(RESET)
            else:
                heard.append(data if data or not is_stream else CLOSE)
        self.sock.settimeout(self.way.timeout)
        return _joined(heard) if is_stream else heard

    def expect(self, wanted: Sequence[bytes | str]) -> None:
        is_stream = self.sock.type == socket.SOCK_STREAM
        heard = self.hear(_size(wanted, is_stream))
        assert heard == (_joined(wanted) if is_stream else wanted), f"expected {wanted}, and heard {heard}"


def _size(parts: Sequence[bytes | str], is_stream: bool) -> int:
    return sum(len(part) if is_stream and isinstance(part, bytes) else 1 for part in parts)


def _joined(parts: Sequence[bytes | str]) -> Heard:
    data = b"".join(part for part in parts if isinstance(part, bytes))
    return [*([data] if data else []), *(part for part in parts if isinstance(part, str))]
