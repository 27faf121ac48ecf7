"""UDP through the proxy. Each client gets a socket of its own towards the device, so replies find it."""

import asyncio
import socket
from contextlib import suppress
from typing import Any

from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .._net.addresses import join
from .._net.sockets import socket_towards
from .._recording.exchange import Udp
from .recording import Recording, Route

_SOCKETS = 256  # beyond these, the client that has been quiet the longest loses its socket


def is_from(host: str, source: tuple[str, int]) -> bool:
    return source[0].partition("%")[0] == host.partition("%")[0]


class DatagramRelay:
    """Owns `sock`, where clients send. Datagrams pass unchanged."""

    def __init__(self, recording: Recording, sock: socket.socket, port: int) -> None:
        self._recording, self._sock = recording, sock
        self._device = recording.target.addresses[0], port
        self._loop = asyncio.get_running_loop()
        self._upstreams: dict[tuple[Any, Any], tuple[socket.socket, Udp | None]] = {}
        self._unsent: list[tuple[bytes, Any]] = []  # replies that wait for their save, in order
        self._loop.add_reader(sock.fileno(), self._from_client)

    def _from_client(self) -> None:
        recording = self._recording
        try:
            data, client = self._sock.recvfrom(65536)
        except OSError:
            return
        message = Message(data, protocol="udp")
        route = recording.frontend.route(message)
        try:
            upstream = self._upstreams.pop((client, route), None) or self._open(client, route)
            sock, exchange = self._upstreams[client, route] = upstream
            sock.sendto(data, route or self._device)
        except (OSError, UsageError) as error:
            recording.frontend.problem(
                f"a datagram is not recorded: can't reach {join(*self._device)}: {error}"
            )
            return
        if exchange:
            recording.add_frame(exchange, True, data)
            recording.frontend.saw(exchange.entry, "udp", join(*client[:2]), message, None)

    def _open(self, client: Any, route: Route) -> tuple[socket.socket, Udp | None]:
        if len(self._upstreams) >= _SOCKETS:
            self._shut(self._upstreams.pop(next(iter(self._upstreams)))[0])
        recording, (host, port) = self._recording, route or self._device
        sock = socket_towards(host)
        exchange = (
            None
            if route
            else recording.add(Udp, port=port, time=recording.now(), entry=recording.entry("UDP"), frames=[])
        )
        self._loop.add_reader(sock.fileno(), self._from_device, sock, host, client, exchange)
        return sock, exchange

    def _from_device(self, sock: socket.socket, host: str, client: Any, exchange: Udp | None) -> None:
        try:
            data, source = sock.recvfrom(65536)
        except OSError:
            return
        if not is_from(host, source):
            return
        self._unsent.append((data, client))
        if not exchange:
            self._send_oldest()
            return
        self._recording.add_frame(exchange, False, data)
        self._recording.frontend.saw(
            exchange.entry, "udp", join(*client[:2]), None, Reply(bytes=data, binary=False)
        )
        self._recording.saved().add_done_callback(self._send_oldest)

    def _send_oldest(self, saved: object = None) -> None:
        with suppress(OSError):
            self._sock.sendto(*self._unsent.pop(0))

    def _shut(self, sock: socket.socket) -> None:
        self._loop.remove_reader(sock.fileno())
        sock.close()

    def close(self) -> None:
        for sock in (self._sock, *(sock for sock, _ in self._upstreams.values())):
            self._shut(sock)
