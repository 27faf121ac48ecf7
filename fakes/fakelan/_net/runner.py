"""Performs effects in order, on the loop's clock. Every carrier uses this one runner."""

from asyncio import AbstractEventLoop, TimerHandle
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from .._engine.effects import Effect, Effects, End, Gate, Urgent, Wait, size_of
from .._engine.peer import Peer


class Runner(Peer):
    """A peer that performs effects. Subclasses say how to `write`, and `finish` their carrier's own effects."""

    # Whether a held reply keeps later ones back too.
    in_turn = False
    stopped = False
    pending_bytes = 0
    _timer: TimerHandle | None = None
    _gate: Gate | None = None
    _mid_frame = False

    def __init__(self, loop: AbstractEventLoop) -> None:
        self.loop = loop
        # What is still to do for each reply, the time from which its next wait counts, and its size.
        self.queue: deque[list[Any]] = deque()
        self._held: dict[object, Gate] = {}

    def write(self, data: bytes) -> None:
        raise NotImplementedError

    def finish(self, effect: Effect) -> None:
        raise NotImplementedError

    def idle(self) -> None:
        """Called when the queue has run empty."""

    @property
    def pending(self) -> int:
        return len(self.queue) + len(self._held)

    def perform(self, effects: Effects) -> None:
        """Bytes go out at once if nothing is ahead of them. From the first other effect on, they queue."""
        if self.stopped:
            return
        rest = iter(effects)
        if not self.queue or (type(effects) is Urgent and not self._mid_frame):
            for effect in rest:
                if type(effect) is not bytes:
                    break
                self.write(effect)
            else:
                return
        elif (effect := next(rest, None)) is None:  # type: ignore[assignment]
            return
        size = size_of(effects)
        self.pending_bytes += size
        if type(effect) is Gate and not effect.is_open and not self.in_turn:
            self._held[rest] = effect
            effect.waiting[rest] = partial(self._release, rest, size)
            return
        self.queue.append([chain([effect], rest), self.loop.time(), size])
        if len(self.queue) == 1:
            self._advance()

    def _release(self, rest: Iterator[Effect], size: int) -> None:
        del self._held[rest]
        self.pending_bytes -= size
        Runner.perform(self, rest)  # past a subclass's limits, which it has met already
        if not self.pending:
            self.idle()

    def _advance(self) -> None:
        self._timer = self._gate = None
        self._mid_frame = False
        while self.queue:
            job = self.queue[0]
            for effect in job[0]:
                if self.stopped:
                    return
                if type(effect) is bytes:
                    self.write(effect)
                elif type(effect) is Wait:
                    now = self.loop.time()
                    job[1] = (now if effect.paced else job[1]) + effect.seconds
                    if job[1] > now or effect.paced:
                        self._mid_frame = effect.paced
                        self._timer = self.loop.call_at(job[1], self._advance)
                        return
                elif type(effect) is Gate:
                    if not effect.is_open:
                        self._gate = effect
                        effect.waiting[self] = self._advance
                        return
                elif effect is End.HANG:
                    return
                elif callable(effect):
                    effect()
                else:
                    self.finish(effect)
            if self.stopped:
                return
            self.pending_bytes -= self.queue.popleft()[2]
        self.idle()

    @property
    def is_hanging(self) -> bool:
        return bool(self.queue) and not (self._timer or self._gate)

    def stop(self) -> None:
        """Forget all that is pending, and perform nothing more."""
        self.stopped = True
        self.queue.clear()
        if self._timer:
            self._timer.cancel()
        if self._gate:
            self._gate.waiting.pop(self, None)
        for key, gate in self._held.items():
            gate.waiting.pop(key, None)
        self._held.clear()
