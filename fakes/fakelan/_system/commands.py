"""The `Supervisor` for this system, which runs a command to its end and leaves nothing of it running."""

import sys

if sys.platform == "win32":
    from .jobs import Supervisor
else:
    from .._sandbox.supervisor import Supervisor

__all__ = ["Supervisor"]
