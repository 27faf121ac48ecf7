"""Requests that a device sends to a callback URL, one at a time for each URL, with their answers journalled."""

import asyncio
from collections import deque
from collections.abc import Sequence
from functools import partial

from ..._engine.dialect import Dialect
from ..._engine.effects import Effect, Effects
from ..._engine.engine import Engine
from ..._engine.message import Message
from ..._engine.peer import Peer
from ..._limits import FRAME_BYTES, PENDING_REPLIES
from ..._net.runner import Runner
from ..http.replies import packed

_TIMEOUT_SECONDS = 10
_FRAMING = ("content-length", "transfer-encoding")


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
        import aiohttp

        while self._replies:
            try:
                self._engine.note("webhook", "", self._url, await self._send(self._replies.popleft()))
            except (aiohttp.ClientError, OSError, ValueError) as error:
                self._engine.note(
                    "webhook", f"{self._url} did not answer: {str(error) or 'timed out'}", self._url
                )
        self._task = None
        self.idle()

    async def _send(self, reply: Message) -> Message:
        import aiohttp

        headers = [pair for pair in reply.headers.pairs if pair[0].lower() not in _FRAMING]
        if reply.media_type and not any(name.lower() == "content-type" for name, _ in headers):
            headers.append(("Content-Type", reply.media_type))
        method, body = reply.method or "POST", packed(reply) if reply.has_body else None
        # A redirect could lead off loopback, so none is followed.
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            aiohttp.ClientSession(
                headers={"User-Agent": "fakelan"}, timeout=aiohttp.ClientTimeout()
            ) as session,
            session.request(method, self._url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            content = bytearray()
            async for part in response.content.iter_any():
                content += part
                if len(content) > FRAME_BYTES:
                    raise ValueError(f"its answer is over the limit of {FRAME_BYTES} bytes")
        return Message(
            bytes(content),
            target=response.url.raw_path_qs,
            headers=response.raw_headers,
            protocol="webhook",
            status=response.status,
        )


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
