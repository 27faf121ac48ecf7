"""Datagrams through the proxy. Each client gets a socket of its own towards the device, so replies find it."""

import re
import socket
from functools import partial
from typing import TYPE_CHECKING

from ..._errors import UsageError
from ..._net.addresses import is_loopback, join
from ..._net.datagram import Address, Port
from ..._net.sockets import bind, socket_towards
from ..recorder import PUSH_PORT, Recorder
from ..redaction import readable
from .callbacks import address_towards, other_loopback_address
from .recording import LiveRelay
from .target import is_from

if TYPE_CHECKING:
    from .proxy import Proxy

_CLIENTS = 256  # beyond these, the client that has been quiet the longest loses its socket


class DatagramProxy:
    """The proxy's port for one of the device's. It owns `sock`, where clients send.

    If the device pushes to a fixed port of its client, it is given an address at which that port is the proxy's.
    """

    def __init__(self, proxy: "Proxy", recorder: Recorder, sock: socket.socket, port: int) -> None:
        self.proxy, self.recorder = proxy, recorder
        self.device = proxy.recording.target.addresses[0], port
        self.port = Port(proxy.loop, sock, self._received)
        self.pushes: Port | None = None
        self.subscriber: _Client | None = None
        self._clients: dict[Address, _Client] = {}
        self._given = ""  # the address that the device is to push to
        self._push_port, self._has_tried = recorder.push_port(port), False

    def _received(self, data: bytes, address: Address) -> None:
        if len(self._clients) >= _CLIENTS and address not in self._clients:
            self._clients.pop(next(iter(self._clients))).close()
        client = self._clients.pop(address) if address in self._clients else _Client(self, address)
        self._clients[address] = client
        # Such a device may answer at that port too, with no address being given.
        if PUSH_PORT in self.recorder.chosen:
            self._listen_for_pushes()
            self.subscriber = self.subscriber or client
        if data:
            client.tap.from_client(data)
        else:
            client.to_device(data)

    def with_own_address(self, data: bytes, client: "_Client") -> bytes:
        """Where the client gives its own address, the device gets the one at which the proxy hears pushes."""
        own = re.compile(rb"(?<![\w.])%b(?![\w.])" % re.escape(client.address[0].encode()))
        if self.recorder.protocol.is_discovery or not (own.search(data) and readable(data)):
            return data
        self._listen_for_pushes()
        self.subscriber = client
        return own.sub(self._given.encode(), data) if self._given else data

    def _listen_for_pushes(self) -> None:
        frontend, host = self.proxy.recording.frontend, self.device[0]
        if self._has_tried:
            return
        self._has_tried = True
        if not self._push_port:
            frontend.note(
                f"the client gave its address; to record what is pushed there, give the option {PUSH_PORT}=PORT"
            )
            return
        try:
            self._given = address_towards(host)  # should the port be taken, the client still gets its pushes
            own = other_loopback_address() if is_loopback(host) else self._given
            sock = bind(own, self._push_port, socket.SOCK_DGRAM, is_shared=True)
        except (OSError, UsageError) as error:
            advice = (
                "record in a pytest test, which keeps the client's socket on loopback, or import a capture"
            )
            frontend.problem(f"the device's pushes are not recorded: {error}; {advice}")
        else:
            self.pushes, self._given = Port(self.proxy.loop, sock, self._pushed), own

    def _pushed(self, data: bytes, source: Address) -> None:
        if data and (client := self.subscriber) and self._push_port and is_from(self.device[0], source):
            client.push(data, (client.address[0], self._push_port))

    def close(self) -> None:
        for port in filter(None, [self.port, self.pushes]):
            port.close()
        for client in self._clients.values():
            client.close()


class _Client(LiveRelay):
    """The relay of one client's datagrams."""

    def __init__(self, owner: DatagramProxy, address: Address) -> None:
        super().__init__(owner.proxy, owner.recorder, owner.device[1], join(*address[:2]))
        self.address, self._owner, self._to = address, owner, address
        self._upstreams: dict[bool, Port] = {}  # by whether it is the fake's
        self.tap = owner.recorder.tap(owner.recorder, self, None)

    def to_device(self, data: bytes, is_for_fake: bool = False) -> None:
        owner = self._owner
        to = (is_for_fake and self.frontend.fake(self.recorder.name)) or owner.device
        data = data if is_for_fake else owner.with_own_address(data, self)
        try:
            if is_for_fake not in self._upstreams:
                pushes = None if is_for_fake else owner.pushes
                sock = bind(pushes.host, 0, socket.SOCK_DGRAM) if pushes else socket_towards(to[0])
                received = partial(self._received, to[0], is_for_fake)
                self._upstreams[is_for_fake] = Port(self.proxy.loop, sock, received)
            self._upstreams[is_for_fake].sock.sendto(data, to)
        except (OSError, UsageError) as error:
            self.frontend.problem(f"a datagram is not recorded: can't reach {join(*owner.device)}: {error}")

    def _received(self, host: str, is_fake: bool, data: bytes, source: Address) -> None:
        if data and is_from(host, source):
            (self.tap.from_fake if is_fake else self.tap.from_device)(data)

    def push(self, data: bytes, to: tuple[str, int]) -> None:
        self._to = to
        try:
            self.tap.from_device(data, None if to == self.address[:2] else to)
        finally:
            self._to = self.address

    def to_client(self, data: bytes, after_save: bool = False) -> None:
        self.in_order(partial(self._owner.port.send, data, self._to), after_save)

    def close(self) -> None:
        self.wait_for_device(0)
        while self._upstreams:
            self._upstreams.popitem()[1].close()
