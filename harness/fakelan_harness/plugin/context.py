"""The context variables that say which host, and which command, the running code belongs to."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol

import fakelan


class HostScope(Protocol):
    """What a plugin's objects use of the host that runs them."""

    clock: fakelan.Clock
    forwards: bool  # whether errors that nothing caught go to the plugin's own handler
    on_stray: Callable[[BaseException], None]


SCOPE: ContextVar[HostScope | None] = ContextVar("fakelan_scope", default=None)
CAUSE: ContextVar[str | None] = ContextVar("fakelan_cause", default=None)
