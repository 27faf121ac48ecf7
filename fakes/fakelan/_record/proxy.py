"""The recording proxy's ports."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from .._net.addresses import join
from .._net.loop import Loop
from .._net.sockets import bind
from .datagrams import DatagramRelay
from .links import Links
from .recording import Recording
from .relay import Relay
from .transfer import Side

if TYPE_CHECKING:
    from .._net.certificates import Tls


class Proxy:
    """Stands in for the device at `host`, on `loop`. Made and closed from any other thread.

    `udp` is the device's UDP port, if it has one beside HTTP. `wanted` asks for fixed ports, by protocol.
    `tls` is the proxy's own certificate, for a device that speaks HTTPS.
    """

    def __init__(
        self,
        recording: Recording,
        loop: Loop,
        host: str,
        wanted: Mapping[str, int],
        udp: int | None,
        tls: "Tls | None",
    ) -> None:
        self._recording, self._loop, target = recording, loop, recording.target
        self._relays: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None
        self._datagrams: DatagramRelay | None = None
        self._is_closed = False
        names = [target.host, *target.addresses]
        real = target.ports(udp)
        kinds = {"http": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
        with ExitStack() as stack:
            sockets = {
                name: stack.enter_context(bind(host, wanted.get(name, 0), kinds[name])) for name in real
            }
            stack.pop_all()
        self.ports: dict[str, int] = {name: sock.getsockname()[1] for name, sock in sockets.items()}
        self.port = next(iter(self.ports.values()))
        self.address = join(host, self.port)
        self.url = f"{target.scheme}://{self.address}"
        self._from_client = Links([host, "localhost"], self.port, False, target.host, target.authority)
        is_default = target.authority != join(target.host, target.port)
        self._from_device = Links(names, target.port, is_default, host, self.address)

        context = tls._server_context(None) if tls else None

        async def start() -> None:
            if "http" in sockets:
                self._server = await asyncio.start_server(self._accepted, sock=sockets["http"], ssl=context)
            if port := real.get("udp"):
                self._datagrams = DatagramRelay(recording, sockets["udp"], port)

        asyncio.run_coroutine_threadsafe(start(), loop.aio).result()

    def _accepted(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._is_closed:
            writer.transport.abort()
            return
        relay = Relay(
            self._recording, Side(reader, writer, self._from_client, replies=False), self._from_device
        )
        task = asyncio.create_task(relay.run())
        self._relays.add(task)
        task.add_done_callback(self._relays.discard)

    def close(self) -> None:
        """Let what has arrived pass, then drop every connection."""

        async def close() -> None:
            for each in (self._server, self._datagrams):
                if each:
                    each.close()
            self._is_closed = True
            for _ in range(3):  # a relay that was just accepted must start, or it would not clean up
                await asyncio.sleep(0)
            for task in self._relays:
                task.cancel()
            await asyncio.gather(*self._relays, return_exceptions=True)
            await asyncio.sleep(0)  # transports close their sockets on the next turn

        self._loop.call(lambda: None)
        asyncio.run_coroutine_threadsafe(close(), self._loop.aio).result()
