"""The Linux system calls that Python 3.11 has no function for."""

import ctypes
import os

NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000


def _call(name: str, *arguments: int | bytes | None) -> None:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    if function(*(ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare(flags: int) -> None:
    _call("unshare", flags)


def enter_network(descriptor: int) -> None:
    """Move the calling thread alone to a network namespace. Its sockets stay in the one that they were made in."""
    _call("setns", descriptor, NEW_NETWORK)


def keep_mounts_here() -> None:
    """Keep later mounts from spreading to the namespace that this one was copied from."""
    _call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)


def bind_mount(source: str, target: str) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), None, _BIND, None)
