"""How each system locks files, and how many it lets a process open."""

import sys
from contextlib import suppress
from typing import IO

from . import which

_OPEN_MAX = 10_240  # macOS reports no hard limit, yet refuses more than this
_ENOUGH = 65_536


def lock(file: IO[bytes]) -> None:
    """Lock a file until it is closed. Raises OSError if another process has."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def raise_descriptor_limit(*, everywhere: bool = False) -> None:
    """Let the process open more than the 256 files with which macOS starts it, or the 1,024 of Linux."""
    if sys.platform != "win32" and (everywhere or which.NAME == "darwin"):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = min(_OPEN_MAX if which.NAME == "darwin" else _ENOUGH, _ENOUGH if hard < 0 else hard)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
