"""A LAN of fake devices for tests.

Names load on first use, because pytest imports this package in every suite that has it installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .protocols import EXPORTS

if TYPE_CHECKING:
    from ._clock.clock import Clock as Clock
    from ._clock.timeout import real_timeout as real_timeout
    from ._clock.virtual import TestClock as TestClock
    from ._engine.journal import Entry as Entry
    from ._engine.message import Message as Message
    from ._engine.nearest import Difference as Difference
    from ._engine.parts import Headers as Headers
    from ._engine.problem import Problem as Problem
    from ._engine.reply import Reply as Reply
    from ._errors import FakelanError as FakelanError
    from ._errors import FixtureError as FixtureError
    from ._errors import ProgramError as ProgramError
    from ._errors import TrafficError as TrafficError
    from ._errors import UsageError as UsageError
    from ._errors import WaitTimeout as WaitTimeout
    from ._lan.broker import Broker as Broker
    from ._lan.device import Device as Device
    from ._lan.handles import Fault as Fault
    from ._lan.handles import RuleBuilder as RuleBuilder
    from ._lan.journal import Journal as Journal
    from ._lan.lan import Lan as Lan
    from ._lan.request import Request as Request
    from ._net.certificates import Tls as Tls
    from ._programs.program import Program as Program
    from ._recording.live.options import Record as Record
    from .protocols import *  # noqa: F403

_HOMES = {
    "Clock": "_clock.clock",
    "Broker": "_lan.broker",
    "Device": "_lan.device",
    "Difference": "_engine.nearest",
    "Entry": "_engine.journal",
    "FakelanError": "_errors",
    "Fault": "_lan.handles",
    "FixtureError": "_errors",
    "Headers": "_engine.parts",
    "Journal": "_lan.journal",
    "Lan": "_lan.lan",
    "Message": "_engine.message",
    "Problem": "_engine.problem",
    "Program": "_programs.program",
    "ProgramError": "_errors",
    "Record": "_recording.live.options",
    "Reply": "_engine.reply",
    "Request": "_lan.request",
    "RuleBuilder": "_lan.handles",
    "TestClock": "_clock.virtual",
    "Tls": "_net.certificates",
    "TrafficError": "_errors",
    "UsageError": "_errors",
    "WaitTimeout": "_errors",
    "real_timeout": "_clock.timeout",
} | EXPORTS
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fakelan' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
