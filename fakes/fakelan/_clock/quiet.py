"""Tells whether anything is on its way to the sockets of loops that are all asleep."""

import select
import selectors
import socket
import sys
import time
from collections.abc import Callable, Sequence

Events = list[tuple[selectors.SelectorKey, int]]

# Linux delivers a loopback packet inside the call that sends it. Other systems get this long.
DELIVERY_SECONDS = 0.002


class Sockets:
    """The sockets of one loop."""

    def __init__(self, selector: selectors.BaseSelector) -> None:
        self.selector = selector
        self._select: Callable[[float | None], Events] = selector.select
        self._active: set[int] = set()
        self.epoll = None
        if sys.platform == "linux" and isinstance(selector, selectors.EpollSelector):
            self.epoll = selector.fileno()

    def wait(self, timeout: float | None) -> Events:
        events = self._select(timeout)
        for key, _ in events:
            self._active.add(key.fd)
        return events

    def ready(self) -> bool:
        return bool(self._select(0))

    def acknowledge(self) -> None:
        """Send the delayed ACKs of the sockets that have been active since the last call.

        Nagle's algorithm and the congestion window keep a peer's next bytes back until that ACK, for
        40 ms in which every socket would look idle.
        """
        while sys.platform == "linux" and self._active:
            fd = self._active.pop()
            if fd not in self.selector.get_map():
                continue
            try:
                # SocketType is the class beneath socket.socket, which network guards replace.
                borrowed = socket.SocketType(socket.AF_INET, socket.SOCK_STREAM, 0, fd)
            except OSError:  # a pipe
                continue
            try:
                borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            except OSError:  # not TCP
                pass
            finally:
                borrowed.detach()


def quiet(loops: Sequence[Sockets]) -> bool:
    """True if no socket is ready or about to be. No loop may run a callback during the call."""
    epolls = [sockets.epoll for sockets in loops if sockets.epoll is not None]
    for sockets in loops:
        sockets.acknowledge()
    if sys.platform != "linux":
        if any(sockets.ready() for sockets in loops):
            return False
        time.sleep(DELIVERY_SECONDS)
    elif len(epolls) == len(loops):
        # epoll_wait with no timeout may miss an event that another thread is collecting at that moment.
        # Polling the epoll descriptor takes the kernel's lock, and does not.
        poll = select.poll()
        for epoll in epolls:
            poll.register(epoll, select.POLLIN)
        return not poll.poll(0)
    return not any(sockets.ready() for sockets in loops)
