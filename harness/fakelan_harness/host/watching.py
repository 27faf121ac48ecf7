"""Delivers watched signals and their values to a plugin, in order and without overlap."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from .._errors import PluginError, error_text
from ..plugin.classes import Plugin
from ..plugin.messages import Send
from ..plugin.owner import resolved
from ..plugin.values import Value, ValueType
from .declarations import validated


class _Shape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class WatchedSignal(_Shape):
    """A signal of the host's that a plugin watches."""

    id: str
    topic: str
    label: str
    value_type: ValueType | Literal["any"]


class WatchedValue(_Shape):
    """One value of a watched signal. `ts` is in epoch seconds."""

    signal_id: str
    value: InstanceOf[Value]
    ts: float
    kind: Literal["state", "command"] = "state"


class _Signals(_Shape):
    signals: list[WatchedSignal]


class _Batch(_Shape):
    values: list[WatchedValue]
    dropped: Annotated[int, Field(ge=0)]


class Watching:
    """The queue of calls to one plugin's `watch_changed` and `watched`."""

    def __init__(self, plugin: Plugin, send: Send) -> None:
        self._plugin = plugin
        self._send = send
        self._lock = asyncio.Lock()  # first come, first served

    async def replace(self, signals: object) -> None:
        listed = validated(_Signals, {"signals": signals}, "watched signals").signals

        def change() -> object:
            self._plugin.watched_signals = {signal.id: signal for signal in listed}
            return self._plugin.watch_changed()

        await self._deliver("watch_changed", change)

    async def push(self, seq: int, values: object, dropped: int) -> None:
        if isinstance(values, list):
            values = [
                _completed(index, entry, self._plugin.clock.now()) for index, entry in enumerate(values)
            ]
        batch = validated(_Batch, {"values": values, "dropped": dropped}, "watched values")
        await self._deliver("watched", lambda: self._plugin.watched(batch.values, batch.dropped))
        self._send({"type": "watch.ack", "seq": seq})

    async def drain(self) -> None:
        async with self._lock:
            pass

    async def _deliver(self, name: str, callback: Callable[[], object]) -> None:
        if self._plugin.watches is None:
            raise PluginError(f"{type(self._plugin).__name__} declares no watches")
        async with self._lock:
            try:
                await resolved(callback())
            except Exception as error:
                self._plugin.log.error(f"{name} failed: {error_text(error)}", error)


def _completed(index: int, entry: object, now: float) -> object:
    """Fill in the time, and read a value that is written as a dict."""
    if not isinstance(entry, dict):
        return entry
    if isinstance(value := entry.get("value"), dict):
        try:
            entry = entry | {"value": Value(**value)}
        except (TypeError, ValueError) as error:
            raise PluginError(f"invalid watched values: values.{index}.value: {error}") from None
    return {"ts": now} | entry
