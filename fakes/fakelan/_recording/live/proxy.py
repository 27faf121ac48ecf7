"""The recording proxy's ports."""

import asyncio
import socket
from collections.abc import Callable, Coroutine, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._net.addresses import join
from ..._net.listener import Listener
from ..._net.loop import Loop
from ..._net.sockets import bind
from ..._net.stream import Stream
from ..links import Link, Links
from ..recorder import Recorder
from ..tap import Relay, Tap
from .callbacks import Callbacks
from .connection import ProxyConnection
from .datagrams import DatagramProxy
from .recording import Recording

if TYPE_CHECKING:
    from ..._net.certificates import Tls


class Proxy:
    """What stands in for the device at `host`, on `loop`. It is made and closed from any other thread.

    `wanted` asks for fixed ports, by protocol. `tls` is the proxy's own certificate, for a device that has one.
    """

    def __init__(
        self, recording: Recording, loop: Loop, host: str, wanted: Mapping[str, int], tls: "Tls | None"
    ) -> None:
        self.recording, self.loop, self.aio, target = recording, loop, loop.aio, recording.target
        self.connections: set[ProxyConnection] = set()
        self._retired: list[ProxyConnection] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._listeners: dict[str, Listener] = {}
        self._datagrams: list[DatagramProxy] = []
        self._callbacks = Callbacks(self)
        self._context = tls._server_context(None) if tls else None
        recorders = [recording.recorders[name] for name in target.ports]
        kinds = {
            e.name: socket.SOCK_DGRAM if e.is_datagram else socket.SOCK_STREAM
            for e in recorders
            if e.is_relayed
        }
        with ExitStack() as stack:
            sockets = {
                n: stack.enter_context(bind(host, wanted.get(n, 0), kind)) for n, kind in kinds.items()
            }
            stack.pop_all()
        self.ports: dict[str, int] = {name: sock.getsockname()[1] for name, sock in sockets.items()}
        port = self.ports.get(target.protocol, 0)
        self.url = f"{target.scheme}://{join(host, port)}" if port else ""
        names, is_default = (
            [target.host, *target.addresses],
            target.authority != join(target.host, target.port),
        )
        self.links_to_device = Links(Link([host, "localhost"], port, False, target.host, target.authority))
        self.links_to_client = Links(Link(names, target.port, is_default, host, join(host, port)))
        loop.call(partial(self._start, recorders, sockets), settle=False)

    def _start(self, recorders: list[Recorder], sockets: Mapping[str, socket.socket]) -> None:
        for recorder in recorders:
            port, sock = self.recording.target.ports[recorder.name], sockets.get(recorder.name)
            if sock and recorder.is_datagram:
                self._datagrams.append(DatagramProxy(self, recorder, sock, port))
            elif sock:
                accepted, problem = partial(self._accepted, recorder, port), self.recording.frontend.problem
                self._listeners[recorder.name] = Listener(self.aio, sock, accepted, problem)
            recorder.start(self, port)

    def _accepted(self, recorder: Recorder, port: int, sock: socket.socket, *peer: Any) -> None:
        def begin(stream: Stream) -> None:
            ProxyConnection(self, recorder, port, stream, join(*peer)).tap.opened()

        streams = self._listeners[recorder.name].streams
        if self._context and recorder.name == self.recording.target.protocol:
            from ..._net.tls import TlsStream

            TlsStream(self.aio, sock, streams, self._context, begin, self.recording.frontend.note)
        else:
            begin(Stream(self.aio, sock, streams))

    def connect(self, recorder: Recorder, port: int, tap: Callable[[Recorder, Relay, None], Tap]) -> None:
        """Open a connection of the recorder's own to the device. Its tap's `opened` says what is sent first."""
        ProxyConnection(self, recorder, port, None, "the recorder", tap).tap.opened()

    def open_callbacks(self, data: bytes) -> None:
        self._callbacks.open_for(data)

    def retire(self, connection: ProxyConnection) -> None:
        """Keep a closed connection until its last bytes have reached the device."""
        self.connections.discard(connection)
        self._retired = [each for each in (*self._retired, connection) if not each.is_gone]

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = self.aio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def close(self) -> None:
        """Let what has arrived pass, then drop every connection."""

        async def close() -> None:
            for connection in [*self.connections, *self._retired]:
                connection.abort()
            for listener in self._listeners.values():
                listener.close()
            for port in self._datagrams:
                port.close()
            self._callbacks.close()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

        self.loop.call(lambda: None)
        asyncio.run_coroutine_threadsafe(close(), self.aio).result()
