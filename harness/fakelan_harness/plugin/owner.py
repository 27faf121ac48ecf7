"""Ownership: whatever an object starts ends when that object is disposed."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from typing import Any, Self, TypeVar

import fakelan

from .context import SCOPE, HostScope

T = TypeVar("T")
Child = TypeVar("Child", bound="Owner")
Cancel = Callable[[], None]


async def resolved(result: T | Awaitable[T]) -> T:
    """The result of a call that may be plain or async."""
    return await result if inspect.isawaitable(result) else result


class Emitter:
    """A list of listeners, called in the order they came. A plugin uses one to tell its signals of news."""

    def __init__(self) -> None:
        self._listeners: dict[object, Callable[..., object]] = {}

    def subscribe(self, listener: Callable[..., object]) -> Cancel:
        key = object()
        self._listeners[key] = listener

        def cancel() -> None:
            self._listeners.pop(key, None)

        return cancel

    def emit(self, *args: object) -> None:
        for listener in list(self._listeners.values()):
            listener(*args)


class Owner:
    """An object that owns timers, tasks, children, listeners and teardowns, and ends them at its disposal.

    Registering one after disposal raises.
    """

    clock: fakelan.Clock
    disposed: bool
    __scope: HostScope | None
    __teardowns: dict[object, Callable[[], object]]
    __children: dict[object, "Owner"]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, so that a subclass's constructor needs no super() call.
        self = super().__new__(cls)
        scope = self.__scope = SCOPE.get()
        self.clock = scope.clock if scope else fakelan.Clock()
        self.disposed = False
        self.__teardowns = {}
        self.__children = {}
        return self

    def on_dispose(self, teardown: Callable[[], object]) -> Cancel:
        """Call `teardown`, plain or async, at disposal. Returns the call that withdraws it."""
        self.__require_alive()
        key = object()
        self.__teardowns[key] = teardown

        def withdraw() -> None:
            self.__teardowns.pop(key, None)

        return withdraw

    def own(self, child: Child) -> Child:
        """Dispose `child` with this object, and put it on the same clock."""
        withdraw = self.on_dispose(child.dispose)
        self.__children[withdraw] = child

        def forget() -> None:
            withdraw()
            del self.__children[withdraw]

        child.on_dispose(forget)
        child.__adopt(self.clock)
        return child

    async def enter(self, manager: AbstractAsyncContextManager[T]) -> T:
        """Enter `manager`, such as an HTTP session, and leave it at disposal."""
        self.__require_alive()
        entered = await manager.__aenter__()
        if self.disposed:  # meanwhile, so the next registration raises
            await manager.__aexit__(None, None, None)
        self.on_dispose(lambda: manager.__aexit__(None, None, None))
        return entered

    def listen(self, emitter: Emitter, listener: Callable[..., object]) -> Cancel:
        """Call `listener`, plain or async, with whatever `emitter` emits."""

        def hear(*args: object) -> None:
            if not self.disposed and inspect.iscoroutine(result := listener(*args)):
                self.spawn(result)

        self.__require_alive()
        return self.__stop_at_disposal(emitter.subscribe(hear))

    def spawn(self, coroutine: Coroutine[Any, Any, object]) -> Cancel:
        """Run `coroutine` in the background until it ends or this object does.

        Its error goes where a timer's would: during `clock.advance`, that call raises it.
        """
        if self.disposed:
            coroutine.close()
        self.__require_alive()
        context = self.__context()
        task = context.run(asyncio.create_task, coroutine)
        self.__own_task(task)
        forwards = (scope := context.get(SCOPE)) and scope.forwards
        task.add_done_callback(_report if forwards else self.__tell_clock, context=context)

        def cancel() -> None:
            task.cancel()

        return cancel

    def every(self, period: float | timedelta, callback: Callable[[], object]) -> Cancel:
        """Call `callback`, plain or async, after each `period`. A slow call overlaps the next."""
        self.__require_alive()
        fire = functools.wraps(callback)(lambda: self.__fire(callback))  # the name shows in a stall's report
        return self.__stop_at_disposal(self.__context().run(self.clock.every, period, fire))

    def after(self, delay: float | timedelta, callback: Callable[[], object]) -> Cancel:
        """Call `callback`, plain or async, once."""
        self.__require_alive()

        @functools.wraps(callback)
        def fire() -> object:
            cancel()
            return self.__fire(callback)

        cancel = self.__stop_at_disposal(self.__context().run(self.clock.after, delay, fire))
        return cancel

    async def dispose(self) -> None:
        """End everything once, newest first, awaiting each. Errors are raised together at the end."""
        if self.disposed:
            return
        self.disposed = True
        errors: list[Exception] = []
        interrupted: BaseException | None = None
        while self.__teardowns:
            try:
                await resolved(self.__teardowns.popitem()[1]())
            except Exception as error:
                errors.append(error)
            except asyncio.CancelledError as error:
                # A teardown may just have awaited a task that it cancelled.
                if (task := asyncio.current_task()) and task.cancelling():
                    interrupted = error
        if interrupted:
            raise interrupted
        if len(errors) > 1:
            raise ExceptionGroup("; ".join(map(str, errors)), errors)
        if errors:
            raise errors[0]

    def __tell_clock(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.clock.report_error(error)

    def __require_alive(self) -> None:
        if self.disposed:
            raise fakelan.UsageError(f"{type(self).__name__} is disposed, so it can own nothing more")

    def __context(self) -> contextvars.Context:
        """The caller's, but marked as this plugin's even if the test or another thread is calling."""
        context = contextvars.copy_context()
        context.run(SCOPE.set, self.__scope or SCOPE.get())
        return context

    def __adopt(self, clock: fakelan.Clock) -> None:
        self.clock = clock
        for child in self.__children.values():
            child.__adopt(clock)

    def __stop_at_disposal(self, stop: Callable[[], object]) -> Cancel:
        """Call `stop` at disposal, or earlier through the returned canceller."""
        withdraw = self.on_dispose(stop)

        def cancel() -> None:
            withdraw()
            stop()

        return cancel

    def __own_task(self, task: asyncio.Task[Any]) -> None:
        """Cancel and await `task` at disposal, if it still runs."""

        async def end() -> None:
            if task is not asyncio.current_task():
                task.cancel()
                await asyncio.wait([task])

        withdraw = self.on_dispose(end)
        task.add_done_callback(lambda _: withdraw())

    def __fire(self, callback: Callable[[], object]) -> object:
        """Run a timer's callback. Its error goes to the clock, unless the host forwards errors to the plugin."""
        forwarder = scope if (scope := SCOPE.get()) and scope.forwards else None
        try:
            if self.disposed or not inspect.isawaitable(result := callback()):
                return None
        except Exception as error:
            if not forwarder:
                raise
            forwarder.on_stray(error)
            return None
        task = asyncio.ensure_future(result)
        if self.disposed or not isinstance(task, asyncio.Task):
            return task
        self.__own_task(task)
        if forwarder:
            task.add_done_callback(_report)
            return None
        return task  # a test clock aborts `advance` with its error


def _report(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        task.get_loop().call_exception_handler(
            {"message": "a background task failed", "exception": error, "task": task}
        )
