"""Runs one plugin: takes its host's requests, and sends the plugin's messages. Knows nothing of tests."""

import asyncio
import json
from collections.abc import Callable, Collection, Coroutine
from typing import Any, Protocol

from .._errors import PluginError, error_text
from ..plugin.classes import Link, Operate, Plugin
from ..plugin.messages import Message, present, to_json
from ..plugin.owner import resolved
from ..plugin.routes import Routes
from ..plugin.services import Log, Store, Throttle
from . import declarations
from .actions import Actions
from .building import construct_and_start, unconstructed
from .panels import shown
from .scope import Scope
from .signals import STOPPED, Signals
from .watching import Watching

ANSWER_CHARS = 16 * 1024 * 1024
PANEL_WINDOW = 1


class Outlet(Protocol):
    """Where a runtime sends its messages."""

    def __call__(self, message: Message, error: BaseException | None = None, /) -> None:
        """Take a message. With a failure comes the exception behind it, for the traceback."""


class Runtime:
    """The plugin's end of a host: it builds the plugin and handles the host's requests.

    Each request is handled in a task of its own, and those tasks begin in the order of the calls.
    """

    def __init__(
        self,
        cls: type[Plugin],
        scope: Scope,
        send: Outlet,
        features: Collection[str],
        operate: Operate | None,
    ) -> None:
        self.plugin: Any = None
        self.store = Store(send)
        self._cls = cls
        self._scope = scope
        self._send = send
        self._features = features
        self._link = Link(send, Routes(), Throttle(scope.clock, PANEL_WINDOW, send), operate)
        self._handlers: dict[str, Callable[..., object]] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._stopping: asyncio.Task[None] | None = None
        if "panel.push" not in features:
            self._link.panel.close()

    def start(self, config: object, webhook_url: str | None) -> None:
        """Begin to start. Answered with "ready" or "failed"."""
        self._until_stop(self._start(config, webhook_url))

    def request(self, kind: str, request_id: int, fields: Message) -> None:
        """Begin to handle a request. Answered with a "response"."""
        if kind == "rejection":  # reaches the plugin even while it stops
            self._scope.start(self._respond(kind, request_id, fields))
        elif self._stopping:
            self._send({"type": "response", "request_id": request_id, "ok": False, "error": STOPPED})
        else:
            self._until_stop(self._respond(kind, request_id, fields))

    def stop(self) -> None:
        """Begin to stop. Answered with "stopped"."""
        self._stopping = self._scope.start(self._stop())

    def interrupt(self) -> None:
        """Give up on the step at which a stop hangs. The plugin's other teardowns still run."""
        if self._stopping:
            self._stopping.cancel()

    def _until_stop(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._scope.start(work)
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)

    async def _start(self, config: object, webhook_url: str | None) -> None:
        try:
            declarations.check(self._cls)
            self._build(config, webhook_url)
            await construct_and_start(self.plugin)
        except (Exception, asyncio.CancelledError) as error:
            await self._dispose_plugin()
            self._send({"type": "failed", "error": error_text(error)}, error)
        else:
            self._send({"type": "ready"})

    def _build(self, config: object, webhook_url: str | None) -> None:
        plugin = self.plugin = unconstructed(
            self._cls,
            config=declarations.validated(declarations.model_of(self._cls, "Config"), config, "config"),
            log=Log(self._send),
            store=self.store,
            webhook_url=webhook_url,
            watched_signals={},
            _fakelan_link=self._link,
        )
        self._signals = Signals(plugin, self._send)
        self._actions = Actions(plugin, self._send, self._features)
        self._watching = Watching(plugin, self._send)
        self._handlers = {
            "signal.add": self._signals.add,
            "signal.remove": self._signals.remove,
            "actuate": self._signals.actuate,
            "catalog": lambda: plugin.catalog(),
            "panel": self._panel,
            "action": self._actions.run,
            "http": self._link.routes.answer,
            "watch.signals": self._watching.replace,
            "watch.values": self._watching.push,
            "rejection": lambda reason: plugin.unhandled_rejection(reason),
            "hook": lambda run: run(plugin),
        }

    async def _panel(self) -> Message | None:
        return shown(await resolved(self.plugin.panel()), self._features)

    async def _respond(self, kind: str, request_id: int, fields: Message) -> None:
        if kind == "action":  # its progress messages name the request
            fields = fields | {"request_id": request_id}
        response = {"type": "response", "request_id": request_id}
        try:
            if not self._handlers:
                raise PluginError("the plugin has not started")
            result = _as_json(await resolved(self._handlers[kind](**fields)))
        except (Exception, asyncio.CancelledError) as error:
            stopped = self._stopping and isinstance(error, asyncio.CancelledError)
            self._send(response | {"ok": False, "error": STOPPED if stopped else error_text(error)}, error)
        else:
            self._send(response | present(ok=True, result=result))

    async def _stop(self) -> None:
        try:
            if self._handlers:
                await self._watching.drain()
                self._link.panel.close()
                await self._actions.close()
                await self._signals.close()
        finally:
            # Also when the host lost patience with a step above, so that sockets still close.
            await self._dispose_plugin()
        for task in (requests := list(self._requests)):
            task.cancel()
        if requests:
            await asyncio.wait(requests)
        self._send({"type": "stopped"})

    async def _dispose_plugin(self) -> None:
        self._link.panel.close()
        try:
            if self.plugin is not None:
                await self.plugin.dispose()
        except Exception as error:
            self.plugin.log.error(f"disposing the plugin failed: {error_text(error)}", error)


def _as_json(result: object) -> Any:
    try:
        text = to_json(result)
    except (TypeError, ValueError) as error:
        raise PluginError(f"the answer is not JSON: {error}") from None
    if len(text) > ANSWER_CHARS:
        raise PluginError(f"the answer is {len(text)} characters, over the limit of 16 MiB")
    return json.loads(text)
