"""The calls of Windows' socket library that Python doesn't offer."""

import ctypes
import math
import selectors
import struct
import sys
from collections.abc import Collection
from typing import Any

assert sys.platform == "win32"

_WINSOCK = ctypes.WinDLL("ws2_32", use_last_error=True)
_PYTHONS_SET_SIZE = 512  # FD_SETSIZE in selectmodule.c
_SIO_TCP_INITIAL_RTO = 0x98000011
# TCP_INITIAL_RTO_PARAMETERS in mstcpip.h: ..._UNSPECIFIED_RTT and ..._NO_SYN_RETRANSMISSIONS.
_ONE_SYN = struct.pack("HBx", 0xFFFF, 0xFE)


def connect_only_once(handle: int) -> None:
    """Don't send the SYN again after a reset. Where Windows is too old for this, it fails and changes nothing."""
    code, returned = ctypes.c_ulong(_SIO_TCP_INITIAL_RTO), ctypes.byref(ctypes.c_ulong())
    _WINSOCK.WSAIoctl(ctypes.c_size_t(handle), code, _ONE_SYN, len(_ONE_SYN), None, 0, returned, None, None)


def listen(handle: int, backlog: int) -> None:
    """A negative length is SOMAXCONN_HINT, the only way past 200. Python would make it 0."""
    _WINSOCK.listen(ctypes.c_size_t(handle), -backlog)


def cancel_calls(handle: int) -> None:
    """End the calls in which any thread is blocked on a socket."""
    ctypes.WinDLL("kernel32").CancelIoEx(ctypes.c_size_t(handle), None)


class Selector(selectors.SelectSelector):
    """Python's `select` takes 512 sockets. Winsock's takes any number, since its set is a count and an array."""

    def _select(self, reads: Collection[int], writes: Collection[int], _: Any, timeout: Any = None) -> Any:
        if max(len(reads), len(writes)) <= _PYTHONS_SET_SIZE:
            return super()._select(reads, writes, _, timeout)  # type: ignore[misc]
        sets = [(ctypes.c_size_t * (len(each) + 1))(len(each), *each) for each in (reads, writes, writes)]
        limit = None if timeout is None else struct.pack("ll", *divmod(math.ceil(timeout * 1e6), 10**6))
        if _WINSOCK.select(0, *sets, limit) < 0:
            raise ctypes.WinError(ctypes.get_last_error())
        readable, writable, failed = (each[1 : each[0] + 1] for each in sets)
        return readable, writable + failed, []
