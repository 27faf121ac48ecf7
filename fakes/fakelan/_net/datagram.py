"""A UDP port, and the peers that write to it."""

import socket
from asyncio import TimerHandle
from collections.abc import Callable, Sequence
from typing import Any

from .._engine.codec import Answered, Codec, Invalid, invalid
from .._engine.dialect import Dialect
from .._engine.effects import Effect, Effects, Swap
from .._engine.engine import Engine
from .._engine.message import Message
from .._engine.peer import Peer, deliver
from .._engine.problem import Unreadable
from .._errors import UsageError
from .._limits import DATAGRAM_BYTES, PENDING_REPLIES, SUBSCRIBERS
from .addresses import join
from .loop import Loop
from .runner import Runner

Address = tuple[Any, ...]


class Port:
    """A bound UDP socket, which gives each datagram to `received`. Delayed replies don't keep later ones back."""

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
    """One address that a device exchanges datagrams with, through `port`."""

    engine: Engine | None = None  # the device's, unless several devices send together

    def __init__(self, port: Port, target: Address, dialect: Dialect, codec: Codec) -> None:
        self.port, self.target, self.codec = port, target, codec
        self.dialect, self.protocol, self.channels = dialect, dialect.name, (dialect.name,)
        self.host, self.address = target[0], join(*target[:2])

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        effects = self.codec.encode(reply, request)
        for effect in effects:
            if type(effect) is bytes and len(effect) > DATAGRAM_BYTES:
                raise UsageError(f"a datagram holds at most {DATAGRAM_BYTES} bytes, not {len(effect)}")
        return effects

    def perform(self, effects: Effects) -> None:
        if type(effects) is tuple and len(effects) == 1 and type(effects[0]) is bytes:
            self.port.send(effects[0], self.target)
        elif len(self.port.waiting) < PENDING_REPLIES:
            later = _Later(self.port, self.target)
            later.perform(effects)
            if later.pending:
                self.port.waiting.add(later)
        elif effects and self.engine:
            self.engine.note(self.protocol, f"not sent: {PENDING_REPLIES} datagrams wait", self.address)


class DatagramService:
    """One port's way to its device's engine. Each sender has a codec and a state of its own."""

    def __init__(
        self,
        loop: Loop,
        sock: socket.socket,
        engine: Engine,
        make_codec: Callable[[], tuple[Dialect, Codec]],
        real_port: int | None,
    ) -> None:
        self.port = Port(loop, sock, self.received)
        self.peers: dict[Address, DatagramPeer] = {}
        self._engine, self._make_codec, self._real_port = engine, make_codec, real_port

    def new_peer(self, address: Address) -> DatagramPeer:
        peer = DatagramPeer(self.port, address, *self._make_codec())
        peer.engine, peer.dialled = self._engine, self._real_port
        return peer

    def overheard(self, data: bytes, address: Address) -> None:
        """Take a datagram that was sent to everyone. If it is not in the port's protocol, it was for others."""
        self.received(data, address, is_for_many=True)

    def received(self, data: bytes, address: Address, is_for_many: bool = False) -> None:
        if not self.port.is_online:
            return
        peer, engine = self.peers.get(address), self._engine
        if peer is None:
            if len(self.peers) >= SUBSCRIBERS:
                self._forget_one()
            peer = self.peers[address] = self.new_peer(address)
        try:
            events = peer.codec.decode(data) if data else [Invalid("it is empty")]
        except Exception as error:
            events = [invalid(error)]
        if begun := peer.codec.unfinished():  # no later datagram can end it
            events, peer.codec = [*events, Invalid(f"it ends inside {begun}")], self._make_codec()[1]
        for event in events:
            if isinstance(event, Message):
                deliver(engine.receive(event, peer))
            elif isinstance(event, Answered):
                deliver(engine.send(peer, event.request, event.replies))
            elif isinstance(event, Invalid) and not is_for_many:
                problem = Unreadable(f"can't read a datagram from {peer.address}: {event.why}")
                deliver(
                    engine.send(peer, Message(data, protocol=peer.protocol), event.replies, None, problem)
                )
            elif isinstance(event, bytes):
                peer.perform((event,))

    def _forget_one(self) -> None:
        """The oldest sender that has no state of its own or, if all have, the oldest."""
        peers = self.peers.values()
        peer = next((each for each in peers if not each.values), None) or next(iter(peers))
        del self.peers[peer.target]
        if peer.values:
            why = f"forgot the state of {peer.address}: a device keeps that of {SUBSCRIBERS} senders"
            self._engine.note(peer.protocol, why, peer.address)
