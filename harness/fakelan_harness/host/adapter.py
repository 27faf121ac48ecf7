"""Wraps code that knows nothing of `Plugin` in a subclass of it, so that one host runs both."""

import asyncio
import functools
import inspect
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, ClassVar

from .._errors import PluginError
from ..plugin.classes import Plugin
from ..plugin.context import SCOPE
from ..plugin.owner import resolved


class Adapter(Plugin):
    """A plugin that runs an object with `start` and `stop`, an async context manager or a coroutine."""

    build: ClassVar["functools.partial[Any]"]
    adapted: Any = None

    async def start(self) -> None:
        handler = _LogHandler(self)
        logging.root.addHandler(handler)
        self.on_dispose(lambda: logging.root.removeHandler(handler))
        built = type(self).build()
        if inspect.iscoroutine(built):
            self.spawn(built)
            await asyncio.sleep(0)  # so that it has run up to its first wait
        elif isinstance(built, AbstractAsyncContextManager):
            await self._enter(built)
        elif all(callable(getattr(built, name, None)) for name in ("start", "stop")):
            await self._enter(_started(built))
        else:
            raise PluginError(
                "a host takes a subclass of Plugin, an object with start and stop, an async context manager "
                f"or a coroutine function, not {built!r:.80}"
            )

    async def _enter(self, manager: AbstractAsyncContextManager[Any]) -> None:
        """Enter and leave `manager` in one task, as task groups and cancel scopes require."""
        loop = asyncio.get_running_loop()
        entered, stopping, left = loop.create_future(), asyncio.Event(), asyncio.Event()

        async def run() -> None:
            try:
                async with manager as value:
                    self.adapted = manager if value is None else value
                    entered.set_result(None)
                    await stopping.wait()
            except Exception as error:
                if entered.done():
                    raise
                entered.set_exception(error)
            finally:
                left.set()

        async def leave() -> None:
            stopping.set()
            await left.wait()

        self.spawn(run())
        await entered
        self.on_dispose(leave)


def adapt(target: Any, config: Mapping[str, Any] | None) -> tuple[type[Plugin], Mapping[str, Any] | None]:
    """The plugin class to run for `target`, and its config. A class or a function is called with `config`."""
    if isinstance(target, type) and issubclass(target, Plugin):
        return target, config
    if isinstance(target, Plugin):
        raise PluginError(f"a host builds a Plugin itself: pass the class, {type(target).__name__}")
    if inspect.isclass(target) or inspect.isroutine(target) or isinstance(target, functools.partial):
        build = functools.partial(target, **(config or {}))
        name = getattr(build.func, "__name__", "plugin")
    elif config:
        raise PluginError(f"{type(target).__name__} is built already, so it can't be given a config")
    else:
        build, name = functools.partial(lambda: target), getattr(target, "__name__", type(target).__name__)
    return type(name, (Adapter,), {"build": staticmethod(build)}), None


@asynccontextmanager
async def _started(service: Any) -> AsyncIterator[Any]:
    await resolved(service.start())
    try:
        yield service
    finally:
        await resolved(service.stop())


class _LogHandler(logging.Handler):
    """A handler that copies what one plugin's code writes with `logging` to the plugin's log."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__()
        self._log = plugin.log
        self._scope = SCOPE.get()
        self._loop = asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        if SCOPE.get() is not self._scope:
            return
        levels = (self._log.debug, self._log.debug, self._log.info, self._log.warn, self._log.error)
        write = levels[min(record.levelno // 10, 4)]
        line = record.getMessage(), record.exc_info[1] if record.exc_info else None
        if asyncio._get_running_loop() is self._loop:
            write(*line)
        else:
            self._loop.call_soon_threadsafe(write, *line)
