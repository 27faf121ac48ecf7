"""One device's sockets, joined to its engine."""

import socket
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from .._engine import faults
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import NOBODY, Peer, Refused
from .._engine.problem import Problem
from .._engine.rule import Endpoint
from .._errors import UsageError
from .._format.fixture import Fixture
from .._net.addresses import is_allowed, join
from .._net.datagram import DatagramPeer, DatagramService, Port
from .._net.http import HttpConnection
from .._net.listener import Listener
from .._net.sockets import bind
from .._net.stream import Stream
from .._net.tcp import TcpConnection
from .._net.webhooks import Outbox, WebhookPeer
from .network import Network

if TYPE_CHECKING:
    from .._net.certificates import Tls

PROTOCOLS = ("http", "tcp", "udp", "ssdp")
_PLAIN_TCP = Endpoint("tcp")


class Ports:
    """`numbers` maps each open protocol to its port. `names` go in the device's certificate."""

    engine: Engine
    fixture: Fixture
    opened: Callable[[], None]  # told of a port that is opened only to send from

    def __init__(self, network: Network, host: str, names: list[str], wanted: Mapping[str, int]) -> None:
        if not isinstance(wanted, Mapping):
            raise UsageError(f'ports maps protocols to numbers, as in {{"http": 8080}}, got {wanted!r}')
        if unknown := wanted.keys() - set(PROTOCOLS):
            raise UsageError(f"ports has the keys {', '.join(PROTOCOLS)}, not {min(unknown)!r}")
        self.numbers: dict[str, int] = {}
        self.secured: set[str] = set()
        self.tls: Tls | None = None
        self.listeners: dict[str, Listener] = {}
        self.services: dict[str, DatagramService] = {}
        self.tcp_endpoint = _PLAIN_TCP
        self._network, self._host, self._names, self._wanted = network, host, names, wanted
        self._seen: dict[bytes, Message] = {}
        self._outboxes: dict[str, Outbox] = {}

    def secure(self, protocols: set[str]) -> None:
        self.secured = protocols
        if protocols and not self.tls:
            from .._net.certificates import Tls

            self.tls = Tls(self._network.authority(), self._names)

    def use(self, fixture: Fixture) -> None:
        self.fixture = fixture
        self.tcp_endpoint = fixture.tcp or _PLAIN_TCP
        for protocol, service in self.services.items():
            service.codec = fixture.codecs.get(protocol)

    def open(self, protocols: set[str]) -> None:
        """Open those that are not open yet. TCP and UDP ports that share a number on the real device do here."""
        new = [protocol for protocol in PROTOCOLS if protocol in protocols and protocol not in self.numbers]
        real = self.fixture.spec.ports
        twin = next((p for p in new if p != "udp" and "udp" in real and real.get(p) == real["udp"]), None)  # type: ignore[call-overload]
        if twin and "udp" in new and not self._wanted.keys() & {twin, "udp"}:
            self._open_twins(twin)
        for protocol in new:
            if protocol not in self.numbers:
                self._serve(protocol, self._bind(protocol, self._wanted.get(protocol, 0)))

    def _open_twins(self, protocol: str) -> None:
        for attempts_left in range(100, -1, -1):
            first = self._bind(protocol, 0)
            try:
                self._serve("udp", self._bind("udp", first.getsockname()[1]))
            except UsageError:
                first.close()
                if not attempts_left:
                    raise
            else:
                self._serve(protocol, first)
                return

    def _bind(self, protocol: str, port: int) -> socket.socket:
        return bind(
            self._host, port, socket.SOCK_STREAM if protocol in ("http", "tcp") else socket.SOCK_DGRAM
        )

    def _serve(self, protocol: str, sock: socket.socket) -> None:
        self.numbers[protocol] = sock.getsockname()[1]
        loop = self._network.loop
        if protocol in ("http", "tcp"):
            self.listeners[protocol] = Listener(
                loop.aio, sock, partial(self._accepted, protocol), self._failed
            )
        else:
            codec = self.fixture.codecs.get(protocol)
            self.services[protocol] = DatagramService(loop, sock, self.engine, protocol, codec)

    def _failed(self, why: str) -> None:
        self.engine.report(NOBODY, None, Problem(why))

    def _accepted(self, protocol: str, sock: socket.socket, host: str, port: int) -> None:
        address, streams = join(host, port), self.listeners[protocol].streams
        begin = partial(self._begin, protocol, host, address)
        if self.tls and protocol in self.secured:
            from .._net.tls import TlsStream

            hello = Message("tls")._but(kind="connect")
            struck = faults.striking(self.engine.faults, hello, None, self.engine.scope(hello))
            fault = struck[0].plan.kind if struck else None
            note = partial(self.engine.note, "tls", peer=address)
            if fault:
                note(f"[fault: {fault}]")
            TlsStream(self._network.loop.aio, sock, streams, self.tls._server_context(fault), begin, note)
        else:
            begin(Stream(self._network.loop.aio, sock, streams))

    def _begin(self, protocol: str, host: str, address: str, stream: Stream) -> None:
        if protocol == "http":
            HttpConnection(self.engine, stream, host, address, self._seen)
        else:
            framing, codec = self.fixture.framing, self.fixture.codecs.get("tcp")
            connection = TcpConnection(self.engine, stream, host, address, framing, codec)
            connection.open(self.tcp_endpoint, Message("tcp")._but(kind="connect"))

    def dial(self, address: str) -> Peer:
        """The peer for a udp:// address or a URL. The only way out of a device, so the rule on hosts is here."""
        try:
            parts = urlsplit(address)
            host, port = parts.hostname or "", parts.port
        except ValueError as error:
            raise Refused(f"{address!r:.200} is not an address: {error}") from None
        if parts.scheme not in ("udp", "http", "https") or not host or (parts.scheme == "udp" and not port):
            raise Refused(f"{address!r:.200} is neither udp://host:port nor an http URL")
        if not (
            self._network.map.may_send_to(host)
            if parts.scheme == "udp"
            else is_allowed(host, self._network.allow)
        ):
            raise Refused(f"{host} is not on loopback; to let devices send there, allow it")
        is_v6 = ":" in self._host
        host = ("::1" if is_v6 and parts.scheme == "udp" else "127.0.0.1") if host == "localhost" else host
        if parts.scheme == "udp" and (":" in host) != is_v6:
            raise Refused(
                f"a device on {self._host} can't send a datagram to {host}, of the other IP version"
            )
        if parts.scheme != "udp":
            # Rebuilt from what was checked, so that no other URL parser can read another host into it.
            authority = join(host, port or (80 if parts.scheme == "http" else 443))
            user = parts.netloc.rpartition("@")[0]
            netloc = f"{user}@{authority}" if user and "\\" not in user else authority
            url = parts._replace(netloc=netloc, fragment="").geturl()
            return WebhookPeer(self._network.loop.aio, self.engine, host, url, self._outboxes)
        if "udp" not in self.services:
            self.open({"udp"})
            self.opened()
        service = self.services["udp"]
        return DatagramPeer(service.port, (host, port), "udp", service.codec)

    def disconnect(self) -> None:
        """Drop every connection, and all that was waiting to be sent."""
        for listener in self.listeners.values():
            listener.disconnect()
        for service in self.services.values():
            service.port.disconnect()
            service.peers.clear()
        for outbox in self._outboxes.values():
            outbox.stop()
        self._outboxes.clear()

    def set_online(self, online: bool) -> None:
        ports: list[Listener | Port] = [*self.listeners.values(), *(s.port for s in self.services.values())]
        for port in ports:
            if online:
                port.online()
            else:
                port.offline()

    def close(self) -> None:
        self.disconnect()
        for listener in self.listeners.values():
            listener.close()
        for service in self.services.values():
            service.port.close()
