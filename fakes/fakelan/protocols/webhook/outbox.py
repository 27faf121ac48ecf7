"""Requests that a device sends to a callback URL, one at a time for each URL, with their answers journalled."""

import asyncio
import base64
import socket
import ssl
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

from fakelan.protocol import Agent, Effect, Effects, FakelanError, Message, Peer, Role, Runner

from ..._limits import PENDING_REPLIES
from ..._net.addresses import is_loopback, join
from ..._net.client import Client
from ..http.codec import codec_for

_TIMEOUT_SECONDS = 10


class Outboxes(Agent):
    """The agent that keeps a device's outboxes: one for each URL that requests are on their way to."""

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.by_url: dict[str, Outbox] = {}

    def outbox(self, url: str) -> "Outbox":
        if url not in self.by_url:
            self.by_url[url] = Outbox(self, url)
        return self.by_url[url]

    def dial(self, host: str, url: str) -> Peer:
        return _Callback(self, host, url)

    def disconnect(self) -> None:
        while self.by_url:
            self.by_url.popitem()[1].stop()


class Outbox(Runner):
    """The requests on their way to one URL."""

    def __init__(self, agent: Outboxes, url: str) -> None:
        super().__init__(agent.device.lan.loop.aio)
        self._agent, self._url = agent, url
        self._replies: deque[Message] = deque()
        self._task: asyncio.Task[None] | None = None

    def perform(self, effects: Effects) -> None:
        if len(self._replies) + self.pending < PENDING_REPLIES:
            super().perform(effects)
        else:
            self._note(f"not sent: {PENDING_REPLIES} requests wait for {self._url}")

    def _note(self, text: str, answer: Message | None = None) -> None:
        self._agent.device.engine.note("webhook", text, self._url, answer)

    def post(self, reply: Message) -> None:
        self._replies.append(reply)
        self._task = self._task or self.loop.create_task(self._send_all())

    def idle(self) -> None:
        if not (self._task or self.pending):
            self._agent.by_url.pop(self._url, None)

    def stop(self) -> None:
        super().stop()
        if self._task:
            self._task.cancel()

    async def _send_all(self) -> None:
        while self._replies:
            try:
                self._note("", await self._send(self._replies.popleft()))
            except (FakelanError, OSError, ValueError) as error:
                self._note(f"{self._url} did not answer: {str(error) or 'timed out'}")
        self._task = None
        self.idle()

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def _send(self, reply: Message) -> Message:
        """Send one request, and give its answer. A redirect could lead off loopback, so none is followed."""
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


class _Callback(Peer):
    """One callback URL, as the peer that a push is sent to."""

    protocol = "webhook"
    channels = ("webhook",)

    def __init__(self, agent: Outboxes, host: str, url: str) -> None:
        self._agent = agent
        self.dialect, self.host, self.address = agent.device.known["webhook"], host, url

    def _post(self, reply: Message) -> None:
        self._agent.outbox(self.address).post(reply)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        return (partial(self._post, reply),)

    def perform(self, effects: Effects) -> None:
        self._agent.outbox(self.address).perform(effects)
