"""One device's sockets, joined to its engine."""

import socket
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from .. import _system
from .._engine import faults
from .._engine.codec import Codec
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import NOBODY
from .._engine.problem import Problem
from .._engine.rule import Endpoint
from .._errors import UsageError
from .._format.protocol import Protocol
from .._net.addresses import join
from .._net.connection import Connection
from .._net.datagram import DatagramService, Port
from .._net.listener import Listener
from .._net.loop import Loop
from .._net.sockets import bind
from .._net.stream import Stream
from .slots import Slot

if TYPE_CHECKING:
    from .._net.certificates import Tls

# Gives a protocol by name, with a new codec for it. It is told the request that opened an upgrade.
MakeCodec = Callable[[str, Message | None], tuple[Protocol, Codec]]


class Ports:
    """The open ports of one device, by the names of their `slots`. `numbers` has where each really is."""

    def __init__(
        self,
        loop: Loop,
        engine: Engine,
        host: str,
        wanted: Mapping[str, int],
        make_codec: MakeCodec,
        endpoint_of: Callable[[str], Endpoint],
        accept_of: Callable[[Protocol], Callable[..., Connection]],
    ) -> None:
        self.slots: dict[str, Slot] = {}
        self.numbers: dict[str, int] = {}
        self.tls: Tls | None = None
        self.listeners: dict[str, Listener] = {}
        self.services: dict[str, DatagramService] = {}
        self.host = host
        self._admitted: Counter[str] = Counter()  # by port, the connections that `refuses` has let pass
        self._loop, self._engine, self._wanted = loop, engine, wanted
        self._make_codec, self._endpoint_of, self._accept_of = make_codec, endpoint_of, accept_of

    @property
    def is_secured(self) -> bool:
        return any(slot.is_secure for slot in self.slots.values())

    def open(self, slots: Mapping[str, Slot]) -> None:
        """Open those that are not open yet. Ports that share a number on the real device do here too."""
        new = {name: slot for name, slot in slots.items() if name not in self.slots}
        self.slots.update({name: slot for name, slot in slots.items() if name in self.slots})
        free = {name: slot for name, slot in new.items() if slot.real and name not in self._wanted}
        datagrams = {slot.real: name for name, slot in free.items() if slot.is_datagram}
        for name, slot in free.items():
            if not slot.is_datagram and (twin := datagrams.pop(slot.real, None)):
                for each, sock in zip((name, twin), self._bind_twins(), strict=True):
                    self._serve(each, new.pop(each), sock)
        for name, slot in new.items():
            kind = socket.SOCK_DGRAM if slot.is_datagram else socket.SOCK_STREAM
            self._serve(name, slot, bind(self.host, self._wanted.get(name, 0), kind))

    def _bind_twins(self) -> tuple[socket.socket, socket.socket]:
        attempts_left = 100
        while True:
            first = bind(self.host, 0, socket.SOCK_STREAM)
            try:
                return first, bind(self.host, first.getsockname()[1], socket.SOCK_DGRAM)
            except UsageError:
                first.close()
                if not (attempts_left := attempts_left - 1):
                    raise

    def _serve(self, name: str, slot: Slot, sock: socket.socket) -> None:
        self.slots[name], self.numbers[name] = slot, sock.getsockname()[1]
        if slot.is_datagram:
            make_codec = partial(self._make_codec, slot.protocol.name, None)
            self.services[name] = DatagramService(self._loop, sock, self._engine, make_codec, slot.real)
        else:
            self.listeners[name] = Listener(self._loop.aio, sock, partial(self._accepted, name), self._failed)

    def _failed(self, why: str) -> None:
        self._engine.report(NOBODY, None, Problem(why))

    def refuses(self, name: str, is_online: bool = True) -> bool:
        """Decide on one attempt to connect, before it is made, and journal a refusal."""
        slot, engine = self.slots[name], self._engine
        attempt = Message(protocol=slot.protocol.name, kind="refused")
        if is_online and (trouble := engine.trouble(slot.protocol, attempt, ())):
            engine.note_refusal(attempt, [trouble.name])
            return True
        scope = engine.scope(attempt)
        applying = faults.applying(engine.faults, attempt.protocol, attempt, None, scope) if is_online else []
        if is_online and not applying:
            self._admitted[name] += 1
            return False
        engine.note_refusal(attempt, [fault.plan.kind for fault in applying])
        return True

    def _accepted(self, name: str, sock: socket.socket, host: str, port: int) -> None:
        if self._engine.may_refuse and not self._admitted[name] and self.refuses(name):
            # A client that nothing intercepts is connected by now, so a reset is the nearest thing.
            _system.close_connection(sock, reset=True)
            return
        self._admitted[name] = max(0, self._admitted[name] - 1)
        slot, engine, streams = self.slots[name], self._engine, self.listeners[name].streams
        begin = partial(self._begin, slot, host, port)
        if not (self.tls and slot.is_secure):
            begin(Stream(self._loop.aio, sock, streams))
            return
        from .._net.tls import TlsStream

        hello = Message(protocol=faults.TLS.name, kind="connect")
        applying = faults.applying(engine.faults, faults.TLS.name, hello, None, engine.scope(hello))
        fault = applying[0].plan.kind if applying else None
        note = partial(engine.note, faults.TLS.name, peer=join(host, port))
        if fault:
            note(f"[fault: {fault}]")
        TlsStream(self._loop.aio, sock, streams, self.tls._server_context(fault), begin, note)

    def _begin(self, slot: Slot, host: str, port: int, stream: Stream) -> None:
        try:
            protocol, codec = self._make_codec(slot.protocol.name, None)
        except BaseException:
            stream.closing = True  # it has no reader to tell
            stream.abort()
            raise
        connection = self._accept_of(protocol)(self._engine, stream, protocol, codec, self._make_codec)
        connection.host, connection.address = host, join(host, port)
        connection.dialled, connection.is_secure = slot.real, slot.is_secure
        if protocol.takes_pushes:
            connection.open(self._endpoint_of(protocol.name), Message(protocol=protocol.name, kind="connect"))

    def disconnect(self) -> None:
        """Drop every connection, and all that was waiting to be sent."""
        for listener in self.listeners.values():
            listener.disconnect()
        for service in self.services.values():
            service.port.disconnect()
            service.peers.clear()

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
