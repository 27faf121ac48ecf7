"""Tells a plugin's tasks, timers and connections from the test's, by the context that they run in."""

import asyncio
import contextvars
import weakref
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import fakelan

from ..plugin.context import CAUSE, SCOPE
from . import processes
from .leaks import leaks, let_connections_close, require_private_names

T = TypeVar("T")

# Iterations of the loop that a closed transport or a finishing task is given to disappear.
_ITERATIONS = 20


class Scope:
    """Everything that one plugin started on the running loop. Errors that nobody caught go to `on_stray`."""

    def __init__(
        self, clock: fakelan.Clock, on_stray: Callable[[BaseException], None], *, forwards: bool = False
    ) -> None:
        self.clock = clock
        self.on_stray = on_stray
        self.forwards = forwards
        # Unfinished tasks are held, or the collector could take a leak before it is reported.
        self._unfinished: dict[asyncio.Task[Any], None] = {}
        self._tasks: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        self.loop = asyncio.get_running_loop()
        require_private_names(self.loop)
        factory = self.loop.get_task_factory()
        if forwards and isinstance(factory, _LoopHooks) and any(scope.forwards for scope in factory.scopes):
            raise fakelan.UsageError("another host already forwards rejections; stop it first")
        self._detach = clock.attach(self.loop)
        self._loop_hooks = factory if isinstance(factory, _LoopHooks) else _LoopHooks(self.loop)
        self._loop_hooks.scopes.append(self)
        processes.watch(self)

    def context(self) -> contextvars.Context:
        """The caller's context, as the plugin's code sees it."""
        context = contextvars.copy_context()
        context.run(SCOPE.set, self)
        context.run(CAUSE.set, None)
        return context

    def start(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self.context().run(self.loop.create_task, coroutine)

    def track(self, task: Any) -> None:
        task.fakelan_scope = self  # Task.get_context() needs Python 3.12
        self._tasks.add(task)
        self._unfinished[task] = None
        task.add_done_callback(self._unfinished.pop)

    def pending(self) -> list[str]:
        """Say where each unfinished task is waiting."""
        return sorted(f"a task: {_waiting_at(task)}" for task in self._running())

    async def close(self, timeout: float) -> list[str]:
        """End whatever is left, and give a problem for each thing that the plugin should have ended itself."""
        try:
            await _finished([task for task in self._running() if task.cancelling()], timeout)
            await _iterate_while(self._running)
            left = self.pending()
            for task in (tasks := self._running()):
                task.cancel()
            await _finished(tasks, timeout)
            left += await processes.kill_leftovers(self, timeout)
            await let_connections_close(self.loop, self._owns, timeout)
            await _iterate_while(lambda: leaks(self.loop, self._owns))
            for text, end in leaks(self.loop, self._owns):
                left.append(text)
                end()
            await asyncio.sleep(0)
            # asyncio reports a task's error only once the task is freed, and a plugin may still hold it.
            for future in list(self._tasks):
                if getattr(future, "_log_traceback", False) and (error := future.exception()):
                    self.on_stray(error)
            return [f"left behind {thing}" for thing in left]
        finally:
            processes.forget(self)
            self._loop_hooks.remove(self)
            self._detach()

    def _running(self) -> list[asyncio.Task[Any]]:
        return [task for task in self._unfinished if not task.done()]

    def _owns(self, thing: object) -> bool:
        return _scope_of(thing) is self


class _Transports(weakref.WeakValueDictionary[int, Any]):
    """A selector loop's table of transports, which also marks each with the scope that opens it."""

    def __setitem__(self, fd: int, transport: Any) -> None:
        vars(transport).setdefault("fakelan_scope", SCOPE.get())
        super().__setitem__(fd, transport)


class _LoopHooks:
    """A loop's task factory and exception handler while it has scopes. Passes on what isn't theirs."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.scopes: list[Scope] = []
        self._loop = loop
        self._factory = loop.get_task_factory()
        self._handler = loop.get_exception_handler()
        loop.set_task_factory(self)
        loop.set_exception_handler(self._handle)
        self._swap_transports(_Transports)

    def _swap_transports(self, table: type[weakref.WeakValueDictionary[int, Any]]) -> None:
        if hasattr(self._loop, "_transports"):
            self._loop._transports = table(self._loop._transports)

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> Any:
        task: Any = (
            self._factory(loop, coroutine, **options)
            if self._factory
            else asyncio.Task(coroutine, loop=loop, **options)
        )
        context = options.get("context")
        if isinstance(scope := SCOPE.get() if context is None else context.get(SCOPE), Scope):
            scope.track(task)
        return task

    def _handle(self, loop: asyncio.AbstractEventLoop, report: dict[str, Any]) -> None:
        source = report.get("task") or report.get("future") or report.get("handle")
        scope = _scope_of(source) if source else SCOPE.get()
        scope = scope or next((scope for scope in self.scopes if scope.forwards), None)
        if not scope and not self._handler and "exception" in report and not asyncio.isfuture(source):
            # A callback that a library's thread sent has no scope, and asyncio would only log its error.
            scope = next(reversed(self.scopes), None)
        if scope and scope in self.scopes:
            scope.on_stray(report.get("exception") or RuntimeError(report["message"]))
        elif self._handler:
            self._handler(loop, report)
        else:
            loop.default_exception_handler(report)

    def remove(self, scope: Scope) -> None:
        self.scopes.remove(scope)
        if not self.scopes and self._loop.get_task_factory() is self:
            self._loop.set_task_factory(self._factory)
            self._swap_transports(weakref.WeakValueDictionary)
        if not self.scopes and self._loop.get_exception_handler() == self._handle:
            self._loop.set_exception_handler(self._handler)


def _scope_of(source: object) -> Scope | None:
    context = getattr(source, "_context", None)
    scope: Scope | None = context.get(SCOPE) if context else getattr(source, "fakelan_scope", None)
    return scope


def _waiting_at(task: asyncio.Task[Any]) -> str:
    """The innermost coroutine of `task` that is not the harness's or an installed library's."""
    coroutine: Any = task.get_coro()
    place = getattr(coroutine, "__qualname__", task.get_name())
    while frame := getattr(coroutine, "cr_frame", None):
        path = frame.f_code.co_filename
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("asyncio", "fakelan", "fakelan_harness") and "site-packages" not in path:
            place = f"{frame.f_code.co_qualname} at {path}:{frame.f_lineno}"
        coroutine = coroutine.cr_await
    return place


async def _iterate_while(remains: Callable[[], object]) -> None:
    for _ in range(_ITERATIONS):
        if not remains():
            return
        await asyncio.sleep(0)


async def _finished(tasks: list[asyncio.Task[Any]], timeout: float) -> None:
    if tasks:
        with suppress(TimeoutError):  # the caller reports those that remain
            async with fakelan.real_timeout(timeout):
                await asyncio.wait(tasks)
