"""Puts the process's wall time on the clock, with time-machine, and shares it with tools that freeze time.

While freezegun or the test's own time-machine is active, its date is the clock's, and the clock moves it on.
"""

import datetime
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import time_machine

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


class WallTime:
    """`time.time`, `datetime.now` and their kin. They give what `read_ns` returns, until `close`."""

    def __init__(self, read_ns: Callable[[], int]) -> None:
        self._travel = time_machine.travel(0, tick=False)
        with _without_freezegun():
            self._own = self._travel.start()
        self._own.time_ns = read_ns  # type: ignore[method-assign]
        # time-machine reads the last of its stack, and stops the last. The test's own must stay above ours.
        time_machine.traveller_stack.insert(0, time_machine.traveller_stack.pop())

    def close(self) -> None:
        time_machine.traveller_stack.remove(self._own)
        time_machine.traveller_stack.append(self._own)
        with _without_freezegun():
            self._travel.stop()

    def frozen_micros(self) -> int | None:
        """The time of the tool that has frozen it, if one has."""
        if freezer := _freezegun():
            return int((freezer() - _EPOCH) // _MICROSECOND)
        traveller = time_machine.traveller_stack[-1]
        return None if traveller is self._own else traveller.time_ns() // 1000

    def shift_frozen(self, micros: int) -> None:
        if freezer := _freezegun():
            freezer.tick(micros * _MICROSECOND)
        elif (traveller := time_machine.traveller_stack[-1]) is not self._own:
            traveller.shift(micros * _MICROSECOND)


def _freezegun() -> Any:
    freezers = getattr(sys.modules.get("freezegun.api"), "freeze_factories", None)
    return freezers[-1] if freezers else None


@contextmanager
def _without_freezegun() -> Iterator[None]:
    """time-machine has to find the real classes in the `datetime` module."""
    before = datetime.datetime, datetime.date
    if api := sys.modules.get("freezegun.api"):
        vars(datetime).update(datetime=api.real_datetime, date=api.real_date)
    try:
        yield
    finally:
        vars(datetime).update(datetime=before[0], date=before[1])
