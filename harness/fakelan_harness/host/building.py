"""Builds a plugin's objects so that what the host gives them already works in their constructors."""

from typing import Any, TypeVar

from ..plugin.classes import Plugin, Signal
from ..plugin.owner import Owner, resolved

T = TypeVar("T", bound=Owner)


def unconstructed(cls: type[T], **attributes: Any) -> T:
    """An object whose constructor has yet to run, and will find `attributes` in place."""
    built = cls.__new__(cls)
    vars(built).update(attributes)
    return built


async def construct_and_start(built: Plugin | Signal) -> None:
    """Run the constructor and then `start`. Even if `start` fails, disposal will begin with `stop`."""
    type(built).__init__(built)
    try:
        await resolved(built.start())
    finally:
        if not built.disposed:
            built.on_dispose(built.stop)
