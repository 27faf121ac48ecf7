"""Sends a fixture's reads to the real device, and says how the answers differ in shape."""

import asyncio
import base64
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from .._capture.bodies import decoded
from .._capture.http_stream import Head, HttpStream, Piece
from .._engine.data import MISSING
from .._engine.message import Payload
from .._engine.reply import Reply
from .._errors import UsageError
from .._limits import BODY_BYTES
from . import shapes
from .reads import Read
from .target import Target


class Answer(NamedTuple):
    """`document` is MISSING unless the body is JSON. UDP has no `status`."""

    status: int | None
    document: Any
    is_empty: bool

    @classmethod
    def of(cls, status: int | None, body: bytes) -> "Answer":
        payload = Payload()
        payload.body = body
        return cls(status, payload.document, not body.strip())

    @property
    def kind(self) -> str:
        return "empty" if self.is_empty else "not JSON" if self.document is MISSING else "JSON"


@dataclass
class Live:
    """How to talk to the real device. `user` is "name:password", for Basic or Digest as the device asks."""

    target: Target
    udp: int | None
    user: str | None
    headers: Mapping[str, str]
    timeout: float

    async def compare(self, reads: list[Read]) -> AsyncIterator[tuple[Read, list[str]]]:
        """One at a time, since small devices serve few connections. Redirects are not followed."""
        connector = aiohttp.TCPConnector(ssl=self.target.tls or True)
        async with aiohttp.ClientSession(connector=connector, auto_decompress=False) as session:
            for read in reads:
                try:
                    async with asyncio.timeout(self.timeout):
                        answer = await (
                            self._http(session, read) if read.protocol == "http" else self._udp(read)
                        )
                except aiohttp.ClientConnectorError as error:
                    cause = getattr(error, "certificate_error", None) or error.os_error
                    raise UsageError(self.target.failure(cause, "--insecure")) from None
                except (aiohttp.ClientError, OSError) as error:
                    # Not the error's text, which has the URL with the user's values in it.
                    yield read, [f"no answer: {type(error).__name__}"] * bool(read.replies)
                else:
                    yield read, _changes([_recorded(reply, read) for reply in read.replies], answer)

    async def _http(self, session: aiohttp.ClientSession, read: Read) -> Answer:
        headers = {"Accept-Encoding": "identity", **read.headers, **self.headers}

        async def ask(**options: Any) -> tuple[Answer, str]:
            url = URL(f"{self.target}{read.target}", encoded=True)
            async with session.request(
                read.method, url, headers=headers, data=read.body or None, allow_redirects=False, **options
            ) as response:
                body = bytearray()
                async for data in response.content.iter_any():
                    body += data
                    if len(body) > BODY_BYTES:
                        raise UsageError(f"{read.label}: the reply is over the limit of {BODY_BYTES} bytes")
                plain = decoded(bytes(body), list(response.headers.items()))
                return Answer.of(response.status, plain), response.headers.get("WWW-Authenticate", "")

        answer, challenge = await ask()
        if answer.status != 401 or not self.user:
            return answer
        if challenge.lower().startswith("digest"):
            name, _, password = self.user.partition(":")
            return (await ask(middlewares=[aiohttp.DigestAuthMiddleware(name, password)]))[0]
        headers["Authorization"] = f"Basic {base64.b64encode(self.user.encode()).decode()}"
        return (await ask())[0]

    async def _udp(self, read: Read) -> Answer:
        loop = asyncio.get_running_loop()
        arrived: asyncio.Future[bytes] = loop.create_future()

        class Listener(asyncio.DatagramProtocol):
            def datagram_received(self, data: bytes, addr: object) -> None:
                with suppress(asyncio.InvalidStateError):
                    arrived.set_result(data)

        address = self.target.addresses[0], self.udp or self.target.port
        transport, _ = await loop.create_datagram_endpoint(Listener, remote_addr=address)
        try:
            while not arrived.done():  # a read can be repeated, and a datagram can be lost
                transport.sendto(read.body)
                await asyncio.wait([arrived], timeout=1)
            return Answer.of(None, arrived.result())
        finally:
            transport.close()


def _recorded(reply: Reply, read: Read) -> Answer:
    if read.protocol != "http":
        return Answer.of(None, reply.body)
    if not reply.raw:
        return Answer.of(reply.status, b"" if read.method == "HEAD" else reply.body)
    stream = HttpStream(replies=True)
    stream.feed(reply.body)
    stream.feed(b"")
    events = list(iter(stream.next, None))
    status = next((event.status for event in events if isinstance(event, Head)), 0)
    return Answer.of(status, b"".join(event.data for event in events if isinstance(event, Piece)))


def _changes(recorded: list[Answer], live: Answer) -> list[str]:
    if not recorded:
        return ["an answer, where there was none"]
    if not (alike := [answer for answer in recorded if answer.status == live.status]):
        was = " or ".join(sorted({str(answer.status) for answer in recorded}))
        hint = " (credentials go in --user, --header or --value)" * (live.status in (401, 403))
        return [f"status: was {was}, now {live.status}{hint}"]
    kinds = sorted({answer.kind for answer in alike})
    if live.kind not in kinds:
        return [f"body: was {' or '.join(kinds)}, now {live.kind}"]
    documents = [answer.document for answer in alike if answer.kind == "JSON"]
    return list(shapes.changes(documents, [live.document])) if live.kind == "JSON" else []
