"""Sends a fixture's reads to the real device."""

import asyncio
import base64
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from .._errors import UsageError
from .._limits import BODY_BYTES
from .._net.sockets import socket_towards
from .._recording.bodies import decoded
from .datagrams import is_from
from .drift import Answer
from .reads import Read
from .target import Target

_RESEND_SECONDS = 1


@dataclass
class Live:
    """How to talk to the real device. `user` is "name:password", for Basic or Digest as the device asks."""

    target: Target
    udp: int | None
    user: str | None
    headers: Mapping[str, str]
    timeout: float

    async def ask(self, reads: list[Read]) -> AsyncIterator[tuple[Read, Answer | Exception]]:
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
                    yield read, error
                else:
                    yield read, answer

    async def _http(self, session: aiohttp.ClientSession, read: Read) -> Answer:
        headers = {"Accept-Encoding": "identity", **read.headers, **self.headers}

        async def send(**options: Any) -> tuple[Answer, str]:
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

        answer, challenge = await send()
        if answer.status != 401 or not self.user:
            return answer
        if challenge.lower().startswith("digest"):
            name, _, password = self.user.partition(":")
            return (await send(middlewares=[aiohttp.DigestAuthMiddleware(name, password)]))[0]
        headers["Authorization"] = f"Basic {base64.b64encode(self.user.encode()).decode()}"
        return (await send())[0]

    async def _udp(self, read: Read) -> Answer:
        """A datagram can be lost, and a read can be repeated, so it is sent until it is answered."""
        loop, host = asyncio.get_running_loop(), self.target.addresses[0]
        with socket_towards(host) as sock:
            while True:
                sock.sendto(read.body, (host, self.udp or self.target.port))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RESEND_SECONDS):
                        while True:
                            data, source = await loop.sock_recvfrom(sock, 65536)
                            if is_from(host, source):
                                return Answer.of(None, data)
