import asyncio
import threading
from contextlib import suppress

import pytest


@pytest.fixture
def anyio_backend():
    """For running these tests under anyio: `pytest tests/clock -p no:asyncio -o anyio_mode=auto`."""
    return "asyncio"


class Background:
    """A second loop on the clock, on a thread of its own."""

    def __init__(self, loop):
        self.loop = loop
        self.servers = []
        self.transports = []
        self.tasks = []

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(10)

    def serve(self, talk):
        """Run `talk(reader, writer)` for each TCP connection, and return the address."""

        async def converse(reader, writer):
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                await talk(reader, writer)
            writer.close()

        def connected(reader, writer):
            self.transports.append(writer.transport)
            self.tasks.append(asyncio.create_task(converse(reader, writer)))

        self.servers.append(self.call(asyncio.start_server(connected, "127.0.0.1", 0)))
        return self.servers[-1].sockets[0].getsockname()

    async def close(self):
        # A connection that is half accepted when its server closes is never closed, so let those land first.
        for server in self.servers:
            self.loop.remove_reader(server.sockets[0].fileno())
        while landing := asyncio.all_tasks() - {asyncio.current_task(), *self.tasks}:
            await asyncio.wait(landing)
        for server in self.servers:
            server.close()
        for transport in self.transports:
            # asyncio can't abort one that was closed with bytes unsent, and has sent them since.
            if transport.get_extra_info("socket").fileno() >= 0:
                transport.abort()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(asyncio.sleep(0), *self.tasks, return_exceptions=True)


@pytest.fixture
def background(clock):
    loop = asyncio.SelectorEventLoop()
    undo = clock.attach(loop)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    background = Background(loop)
    yield background
    background.call(background.close())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    undo()
    loop.close()
