"""How each system's terminal and shell behave."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable
from typing import TextIO


def is_terminal(stream: TextIO) -> bool:
    """Windows' `isatty` is also true for NUL, where nobody can answer a question."""
    if sys.platform == "win32":
        return type(getattr(getattr(stream, "buffer", None), "raw", None)).__name__ == "_WindowsConsoleIO"
    return stream.isatty()


def shows_colours(descriptor: int) -> bool:
    """Windows' old console prints the escape sequences. Windows Terminal sets this variable."""
    return os.isatty(descriptor) and (sys.platform != "win32" or "WT_SESSION" in os.environ)


def shell_line(words: Iterable[str]) -> str:
    """A command for a person to paste."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
