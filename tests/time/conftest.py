import asyncio
import threading

import pytest


@pytest.fixture
def anyio_backend():
    """For running these tests under anyio: `pytest tests/time -p no:asyncio -o anyio_mode=auto`."""
    return "asyncio"


class Background:
    """A second loop on the clock, on a thread of its own."""

    def __init__(self, loop):
        self.loop = loop
        self.servers = []

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(10)

    def serve(self, talk):
        """Run `talk(reader, writer)` for each TCP connection, and return the address."""

        async def connected(reader, writer):
            try:
                await talk(reader, writer)
            except (asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
                pass
            finally:
                writer.close()

        self.servers.append(self.call(asyncio.start_server(connected, "127.0.0.1", 0)))
        return self.servers[-1].sockets[0].getsockname()

    async def close(self):
        for server in self.servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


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
