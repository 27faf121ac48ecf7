"""A device's timer rules, on the LAN's loop."""

from asyncio import AbstractEventLoop, TimerHandle
from collections.abc import Iterable

from .._engine.engine import Engine
from .._engine.peer import deliver
from .._engine.rule import Rule, Timer


class Timers:
    """A timer that repeats counts from one due time to the next, so it does not drift."""

    def __init__(self, loop: AbstractEventLoop, engine: Engine) -> None:
        self._loop, self._engine = loop, engine
        self._handles: dict[Rule, TimerHandle] = {}

    def start(self, timers: Iterable[Timer]) -> None:
        for timer in timers:
            self._arm(timer, self._loop.time() + timer.seconds)

    def stop(self) -> None:
        for handle in self._handles.values():
            handle.cancel()
        self._handles.clear()

    def _arm(self, timer: Timer, due: float) -> None:
        self._handles[timer.rule] = self._loop.call_at(due, self._tick, timer, due)

    def _tick(self, timer: Timer, due: float) -> None:
        if timer.repeats:
            self._arm(timer, due + timer.seconds)
        deliver(self._engine.attempt(timer.rule))
