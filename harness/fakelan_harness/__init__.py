"""Base classes for smart-home plugins, and a host that runs them in a test.

Names load on first use, because pytest imports this package in every suite that has it installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fakelan import TestClock as TestClock

    from ._errors import Denied as Denied
    from ._errors import PluginError as PluginError
    from ._errors import PluginFailure as PluginFailure
    from .hooks.chain import HookChain as HookChain
    from .hooks.chain import Skip as Skip
    from .hooks.hook import answer as answer
    from .hooks.hook import deny as deny
    from .hooks.hook import hook as hook
    from .host.api import PluginTestHost as PluginTestHost
    from .host.no_leaks import no_leaks as no_leaks
    from .host.panels import cell_text as cell_text
    from .host.watching import WatchedSignal as WatchedSignal
    from .host.watching import WatchedValue as WatchedValue
    from .plugin.browse import browse as browse
    from .plugin.classes import Action as Action
    from .plugin.classes import Actuator as Actuator
    from .plugin.classes import Command as Command
    from .plugin.classes import Plugin as Plugin
    from .plugin.classes import Secret as Secret
    from .plugin.classes import Sensor as Sensor
    from .plugin.classes import Token as Token
    from .plugin.owner import Emitter as Emitter
    from .plugin.owner import Owner as Owner
    from .plugin.routes import Request as Request
    from .plugin.routes import Response as Response
    from .plugin.values import Value as Value

_HOMES = {
    "Action": ".plugin.classes",
    "Actuator": ".plugin.classes",
    "Command": ".plugin.classes",
    "Denied": "._errors",
    "Emitter": ".plugin.owner",
    "HookChain": ".hooks.chain",
    "Owner": ".plugin.owner",
    "Plugin": ".plugin.classes",
    "PluginError": "._errors",
    "PluginFailure": "._errors",
    "PluginTestHost": ".host.api",
    "Request": ".plugin.routes",
    "Response": ".plugin.routes",
    "Secret": ".plugin.classes",
    "Sensor": ".plugin.classes",
    "Skip": ".hooks.chain",
    "TestClock": "fakelan",
    "Token": ".plugin.classes",
    "Value": ".plugin.values",
    "WatchedSignal": ".host.watching",
    "WatchedValue": ".host.watching",
    "answer": ".hooks.hook",
    "browse": ".plugin.browse",
    "cell_text": ".host.panels",
    "deny": ".hooks.hook",
    "hook": ".hooks.hook",
    "no_leaks": ".host.no_leaks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fakelan_harness' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
