"""A UDP port, and the peers that write to it. UDP, SSDP and mDNS differ only in their codecs."""

import socket
from asyncio import TimerHandle
from collections.abc import Callable, Sequence
from typing import Any

from .._codecs import ssdp
from .._codecs.framing import Codec
from .._engine.effects import Effect, Effects, Swap
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import Peer
from .._engine.problem import Unreadable
from .._engine.reply import Reply
from .._errors import UsageError
from .._limits import DATAGRAM_BYTES, PENDING_REPLIES, SUBSCRIBERS
from .addresses import join
from .loop import Loop
from .runner import Runner

Address = tuple[Any, ...]


class Port:
    """Reads datagrams into `received`. Delayed replies don't keep later ones back."""

    def __init__(self, loop: Loop, sock: socket.socket, received: Callable[[bytes, Address], None]) -> None:
        self.loop = loop
        self.sock = sock
        self.host, self.port = sock.getsockname()[:2]
        self.is_online = True
        self.waiting: set[Runner] = set()
        self._received = received
        self._swapped: dict[Address, tuple[bytes, TimerHandle]] = {}
        loop.aio.add_reader(sock.fileno(), self._readable)

    def _readable(self) -> None:
        """One datagram, since asking for a second is slow. While a caller waits for quiet, all there are."""
        for _ in range(1000):
            try:
                data, address = self.sock.recvfrom(65536)
            except OSError:
                return
            if self.is_online:
                self._received(data, address)
            if not self.loop.settling:
                return

    def send(self, data: bytes, address: Address) -> None:
        try:  # noqa: SIM105 - on the hot path
            self.sock.sendto(data, address)
        except OSError:
            pass  # lost, as datagrams are
        if self._swapped:
            self._send_swapped(address)

    def swap(self, effect: Swap, address: Address) -> None:
        if address in self._swapped:
            self.send(effect.data, address)
        else:
            self._swapped[address] = (
                effect.data,
                self.loop.aio.call_later(effect.seconds, self._send_swapped, address),
            )

    def _send_swapped(self, address: Address) -> None:
        if address in self._swapped:
            data, timer = self._swapped.pop(address)
            timer.cancel()
            self.send(data, address)

    def disconnect(self) -> None:
        for runner in self.waiting:
            runner.stop()
        for _, timer in self._swapped.values():
            timer.cancel()
        self.waiting.clear()
        self._swapped.clear()

    def offline(self) -> None:
        self.is_online = False
        self.disconnect()

    def online(self) -> None:
        self.is_online = True

    def close(self) -> None:
        self.disconnect()
        self.loop.aio.remove_reader(self.sock.fileno())
        self.sock.close()


class _Later(Runner):
    """One reply that has more to do than to be sent."""

    def __init__(self, port: Port, target: Address) -> None:
        super().__init__(port.loop.aio)
        self._port, self._target = port, target

    def write(self, data: bytes) -> None:
        self._port.send(data, self._target)

    def finish(self, effect: Effect) -> None:
        if isinstance(effect, Swap):
            self._port.swap(effect, self._target)

    def idle(self) -> None:
        self._port.waiting.discard(self)


class DatagramPeer(Peer):
    def __init__(self, port: Port, target: Address, protocol: str, codec: Codec | None = None) -> None:
        self.port, self.target, self.protocol, self.codec = port, target, protocol, codec
        self.host, self.address = target[0], join(*target[:2])
        self.channels = (protocol,)

    def encode(self, reply: Reply, request: Message | None) -> Sequence[Effect]:
        data = reply.body
        if not reply.raw:
            if self.protocol == "ssdp":
                data = ssdp.encode(reply)
            elif not reply.has_body:
                return ()
            elif self.codec:
                data = self.codec.encode(data)
        if len(data) > DATAGRAM_BYTES:
            raise UsageError(f"a datagram holds at most {DATAGRAM_BYTES} bytes, not {len(data)}")
        return (data,)

    def perform(self, effects: Effects) -> None:
        if type(effects) is tuple and len(effects) == 1 and type(effects[0]) is bytes:
            self.port.send(effects[0], self.target)
        elif len(self.port.waiting) < PENDING_REPLIES:
            later = _Later(self.port, self.target)
            later.perform(effects)
            if later.pending:
                self.port.waiting.add(later)


class DatagramService:
    """Gives a device's UDP or SSDP datagrams to its engine. Each sender has a state of its own."""

    def __init__(
        self, loop: Loop, sock: socket.socket, engine: Engine, protocol: str, codec: Codec | None
    ) -> None:
        self.port = Port(loop, sock, self.received)
        self.codec = codec
        self.peers: dict[Address, DatagramPeer] = {}
        self._engine, self._protocol = engine, protocol

    def received(self, data: bytes, address: Address) -> None:
        peer = self.peers.get(address)
        if peer is None:
            if len(self.peers) >= SUBSCRIBERS:
                self._forget_one()
            peer = self.peers[address] = DatagramPeer(self.port, address, self._protocol, self.codec)
        try:
            if not data:
                raise UsageError("it is empty")
            if self._protocol == "ssdp":
                message = ssdp.parse(data)
            else:
                message = Message("udp", bytes(self.codec.decode(data)) if self.codec else data)
        except Exception as error:
            problem = Unreadable(f"can't read a datagram from {peer.address}: {error}")
            self._engine.report(peer, Message(self._protocol, data), problem)
            return
        for each, effects in self._engine.receive(message, peer):
            each.perform(effects)

    def _forget_one(self) -> None:
        """The oldest sender that has no state of its own or, if all have, the oldest."""
        peers = self.peers.values()
        peer = next((each for each in peers if not each.values), None) or next(iter(peers))
        del self.peers[peer.target]
        if peer.values:
            why = f"forgot the state of {peer.address}: a device keeps that of {SUBSCRIBERS} senders"
            self._engine.note(self._protocol, why, peer.address)
