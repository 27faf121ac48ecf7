"""Reads a child's pipe on an event loop, although on Windows a loop can wait only for sockets."""

import asyncio
import sys
import threading
from collections.abc import Callable
from typing import IO

_CHUNK = 65536
_POLL_SECONDS = 0.005


def read_on_loop(pipe: IO[bytes], take: Callable[[bytes], None]) -> Callable[[], None]:
    """Call `take` on the running loop with all that arrives, and with b"" once the pipe has ended and is closed.

    Once the returned call is over, on any thread, the loop has work if anything was written before it.
    """
    loop = asyncio.get_running_loop()
    if sys.platform != "win32":

        def read() -> None:
            if not (data := pipe.read(_CHUNK)):
                loop.remove_reader(pipe)
                pipe.close()
            take(data)

        loop.add_reader(pipe, read)
        return lambda: None
    else:
        import _winapi
        import msvcrt

        lock, ended = threading.Lock(), threading.Event()

        def collect() -> None:
            with lock:
                try:
                    while not pipe.closed and _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe.fileno()))[0]:
                        loop.call_soon_threadsafe(take, pipe.read(_CHUNK))
                except BrokenPipeError:
                    pipe.close()
                    ended.set()
                    loop.call_soon_threadsafe(take, b"")

        def poll() -> None:  # a blocking read would keep another thread from looking into the pipe
            while not ended.wait(_POLL_SECONDS):
                collect()

        threading.Thread(target=poll, name="fakelan-pipe", daemon=True).start()
        return collect
