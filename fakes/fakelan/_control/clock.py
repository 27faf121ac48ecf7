"""The routes that read and move the clock of `fakelan run --clock`."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from .._clock.virtual import TestClock
from .._errors import UsageError
from .._format.schema import Spec
from .._lan.lan import Lan
from .._programs.followers import is_followed
from .routing import route


class Advance(Spec):
    """How far to move time."""

    seconds: Annotated[float, Meta(ge=0, le=1e9)]


class ClockInfo(Struct):
    """The devices' time. `now` is in seconds since the epoch, and `virtual` is true under `fakelan run --clock`."""

    now: float
    virtual: bool


class ClockRoutes:
    """The control API's routes under /api/clock."""

    def __init__(self, lan: Lan) -> None:
        self._clock = lan.clock

    @route("GET /api/clock")
    def get_clock(self) -> ClockInfo:
        """Read the devices' time."""
        return ClockInfo(self._clock.now(), isinstance(self._clock, TestClock))

    @route("POST /api/clock/advance")
    async def advance_clock(self, body: Advance) -> ClockInfo:
        """Move time forward, for the devices and the command. Answers once every timer on the way has fired."""
        if not isinstance(self._clock, TestClock):
            raise UsageError("this server keeps real time: to move time, start it with fakelan run --clock")
        if not is_followed(self._clock):
            raise UsageError(
                "the command runs in real time: only Node and Python programs can follow the clock"
            )
        await asyncio.to_thread(self._clock.advance, body.seconds)
        return self.get_clock()
