"""Tells whether anything that the clock doesn't drive could still wake a test."""

import os
import socket
import sys
from typing import TYPE_CHECKING

from .. import _system

if TYPE_CHECKING:
    from .scheduler import Scheduler


def is_cut_off(scheduler: "Scheduler") -> bool:
    """True only if there is no other process, no thread that may wake by itself, and no peer elsewhere.

    Call it when all is idle. A client in an unrelated process that has yet to connect is not considered.
    """
    if scheduler.participants or _system.may_have_children() or scheduler.workers.may_wake():
        return False
    if not _system.shows_threads() or len(_system.threads_of(os.getpid())) > len(sys._current_frames()):
        return False  # a library has threads that don't run Python
    ports, peers = set(), set()
    for each in scheduler.loops:
        if each.is_running():
            if (descriptors := each.sockets.descriptors()) is None:
                return False
            for fd in set(descriptors) - {each.loop._ssock.fileno()}:
                if (ends := _ports(fd)) is None:
                    return False
                ports.add(ends[0])
                peers.add(ends[1] or ends[0])
    return peers <= ports


def _ports(fd: int) -> tuple[int, int | None] | None:
    """The port of an internet socket and that of its peer. None for any other descriptor."""
    if (borrowed := _system.borrow(fd)) is None:
        return None
    own = None
    try:
        if borrowed.family not in (socket.AF_INET, socket.AF_INET6):
            return None
        own = borrowed.getsockname()[1]
        return own, borrowed.getpeername()[1]
    except OSError:
        is_connecting = borrowed.type == socket.SOCK_STREAM and not borrowed.getsockopt(
            socket.SOL_SOCKET, socket.SO_ACCEPTCONN
        )
        return None if own is None or is_connecting else (own, None)
    finally:
        borrowed.detach()
