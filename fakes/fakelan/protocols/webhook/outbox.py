"""Requests that a device sends to a callback URL, one at a time for each URL, with their answers journalled."""

import asyncio
import base64
import socket
import ssl
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from urllib.parse import quote, unquote_to_bytes, urlsplit

from ..._engine.codec import Role
from ..._engine.dialect import Dialect
from ..._engine.effects import Effect, Effects
from ..._engine.engine import Engine
from ..._engine.message import Message
from ..._engine.peer import Peer
from ..._errors import FakelanError
from ..._limits import PENDING_REPLIES
from ..._net.addresses import is_loopback, join
from ..._net.client import Client
from ..._net.runner import Runner
from ..http.codec import codec_for

_TIMEOUT_SECONDS = 10


class Outbox(Runner):
    """The requests on their way to one URL."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, engine: Engine, url: str, outboxes: dict[str, "Outbox"]
    ) -> None:
        super().__init__(loop)
        self._engine, self._url, self._outboxes = engine, url, outboxes
        self._replies: deque[Message] = deque()
        self._task: asyncio.Task[None] | None = None

    def perform(self, effects: Effects) -> None:
        if len(self._replies) + self.pending < PENDING_REPLIES:
            super().perform(effects)
        else:
            self._engine.note(
                "webhook", f"not sent: {PENDING_REPLIES} requests wait for {self._url}", self._url
            )

    def post(self, reply: Message) -> None:
        self._replies.append(reply)
        self._task = self._task or self.loop.create_task(self._send_all())

    def idle(self) -> None:
        if not (self._task or self.pending):
            self._outboxes.pop(self._url, None)

    def stop(self) -> None:
        super().stop()
        if self._task:
            self._task.cancel()

    async def _send_all(self) -> None:
        while self._replies:
            try:
                self._engine.note("webhook", "", self._url, await self._send(self._replies.popleft()))
            except (FakelanError, OSError, ValueError) as error:
                self._engine.note(
                    "webhook", f"{self._url} did not answer: {str(error) or 'timed out'}", self._url
                )
        self._task = None
        self.idle()

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def _send(self, reply: Message) -> Message:
        """A redirect could lead off loopback, so none is followed."""
        url = urlsplit(self._url)
        host, is_secure = url.hostname or "", url.scheme == "https"
        port = url.port or (443 if is_secure else 80)
        usual = {
            "Host": join(host, port).removesuffix(":443" if is_secure else ":80"),
            "User-Agent": "fakelan",
        }
        if url.username is not None:
            proof = base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}"))
            usual["Authorization"] = f"Basic {proof.decode()}"
        headers = [*(pair for pair in usual.items() if pair[0] not in reply.headers), *reply.headers.pairs]
        target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), safe="%/?:@!$&'()*+,;=[]")
        with closing(Client(codec_for(Role.CLIENT))) as client:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await client.open(
                    await self._addresses(host), port, (self._context, host) if is_secure else None
                )
                client.send(reply.replace(method=reply.method or "POST", target=target, headers=headers))
                return (await client.receive()).replace(protocol="webhook", target=target)

    async def _addresses(self, host: str) -> list[str]:
        if is_loopback(host):
            return [host]
        return [str(each[4][0]) for each in await self.loop.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]


class WebhookPeer(Peer):
    """One callback URL."""

    protocol = "webhook"
    channels = ("webhook",)

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        engine: Engine,
        dialect: Dialect,
        host: str,
        url: str,
        outboxes: dict[str, Outbox],
    ) -> None:
        self.dialect, self.host, self.address = dialect, host, url
        self._loop, self._engine, self._outboxes = loop, engine, outboxes

    def _outbox(self) -> Outbox:
        if self.address not in self._outboxes:
            self._outboxes[self.address] = Outbox(self._loop, self._engine, self.address, self._outboxes)
        return self._outboxes[self.address]

    def _post(self, reply: Message) -> None:
        self._outbox().post(reply)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        return (partial(self._post, reply),)

    def perform(self, effects: Effects) -> None:
        self._outbox().perform(effects)
