"""Follows the tasks, threads and sockets that one run starts: which died unseen, and which are left.

Each is known by the stack that made it, so that a finding can name the client's line.
"""

import asyncio
import gc
import socket
import sys
import threading
from typing import Any

from .._errors import UsageError
from .._intercept.patches import Call, Patches
from .._net.loop_thread import on_lan_thread
from .findings import Verdict
from .places import Stack, stack_of, waiting_at

# Iterations of the loop that a closed connection or a cancelled task is given to disappear.
_ITERATIONS = 20
_CLOSING_SECONDS = 1  # on the clock, for the goodbyes that a close has begun


class Leftovers:
    """What a run has started. It holds each thing, or the collector would decide what is found.

    `tasks` and `sockets` have the origin of each that is left, once the run is over.
    """

    def __init__(self, verdict: Verdict, patches: Patches) -> None:
        if not hasattr(asyncio.Future, "_log_traceback"):
            raise UsageError("the sweep relies on asyncio's Future._log_traceback, which this Python lacks")
        self.tasks: list[Stack] = []
        self.sockets: list[Stack] = []
        self._verdict, self._places = verdict, verdict.places
        self._tasks: dict[asyncio.Task[Any], Stack] = {}
        self._sockets: list[tuple[socket.socket, Stack]] = []
        patches.wrap(asyncio.BaseEventLoop, "create_task", self._create_task)
        patches.wrap(asyncio.BaseEventLoop, "call_exception_handler", self._callback_failed)
        patches.wrap(socket.socket, "__init__", self._open_socket)
        patches.wrap(threading, "excepthook", self._thread_failed)

    def _origin(self) -> Stack:
        """The caller's stack, below that which made the caller's task."""
        task = asyncio.current_task() if asyncio._get_running_loop() else None
        above = self._tasks.get(task, []) if task else []
        return [*above[-100:], *stack_of(sys._getframe(3))]

    def _create_task(self, create: Call, *args: Any, **kwargs: Any) -> Any:
        task = create(*args, **kwargs)
        if not _is_ours():
            self._tasks[task] = self._origin()
            task.add_done_callback(self._ended)
        return task

    def _ended(self, task: Any) -> None:
        """A client that cancels a task long dead took it for running. That call makes asyncio forget the error."""

        def cancel(*args: Any, **kwargs: Any) -> Any:
            if task.get_loop().time() > ended and task in self._tasks:
                self._note_death(task)
            return type(task).cancel(task, *args, **kwargs)

        if task._log_traceback:
            ended, task.cancel = task.get_loop().time(), cancel

    def _open_socket(self, initialise: Call, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        initialise(sock, *args, **kwargs)
        if not _is_ours() and sock.family in (socket.AF_INET, socket.AF_INET6):
            self._sockets.append((sock, origin := self._origin()))
            self._places.note_socket(origin)

    def _callback_failed(self, handle: Call, loop: Any, context: dict[str, Any]) -> None:
        source, error = context.get("task") or context.get("future"), context.get("exception")
        is_unknown_task = isinstance(source, asyncio.Task) and source not in self._tasks
        is_callback = "handle" in context or ("protocol" in context and not isinstance(error, OSError))
        if error and not _is_ours() and (is_unknown_task or is_callback):
            self._verdict.died(error, "a task" if is_unknown_task else "a callback", [])
        handle(loop, context)

    def _thread_failed(self, hook: Call, failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
            self._verdict.died(failure.exc_value, "a thread", [])

    async def check_loop(self) -> None:
        """Look at the running loop, when the test and its async fixtures are done with it."""
        for _ in range(_ITERATIONS):
            if not (self._running() or self._open(is_blocking=False)):
                return
            await asyncio.sleep(0)
        await asyncio.sleep(_CLOSING_SECONDS)
        running = self._running()
        awaited = {line for task in running for line in waiting_at(task)[1:]}
        # A task that another one waits for is only a part of that one.
        self.tasks += [self._tasks[task] for task in running if not awaited & set(waiting_at(task)[:1])]
        self.sockets += self._open(is_blocking=False)
        self._sockets = [each for each in self._sockets if each[0].gettimeout() != 0]
        self._note_deaths()
        for task in running:
            del self._tasks[task]
            task.cancel()  # a loop that tests share would keep it

    def check_last(self) -> None:
        """Look once more, after all teardown."""
        self._note_deaths()
        self._tasks.clear()
        if self._open():
            gc.collect()  # a pool, such as urllib3's, closes its connections when it is freed
            self.sockets += self._open()
        self._sockets.clear()

    def _note_deaths(self) -> None:
        for task in list(self._tasks):
            self._note_death(task)

    def _note_death(self, task: Any) -> None:
        if task._log_traceback and (error := task.exception()):
            self._verdict.died(error, "a background task", self._tasks[task])

    def _running(self) -> "list[asyncio.Task[Any]]":
        own = asyncio.current_task()
        assert own
        return [
            task
            for task in list(self._tasks)
            if not task.done() and task is not own and task.get_loop() is own.get_loop()
            if self._places.in_client(self._tasks[task])
        ]

    def _open(self, is_blocking: bool = True) -> list[Stack]:
        return [
            origin
            for sock, origin in list(self._sockets)
            if sock.fileno() != -1 and (is_blocking or sock.gettimeout() == 0)
            if self._places.in_client(origin)
        ]


def _is_ours() -> bool:
    return on_lan_thread() or threading.current_thread().name.startswith("fakelan")
