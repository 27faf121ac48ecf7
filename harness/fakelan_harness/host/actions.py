"""Runs a plugin's actions, one at a time."""

import asyncio
from collections.abc import Collection
from typing import Any

from .._errors import PluginError, error_text
from ..plugin.classes import MESSAGE_CHARS, Action, Plugin
from ..plugin.messages import Message, Send, present
from ..plugin.owner import resolved
from ..plugin.services import Throttle
from .building import unconstructed
from .declarations import declared, model_of, validated
from .panels import shown

PROGRESS_WINDOW = 0.25


class Actions:
    """The actions of one running plugin."""

    def __init__(self, plugin: Plugin, send: Send, features: Collection[str]) -> None:
        self._plugin = plugin
        self._send = send
        self._features = features
        self._running: tuple[type[Action], asyncio.Task[Any] | None] | None = None

    async def run(self, request_id: int, action_id: str, input: object) -> str | Message | None:
        plugin = self._plugin
        cls = declared(plugin.actions, action_id, "action")
        if self._running:
            raise PluginError(f"{self._running[0].label or self._running[0].id} is still running")
        input = validated(model_of(cls, "Input"), input, "input")
        progress = Throttle(plugin.clock, PROGRESS_WINDOW, self._send)
        if "action.progress" not in self._features:
            progress.close()

        def report(fields: Message) -> None:
            progress.offer({"type": "action.progress", "request_id": request_id, **fields})

        action = unconstructed(cls, plugin=plugin, log=plugin.log, _fakelan_progress=report)
        self._running = cls, asyncio.current_task()
        try:
            cls.__init__(action)
            return self._answer(await resolved(action.run(input)))
        finally:
            progress.close()
            try:
                await action.dispose()
            except Exception as error:
                plugin.log.error(f"disposing the action {action_id} failed: {error_text(error)}", error)
            finally:
                self._running = None

    async def close(self) -> None:
        if self._running and (task := self._running[1]):
            task.cancel()
            await asyncio.wait([task])

    def _answer(self, result: object) -> str | Message | None:
        match result:
            case None:
                return None
            case str():
                return result[:MESSAGE_CHARS]
            case dict() if result.keys() <= {"message", "panel"} and isinstance(
                message := result.get("message"), str | None
            ):
                message = message and message[:MESSAGE_CHARS]
                panel = shown(result.get("panel"), self._features)
                return present(message=message, panel=panel) if "action.result" in self._features else message
        raise PluginError(f"an action returns text, a dict of message and panel, or None, not {result!r:.80}")
