"""The test's end of the code that is loaded into Node and Python programs, from `node/` and `python/`.

The variable FAKELAN_RELAY gives each such process a token and two ports on loopback. On both it sends lines of
JSON, of which the first has the token and its name. On the first port the clock asks and the process answers:
see `followers`. On the second the process asks where its traffic may go: see `network`.
"""

import asyncio
import contextvars
import json
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from .._clock.virtual import TestClock
from .._lan.lan import Lan
from .followers import Followers
from .network import Questions

T = TypeVar("T")

_HERE = Path(__file__).parent
_LINE_BYTES = 1024 * 1024


class Relay:
    """A thread with an event loop, which serves the processes of one program.

    With a `clock`, the loop is on it, and so are those processes if they `follow`. With a `lan` that has reach,
    they get its names, real ports and guard.
    """

    def __init__(self, name: str, lan: Lan | None, clock: TestClock | None, *, follow: bool = True) -> None:
        self.loop = asyncio.SelectorEventLoop()
        self.errors: list[str] = []
        self._name, self._lan = name, lan
        self._undo = ExitStack()
        self._undo.callback(self.loop.close)
        self.loop.set_exception_handler(
            lambda _, report: self.errors.append(f"a bug in fakelan: {report.get('exception') or report!r}")
        )
        folder = Path(self._undo.enter_context(tempfile.TemporaryDirectory(prefix="fakelan-")))
        self.followers = Followers(name, folder)
        self._undo.callback(self.followers.close)
        self._settings: dict[str, Any] = {"token": secrets.token_hex(), "parent": None}
        self._settings |= {"time": str(self.followers.time_file), "marker": str(self.followers.marker)}
        if clock:
            self._undo.callback(clock.attach(self.loop))
            self._undo.callback(self.followers.join(clock))
        self._tasks: set[asyncio.Task[Any]] = set()
        self._settings["clock"] = self._listen(self._take_follower) if clock and follow else None
        self._settings["network"] = self._listen(self._answer_questions) if lan and lan._reach else None
        self._thread = threading.Thread(target=self.loop.run_forever, name="fakelan-program", daemon=True)
        self._thread.start()

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """`given`, with the variables that load the child's part."""
        variables = dict(given)
        if self._settings["clock"] or self._settings["network"]:
            preload = json.dumps(str(_HERE / "node" / "preload.cjs"), ensure_ascii=False)
            variables["FAKELAN_RELAY"] = json.dumps(self._settings)
            variables["NODE_OPTIONS"] = f"--require {preload} {given.get('NODE_OPTIONS', '')}".rstrip()
            paths = [str(_HERE / "python"), given.get("PYTHONPATH")]
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return variables

    def submit(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        """Run `work` on the loop, apart from the caller's context: a leak check there must not claim the program."""
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, self.loop)

    def close(self) -> None:
        """Stop. A process that is still connected ends itself."""

        async def end_tasks() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.loop.shutdown_default_executor()

        self.submit(end_tasks()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self._undo.close()

    def _listen(self, serve: Callable[[socket.socket], Coroutine[Any, Any, None]]) -> int:
        listener = self._undo.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setblocking(False)

        def accept() -> None:
            with suppress(BlockingIOError, ConnectionError):
                sock = listener.accept()[0]
                sock.setblocking(False)
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._tasks.add(task := self.loop.create_task(serve(sock)))
                task.add_done_callback(self._tasks.discard)

        self.loop.add_reader(listener, accept)
        return int(listener.getsockname()[1])

    def _greeting(self, line: bytes) -> dict[str, Any] | None:
        """A connection's first line, if it has the token."""
        with suppress(ValueError, TypeError, KeyError):
            hello: dict[str, Any] = json.loads(line)
            if secrets.compare_digest(hello["token"], self._settings["token"]):
                return hello
        return None

    async def _take_follower(self, sock: socket.socket) -> None:
        with ExitStack() as unless_taken, suppress(ConnectionError):
            unless_taken.callback(sock.close)
            line = b""
            while not line.endswith(b"\n") and len(line) < _LINE_BYTES:
                if not (part := await self.loop.sock_recv(sock, 4096)):
                    return
                line += part
            if hello := self._greeting(line):
                self.followers.add(sock, hello)
                unless_taken.pop_all()

    async def _answer_questions(self, sock: socket.socket) -> None:
        assert self._lan
        assert self._lan._reach
        reader, writer = await asyncio.open_connection(sock=sock, limit=_LINE_BYTES)

        def send(message: dict[str, Any]) -> None:
            if not writer.is_closing():
                writer.write(json.dumps(message).encode() + b"\n")

        questions = Questions(self._lan._reach.router, send, partial(self._lan.log, self._name))
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                hello = self._greeting(await reader.readuntil())
                while hello:
                    await questions.answer(json.loads(await reader.readuntil()))
        finally:
            questions.close()
            writer.transport.abort()
