"""Sends each blocking call of the standard library through `Threads.wait`, where its timeout is the clock's."""

from __future__ import annotations

import os
import queue
import select
import selectors
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from .channel import send_at_once, wraps
from .threads import THREADS, Lock, Wait, ready


def install() -> None:
    _threads()
    _selectors()
    _sockets()
    with suppress(ImportError):
        _encrypted_sockets()

    @wraps(time, "sleep")
    def sleep(real: Any, seconds: float) -> None:
        THREADS.wait(bool, seconds) if seconds > 0 else real(seconds)

    @wraps(signal, "pause")
    def pause(real: Any) -> None:
        with THREADS.resting(Wait((), (), None, None)):
            real()

    @wraps(os if sys.platform != "win32" else None, "read")
    def read(real: Any, fd: int, size: int) -> Any:
        if os.get_blocking(fd):
            THREADS.wait(lambda: ready([fd]), None, [fd])
        return real(fd, size)


def _threads() -> None:
    vars(threading).update(Lock=Lock, _allocate_lock=Lock, _CRLock=None)
    vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"])

    @wraps(threading.Thread, "start")
    def start(real: Any, thread: Any) -> None:
        if thread.ident is not None:
            return real(thread)  # type: ignore[no-any-return]
        thread._fakelan_ended = threading.Event()
        with THREADS.lock:
            THREADS.alive.add(thread)
        try:
            real(thread)
        except RuntimeError:
            with THREADS.lock:
                THREADS.alive.discard(thread)
            raise

    @wraps(threading.Thread, "_bootstrap_inner")
    def run(real: Any, thread: Any) -> None:
        try:
            real(thread)
        finally:
            thread._fakelan_ended.set()
            THREADS.ended(thread)

    @wraps(threading.Thread, "join")
    def join(real: Any, thread: Any, timeout: float | None = None) -> None:
        if (
            thread not in THREADS.alive
            or thread is threading.current_thread()
            or thread is threading.main_thread()
        ):
            real(thread, timeout)
        elif thread._fakelan_ended.wait(timeout):
            real(thread)

    @wraps(threading, "_shutdown")
    def wait_for_the_other_threads(real: Any) -> None:
        THREADS.ended(threading.current_thread())
        try:
            real()
        finally:
            with THREADS.lock:
                THREADS.alive.add(threading.current_thread())


def _selectors() -> None:
    def select_(real: Any, selector: Any, timeout: float | None = None) -> Any:
        if hasattr(selector, "fileno"):
            return THREADS.wait(lambda: real(selector, 0), timeout, [selector.fileno()])
        keys = selector.get_map().values()
        reads = [key.fd for key in keys if key.events & selectors.EVENT_READ]
        writes = [key.fd for key in keys if key.events & selectors.EVENT_WRITE]
        return THREADS.wait(lambda: real(selector, 0), timeout, reads, writes)

    for name in ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector"):
        wraps(getattr(selectors, name, None), "select")(select_)

    @wraps(select, "select")
    def select_files(real: Any, reads: Any, writes: Any, errors: Any, timeout: float | None = None) -> Any:
        files = list(reads), list(writes), list(errors)
        THREADS.wait(lambda: any(real(*files, 0)), timeout, files[0], files[1])
        return real(*files, 0)

    if sys.platform == "win32":  # whose default loop waits where no other thread can look
        import asyncio

        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())


def _sockets() -> None:
    def wait_for_data(real: Any, sock: socket.socket, flags: int, *args: Any, **kwargs: Any) -> Any:
        timeout = 0 if flags & getattr(socket, "MSG_DONTWAIT", 0) else sock.gettimeout()
        if timeout != 0 and not THREADS.wait(lambda: ready([sock]), timeout, [sock]):
            raise socket.timeout("timed out")  # noqa: UP041
        return real(sock, *args, **kwargs)

    @wraps(socket.socket, "recv", "recvfrom")
    def receive(real: Any, sock: socket.socket, size: int, flags: int = 0) -> Any:
        return wait_for_data(real, sock, flags, size, flags)

    @wraps(socket.socket, "recv_into", "recvfrom_into", "recvmsg", "accept")
    def receive_otherwise(real: Any, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        return wait_for_data(real, sock, args[2] if len(args) > 2 else 0, *args, **kwargs)

    @wraps(socket.socket, "__init__")
    def create(real: Any, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        real(sock, *args, **kwargs)
        if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM:
            with suppress(OSError):
                send_at_once(sock)


def _encrypted_sockets() -> None:
    import ssl

    @wraps(ssl.SSLSocket, "read", "do_handshake")
    def call(real: Any, sock: ssl.SSLSocket, *args: Any, **kwargs: Any) -> Any:
        timeout = sock.gettimeout()
        while timeout != 0:
            sock.settimeout(0)
            try:
                return real(sock, *args, **kwargs)
            except ssl.SSLWantReadError:
                files: tuple[list[Any], list[Any]] = [sock], []
            except ssl.SSLWantWriteError:
                files = [], [sock]
            finally:
                sock.settimeout(timeout)
            if not THREADS.wait(lambda files=files: ready(*files), timeout, *files):  # type: ignore[misc]
                raise socket.timeout("The read operation timed out")  # noqa: UP041
        return real(sock, *args, **kwargs)
