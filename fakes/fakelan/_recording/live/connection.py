"""One client's connection to the proxy, joined to one of its own to the device."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..._clock.timeout import real_timeout
from ..._net.client import connect
from ..._net.stream import Stream
from ..recorder import Recorder
from ..tap import Tap
from .recording import LiveRelay

if TYPE_CHECKING:
    from .proxy import Proxy

_CONNECT_SECONDS = 10


class _Upstream:
    """The connection to the real device or to the fake. What is sent before it is open waits."""

    def __init__(self, owner: "ProxyConnection", is_fake: bool) -> None:
        self.owner, self.is_fake = owner, is_fake
        self.stream: Stream | None = None
        self.opening: asyncio.Task[None] | None = None
        self.unsent: list[bytes] = []
        self.is_ending = False

    def attach(self, stream: Stream) -> None:
        self.stream = stream
        stream.attach(self)
        stream.write(b"".join(self.unsent))
        self.unsent.clear()
        if self.is_ending:
            stream.end_writing()
        self.owner.regulate()

    def write(self, data: bytes) -> None:
        if not self.stream:
            self.unsent.append(data)
        elif data:
            self.stream.write(data)

    def end(self) -> None:
        self.is_ending = True
        if self.stream:
            self.stream.end_writing()

    def abort(self) -> None:
        if self.stream:
            self.stream.abort()
        elif self.opening:
            self.opening.cancel()

    def received(self, data: bytes) -> None:
        self.owner.upstream_received(self, data)

    def ended(self) -> None:
        self.owner.upstream_ended(self)

    lost = ended

    def drained(self) -> None:
        self.owner.regulate()

    def unfinished(self) -> str:
        return ""


class ProxyConnection(LiveRelay):
    """The relay of one connection. Without a `client`, the recorder has opened it by itself."""

    def __init__(
        self,
        proxy: "Proxy",
        recorder: Recorder,
        port: int,
        client: Stream | None,
        peer: str = "",
        tap: Callable[[Recorder, "ProxyConnection", None], Tap] | None = None,
    ) -> None:
        super().__init__(proxy, recorder, port, peer)
        self._client = client
        self._upstreams: dict[bool, _Upstream] = {}  # by whether it is the fake's
        self._current: _Upstream | None = None  # the one that was written to last
        self._is_over = False
        self.tap = (tap or recorder.tap)(recorder, self, None)
        proxy.connections.add(self)
        if client:
            client.attach(self)

    def destination(self, is_fake: bool) -> tuple[Sequence[str], int, ssl.SSLContext | None]:
        """The addresses and port to connect to, with the context for TLS."""
        target = self.recording.target
        is_secure = target.is_secure and self.recorder.name == target.protocol
        if is_fake and (fake := self.frontend.fake(self.recorder.name)):
            return fake[:1], fake[1], replace(target, insecure=True).tls if is_secure else None
        return target.addresses, self.port, target.tls if is_secure else None

    def failure(self, error: OSError) -> str:
        return self.recording.target.failure(error, self.frontend.insecure_option)

    async def _open(self, upstream: _Upstream) -> None:
        addresses, port, context = self.destination(upstream.is_fake)
        try:
            with self.frontend.waiting():
                async with real_timeout(_CONNECT_SECONDS):
                    tls = (context, self.recording.target.host) if context else None
                    await connect(addresses, port, upstream.attach, tls)
        except OSError as error:
            upstream.opening = None
            self.tap.unreachable(self.failure(error))
            self.close()

    def to_device(self, data: bytes, is_for_fake: bool = False) -> None:
        if self._is_over:
            return
        if not (upstream := self._upstreams.get(is_for_fake)):
            upstream = self._upstreams[is_for_fake] = _Upstream(self, is_for_fake)
            upstream.opening = self.proxy.spawn(self._open(upstream))
        self._current = upstream
        upstream.write(data)

    def deliver(self, data: bytes) -> None:
        if self._client:
            self._client.write(data)
            self.regulate()

    def end_to_device(self) -> None:
        if self._current:
            self._current.end()
        else:
            self.close()

    def upstream_received(self, upstream: _Upstream, data: bytes) -> None:
        if not self._is_over:
            (self.tap.from_fake if upstream.is_fake else self.tap.from_device)(data)
            self.regulate()

    def upstream_ended(self, upstream: _Upstream) -> None:
        if self._is_over or self._upstreams.get(upstream.is_fake) is not upstream:
            return
        if upstream is self._current:
            self.upstream_received(upstream, b"")
            self.close()
        else:  # the client is talking to the other one, and knows nothing of this connection
            self._upstreams.pop(upstream.is_fake).abort()

    def regulate(self) -> None:
        """Read from each end only as fast as the other takes it."""
        if self._is_over or not self._client:
            return
        streams = [each.stream for each in self._upstreams.values()]
        self._client.read(not self.tap.is_full and all(each and not each.congested for each in streams))
        for stream in filter(None, streams):
            stream.read(not self._client.congested)

    def close(self) -> None:
        if not self._is_over:
            self._finish()
            for upstream in self._upstreams.values():
                upstream.stream.close() if upstream.stream else upstream.abort()
            self.in_order(self._close_client)

    def _close_client(self) -> None:
        if self._client:
            self._client.close()
        self.proxy.retire(self)

    def _finish(self) -> None:
        self._is_over = True
        self.tap.finish()
        self.wait_for_device(0)

    @property
    def is_gone(self) -> bool:
        """Whether the device has closed its end too."""
        return not any(each.stream and each.stream.is_open for each in self._upstreams.values())

    def abort(self) -> None:
        """Drop the connections to the device. The client's goes with the proxy's port."""
        if not self._is_over:
            self._finish()
        for upstream in self._upstreams.values():
            upstream.abort()

    # As the reader of the client's stream.

    def received(self, data: bytes) -> None:
        if not self._is_over:
            self.tap.from_client(data)
            self.regulate()

    def ended(self) -> None:
        self.received(b"")

    lost = close
    drained = regulate

    def unfinished(self) -> str:
        return ""
