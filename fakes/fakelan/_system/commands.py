"""This system's way to run a command, and to leave nothing of it running."""

import sys

if sys.platform == "win32":
    from .jobs import Supervisor, ask_to_end, kill, kill_the_rest, start
else:
    from .supervisor import Supervisor, ask_to_end, kill, kill_the_rest, start

__all__ = ["Supervisor", "ask_to_end", "kill", "kill_the_rest", "start"]
