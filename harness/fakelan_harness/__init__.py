"""Base classes for smart-home plugins, and a host that runs them in a test.

Names load on first use, because pytest imports this package in every suite that has it installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fakelan import TestClock as TestClock

    from ._browse import browse as browse
    from ._chain import HookChain as HookChain
    from ._chain import Skip as Skip
    from ._errors import Denied as Denied
    from ._errors import PluginError as PluginError
    from ._errors import PluginFailure as PluginFailure
    from ._hooks import answer as answer
    from ._hooks import deny as deny
    from ._hooks import hook as hook
    from ._host import PluginTestHost as PluginTestHost
    from ._owner import Emitter as Emitter
    from ._owner import Owner as Owner
    from ._panels import cell_text as cell_text
    from ._plugin import Action as Action
    from ._plugin import Actuator as Actuator
    from ._plugin import Command as Command
    from ._plugin import Plugin as Plugin
    from ._plugin import Secret as Secret
    from ._plugin import Sensor as Sensor
    from ._plugin import Token as Token
    from ._routes import Request as Request
    from ._routes import Response as Response
    from ._values import Value as Value
    from ._watching import WatchedSignal as WatchedSignal
    from ._watching import WatchedValue as WatchedValue

_HOMES = {
    "Action": "._plugin",
    "Actuator": "._plugin",
    "Command": "._plugin",
    "Denied": "._errors",
    "Emitter": "._owner",
    "HookChain": "._chain",
    "Owner": "._owner",
    "Plugin": "._plugin",
    "PluginError": "._errors",
    "PluginFailure": "._errors",
    "PluginTestHost": "._host",
    "Request": "._routes",
    "Response": "._routes",
    "Secret": "._plugin",
    "Sensor": "._plugin",
    "Skip": "._chain",
    "TestClock": "fakelan",
    "Token": "._plugin",
    "Value": "._values",
    "WatchedSignal": "._watching",
    "WatchedValue": "._watching",
    "answer": "._hooks",
    "browse": "._browse",
    "cell_text": "._panels",
    "deny": "._hooks",
    "hook": "._hooks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fakelan_harness' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
