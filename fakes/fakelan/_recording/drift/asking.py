"""Sends a fixture's reads to the real device, through its protocols' codecs."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..._engine.codec import Role
from ..._engine.message import Message
from ..._errors import UsageError
from ..._net.client import Client, NoAnswer
from ..._net.sockets import socket_towards
from ..live.target import Target, is_from

if TYPE_CHECKING:
    from .reads import Read

_RESEND_SECONDS = 1


@dataclass(frozen=True)
class Credentials:
    """What the user gave for the real device, which is at `authority`. `user` is "name:password"."""

    authority: str
    user: str | None
    headers: Mapping[str, str]


@dataclass
class RealDevice:
    """The device that a fixture is compared with. `timeout` is for each read."""

    target: Target
    credentials: Credentials
    timeout: float

    async def ask(self, reads: "list[Read]") -> "AsyncIterator[tuple[Read, Message | Exception]]":
        """One at a time, since small devices serve few connections."""
        for read in reads:
            send = partial(self._send_datagram if read.recorder.is_datagram else self._send, read)
            try:
                async with asyncio.timeout(self.timeout):
                    answer = await read.recorder.call(read.request, send, self.credentials)
            except (NoAnswer, OSError) as error:
                yield read, error
            else:
                yield read, answer

    async def _send(self, read: "Read", request: Message) -> Message:
        target, name = self.target, read.recorder.name
        tls = (target.tls, target.host) if target.tls and name == target.protocol else None
        with closing(Client(read.recorder.codec(Role.CLIENT))) as client:
            try:
                await client.open(target.addresses, target.ports[name], tls)
            except OSError as error:
                raise UsageError(target.failure(error, "--insecure")) from None
            for _ in range(read.greetings):
                await client.receive()
            client.send(request)
            while not _answers(read, request, answer := await client.receive()):
                pass
            return answer

    async def _send_datagram(self, read: "Read", request: Message) -> Message:
        """A datagram can be lost, and a read can be repeated, so it is sent until it is answered."""
        loop, host, codec = (
            asyncio.get_running_loop(),
            self.target.addresses[0],
            read.recorder.codec(Role.CLIENT),
        )
        with socket_towards(host) as sock:
            while True:
                for effect in codec.encode(request):
                    if isinstance(effect, bytes):
                        sock.sendto(effect, (host, self.target.ports[read.recorder.name]))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RESEND_SECONDS):
                        while True:
                            data, source = await loop.sock_recvfrom(sock, 65536)
                            for event in codec.decode(data) if is_from(host, source) else ():
                                if isinstance(event, Message) and _answers(read, request, event):
                                    return event


def _answers(read: "Read", request: Message, message: Message) -> bool:
    return all(message.get(name) == request.get(name) for name in read.recorder.protocol.ids)
