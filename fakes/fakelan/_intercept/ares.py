"""Look-ups through aiodns, which aiohttp uses wherever it is installed. They are sent from C, past `socket`."""

import asyncio
import socket
import sys
from functools import partial
from typing import Any

from .patches import Call, Patches, library
from .router import Router
from .sockaddr import numeric, text

_ARES_ENOTFOUND = 4
_ARES_NI_NUMERICHOST = 2


class Ares:
    """The patches on aiodns's resolver."""

    def __init__(self, router: Router) -> None:
        self._router, self._policy = router, router.policy

    def install(self, patches: Patches) -> None:
        if aiodns := library("aiodns"):
            for name in ("getaddrinfo", "gethostbyname"):
                patches.wrap(aiodns.DNSResolver, name, self._look_up)
            for name in ("query", "query_dns", "gethostbyaddr"):
                patches.wrap(aiodns.DNSResolver, name, self._query)
            patches.wrap(aiodns.DNSResolver, "getnameinfo", self._getnameinfo)
            # Home Assistant's tests share one of these, and close it at the end of the first test.
            if resolver := getattr(sys.modules.get("aiohttp.resolver"), "AsyncResolver", None):
                patches.wrap(resolver, "resolve", self._resolve)

    def _look_up(self, call: Call, resolver: Any, host: Any, *args: Any, **kwargs: Any) -> Any:
        name = text(host) or ""
        try:
            address = self._router.resolve(name, kwargs.get("port", args[1] if args[1:] else None))
        except OSError as error:
            return _failed(resolver, error)
        if address:
            return call(resolver, host if numeric(name) else address, *args, **kwargs)
        future = asyncio.ensure_future(call(resolver, host, *args, **kwargs))
        future.add_done_callback(partial(self._learn, name))
        return future

    def _learn(self, name: str, future: asyncio.Future[Any]) -> None:
        if not future.cancelled() and not future.exception():
            found = future.result()
            addresses = getattr(found, "addresses", None) or [text(node.addr[0]) for node in found.nodes]
            self._policy.learn(name, [numeric(each or "") or "" for each in addresses])

    def _query(self, call: Call, resolver: Any, *args: Any, **kwargs: Any) -> Any:
        name = (text(args[0] if args else kwargs.get("host", kwargs.get("name"))) or "").removesuffix(".")
        if self._policy.allows(name):
            return call(resolver, *args, **kwargs)
        return _failed(resolver, self._policy.block_lookup(name))

    def _getnameinfo(self, call: Call, resolver: Any, sockaddr: Any, flags: int = 0) -> Any:
        if flags & _ARES_NI_NUMERICHOST or self._policy.allows(sockaddr[0]):
            return call(resolver, sockaddr, flags)
        return _failed(resolver, self._policy.block_lookup(sockaddr[0]))

    async def _resolve(
        self, call: Call, resolver: Any, host: str, port: int = 0, family: int = socket.AF_INET
    ) -> Any:
        address = self._router.resolve(host, port, family)
        if address is None or numeric(host):
            return await call(resolver, host, port, family)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            {"hostname": host, "host": address, "port": port, "family": family, "proto": 0, "flags": flags}
        ]


def _failed(resolver: Any, error: OSError) -> Any:
    future = resolver.loop.create_future()
    future.set_exception(library("aiodns").error.DNSError(_ARES_ENOTFOUND, error.strerror))
    return future
