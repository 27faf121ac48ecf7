"""Runs one plugin: takes its host's messages, and sends the plugin's. Knows nothing of tests."""

import asyncio
import json
from collections.abc import Callable, Collection
from typing import Any, Protocol

from . import _declarations
from ._actions import Actions
from ._errors import PluginError, error_text
from ._hooks import run_hook
from ._owner import resolved
from ._panels import shown
from ._plugin import Link, Operate, Plugin
from ._routes import Routes
from ._scope import Scope
from ._services import Log, Message, Store, Throttle, present, to_json
from ._signals import STOPPED, Signals, blank, bring_up
from ._watching import Watching

ANSWER_CHARS = 16 * 1024 * 1024
PANEL_WINDOW = 1


class Outlet(Protocol):
    def __call__(self, message: Message, error: BaseException | None = None, /) -> None:
        """Take a message. With a failure comes the exception behind it, for the traceback."""


class Runtime:
    """Each message is handled in a task of its own, and those tasks begin in the order of the messages."""

    def __init__(
        self,
        cls: type[Plugin],
        scope: Scope,
        send: Outlet,
        features: Collection[str],
        operate: Operate | None,
    ) -> None:
        self.plugin: Any = None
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

    def receive(self, message: Message) -> None:
        """Begin to handle "start", "stop", or a request, which is answered with a "response"."""
        fields = dict(message)
        kind = fields.pop("type")
        if kind == "stop":
            self._stopping = self._scope.start(self._stop())
        elif kind == "rejection":  # reaches the plugin even while it stops
            self._scope.start(self._respond(kind, fields))
        elif self._stopping:
            self._send(
                {"type": "response", "request_id": fields["request_id"], "ok": False, "error": STOPPED}
            )
        else:
            task = self._scope.start(
                self._start(**fields) if kind == "start" else self._respond(kind, fields)
            )
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)

    def interrupt(self) -> None:
        """Give up on the step at which a stop hangs. The plugin's other teardowns still run."""
        if self._stopping:
            self._stopping.cancel()

    async def _start(self, config: object, webhook_url: str | None) -> None:
        try:
            _declarations.check(self._cls)
            self._build(config, webhook_url)
            await bring_up(self.plugin)
        except (Exception, asyncio.CancelledError) as error:
            await self._dispose_plugin()
            self._send({"type": "failed", "error": error_text(error)}, error)
        else:
            self._send({"type": "ready"})

    def _build(self, config: object, webhook_url: str | None) -> None:
        plugin = self.plugin = blank(
            self._cls,
            config=_declarations.validated(_declarations.model_of(self._cls, "Config"), config, "config"),
            log=Log(self._send),
            store=Store(self._send),
            webhook_url=webhook_url,
            watched_signals={},
            _link=self._link,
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
            "hook": lambda method, event, next: run_hook(getattr(plugin, method), event, next, plugin.clock),
        }

    async def _panel(self) -> Message | None:
        return shown(await resolved(self.plugin.panel()), self._features)

    async def _respond(self, kind: str, fields: Message) -> None:
        request_id = fields["request_id"] if kind == "action" else fields.pop("request_id")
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
            if self.plugin:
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
