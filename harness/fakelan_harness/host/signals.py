"""A running plugin's sensors and actuators, and the order in which commands run."""

import asyncio
from collections import deque
from contextlib import suppress

from .._errors import PluginError
from ..plugin.classes import Actuator, Command, Plugin, Signal, SignalInfo
from ..plugin.context import CAUSE
from ..plugin.messages import Send
from ..plugin.owner import resolved
from ..plugin.values import Value
from .building import construct_and_start, unconstructed
from .declarations import declared, model_of, validated

STOPPED = "the plugin stopped"


class _CommandQueue:
    """The commands that wait for one actuator, which runs one at a time."""

    def __init__(self) -> None:
        self._busy = False
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if self._busy:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        self._busy = True

    def release(self) -> None:
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
                return
        self._busy = False

    def fail_waiting(self, text: str) -> None:
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_exception(PluginError(text))


class Signals:
    """The sensors and actuators that were added to one running plugin."""

    def __init__(self, plugin: Plugin, send: Send) -> None:
        self._plugin = plugin
        self._send = send
        self._signals: dict[str, tuple[Signal, _CommandQueue]] = {}
        self._leaving: set[asyncio.Future[None]] = set()  # one for each removal under way

    async def add(self, kind: str, signal_id: str, capability: str, params: object, label: str) -> str:
        plugin = self._plugin
        cls: type[Signal] = declared(getattr(plugin, f"{kind}s"), capability, kind)
        signal = unconstructed(
            cls,
            plugin=plugin,
            log=plugin.log,
            params=validated(model_of(cls, "Params"), params, "params"),
            signal=SignalInfo(signal_id, label),
            _fakelan_send=self._send,
        )
        self._signals[signal_id] = signal, _CommandQueue()
        try:
            await construct_and_start(signal)
        except Exception:
            with suppress(Exception):
                await self.remove(signal_id)
            raise
        return signal_id

    async def remove(self, signal_id: str) -> None:
        if signal_id in self._signals:
            signal, queue = self._signals.pop(signal_id)
            queue.fail_waiting("the actuator was removed")
            self._leaving.add(gone := asyncio.get_running_loop().create_future())
            try:
                await signal.dispose()
            finally:
                self._leaving.remove(gone)
                gone.set_result(None)

    async def actuate(self, signal_id: str, value: Value, cause_id: str | None, replayed: bool) -> None:
        actuator, queue = self._signals.get(signal_id, (None, _CommandQueue()))
        if not isinstance(actuator, Actuator):
            raise PluginError(f"{signal_id} is not an actuator of this plugin")
        if actuator.concurrency == "latest":
            queue.fail_waiting("skipped: a newer value arrived before this one ran")
        await queue.acquire()
        try:
            if actuator.disposed:  # between the release and this command's waking
                raise PluginError("the actuator was removed")
            CAUSE.set(cause_id)
            await resolved(actuator.run(value.to(actuator.accepts), Command(replayed)))
        finally:
            queue.release()

    async def close(self) -> None:
        for _, queue in self._signals.values():
            queue.fail_waiting(STOPPED)
        for signal_id in reversed(list(self._signals)):
            with suppress(Exception):
                await self.remove(signal_id)
        if self._leaving:
            await asyncio.wait(self._leaving)
