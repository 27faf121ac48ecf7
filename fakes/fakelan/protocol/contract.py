"""The tests that every protocol must pass, for its author to run under pytest.

Subclass `Contract` in a test file, under a name that starts with `Test`.
"""

import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from os import PathLike
from typing import Any, cast

import pytest

from .._clock.virtual import TestClock
from .._engine.codec import Invalid, Role
from .._engine.faults import TLS
from .._engine.index import Index
from .._engine.message import Message
from .._engine.rule import Layer
from .._engine.rules import Rules
from .._errors import TrafficError
from .._format.protocol import Datagram, Protocol, Stream, Upgrade
from .._lan.device import Device
from .._lan.lan import Lan
from .._table import FaultName
from . import _fault_checks
from ._client import Client

__all__ = ["Contract", "DeliveryContract"]


class DeliveryContract:
    """Tests that what a device sends arrives, is journalled and can be faulted, over real sockets.

    It is the part of `Contract` that also fits a protocol that no rule answers, such as one that only pushes.

    - `protocol` is its class, and `device` what `lan.add` takes.
    - `request` is a message that the device answers, each time with the same bytes, at least three of them.
      It is sent through the protocol's own codec, unless it is bytes already.
    - `when` has the keys of a `when` that picks that request.
    - `events` has a request for each other kind of message that one of its faults is for, such as a ping.

    If a client must do more than connect and send, override `connect` or `ask`.
    """

    protocol: type[Protocol]
    device: Mapping[str, Any] | str | PathLike[str]
    request: Message | bytes
    when: Mapping[str, Any] = {}
    events: Mapping[str, Message | bytes] = {}
    timeout: float = 10  # real seconds to wait for what must arrive

    def connect(self, device: Device) -> socket.socket:
        """A socket on which the device is ready for a request."""
        carrier = self.protocol.carrier
        port = device.ports[carrier.of if isinstance(carrier, Upgrade) else self.protocol.name]
        sock = socket.socket(type=socket.SOCK_DGRAM if isinstance(carrier, Datagram) else socket.SOCK_STREAM)
        with ExitStack() as stack:
            stack.enter_context(sock).connect((device.host, port))
            stack.pop_all()
        return sock

    def ask(self, device: Device, sock: socket.socket, event: str = "message") -> None:
        """Make the device send its answer."""
        sock.sendall(self.encoded(self.events.get(event, self.request)))

    def encoded(self, message: Message | bytes) -> bytes:
        if isinstance(message, bytes):
            return message
        effects = self.protocol().codec(Role.CLIENT, None, None).encode(message)
        return b"".join(effect for effect in effects if isinstance(effect, bytes))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "kind" in metafunc.fixturenames:
            metafunc.parametrize("kind", self.fault_kinds())

    def fault_kinds(self) -> list[str]:
        protocol = self.protocol()
        has_own_stream = isinstance(protocol.carrier, Stream) and not protocol.service
        return [*protocol.faults, *(TLS.faults if has_own_stream else ())]

    @pytest.fixture
    def client(self, lan: Lan, clock: TestClock) -> Iterator[Client]:
        with ExitStack() as stack:
            yield Client(self, lan.add(self.device), clock, stack)

    def test_a_request_gets_the_same_answer_each_time(self, client: Client) -> None:
        assert len(b"".join(client.answer)) >= 3
        client.ask()
        client.expect(client.answer)

    def test_the_journal_has_an_exchange_as_soon_as_it_is_over(self, client: Client) -> None:
        client.device.journal.clear()
        client.ask()
        client.expect(client.answer)
        entries = [each for each in client.device.journal if each.protocol == self.protocol.name]
        [entry] = [each for each in entries if each.replies]
        assert entry.summary().isprintable()
        if entry.request:
            assert client.device.journal.find(protocol=self.protocol.name, **self.when) == [entry]
        with pytest.raises(AttributeError):
            entry.replies[0].body = b""

    def test_a_fault_does_what_it_says(self, lan: Lan, client: Client, kind: str) -> None:
        if kind in TLS.faults:
            self._check_certificate(lan.add(self.device, tls=True), kind)
        elif kind == "refuse":
            client.device.fault("refuse", protocol=self.protocol.name, times=1)
            with pytest.raises(ConnectionRefusedError):
                client.reconnect()
            client.reconnect()
        else:
            _fault_checks.check(client, kind, self.protocol().faults[kind].event)

    def _check_certificate(self, device: Device, kind: str) -> None:
        def shake_hands() -> None:
            with socket.create_connection((device.host, device.port), self.timeout) as sock:
                device.tls.context.wrap_socket(sock, server_hostname=device.hostname).close()

        device.fault(cast(FaultName, kind), times=1)
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands()
        shake_hands()

    def test_a_device_that_is_back_online_answers_again(self, client: Client) -> None:
        client.device.offline()
        client.device.online()
        client.reconnect()
        client.ask()
        client.expect(client.answer)


class Contract(DeliveryContract):
    """Tests for a protocol whose clients send requests that rules answer, as most do.

    `DeliveryContract` says what a subclass must give.
    """

    def test_the_codec_reads_the_answer_in_the_role_of_a_client(self, client: Client) -> None:
        codec = self.protocol().codec(Role.CLIENT, None, None)
        if isinstance(self.request, Message):
            codec.encode(self.request)
        events = [event for part in client.answer for event in codec.decode(part)]
        assert not [event for event in events if isinstance(event, Invalid)]
        assert [event for event in events if isinstance(event, Message)]
        assert not codec.unfinished()

    def test_a_rule_of_the_test_sees_the_request_first(self, client: Client) -> None:
        seen: list[Message] = []
        client.device.on(protocol=self.protocol.name, **self.when).call(seen.append)
        client.ask()
        client.expect(client.answer)
        [request] = seen
        assert request.protocol == self.protocol.name
        if isinstance(self.request, Message):
            assert request.body == self.request.body
            assert {name: request.fields.get(name) for name in self.request.fields} == self.request.fields

    def test_requests_may_come_in_any_pieces_and_each_client_has_its_own(self, client: Client) -> None:
        wire, other = self.encoded(self.request), client.another()
        pieces = [wire] if client.is_datagram else [wire[n : n + 1] for n in range(len(wire))]
        for number, piece in enumerate(pieces):
            client.sock.sendall(piece)
            if number == len(pieces) // 2:
                other.ask()
                other.expect(other.answer)
            client.clock.advance(0)
        client.expect(client.answer)
        for piece in [wire, wire] if client.is_datagram else [wire + wire]:
            client.sock.sendall(piece)
        client.expect(client.answer * 2)

    def test_noise_crashes_nothing_and_spoils_nothing_for_others(self, lan: Lan, client: Client) -> None:
        lan.expect_unmatched()
        for noise in (b"\xff" * 40 + b"\r\n\r\n", b"\0" * 40, self.encoded(self.request)[::-1]):
            with suppress(OSError), self.connect(client.device) as sock:
                sock.sendall(noise)
        client.ask()
        client.expect(client.answer)
        lan.check()

    def test_a_request_that_no_rule_takes_fails_the_test(self, lan: Lan, client: Client) -> None:
        client.device._call(lambda: setattr(client.device._server.engine, "rules", Rules(Layer(), Index())))
        client.ask()
        with pytest.raises(TrafficError, match="no rule for"):
            lan.check()
