"""A connection to the test's process, for lines of JSON, and a helper for replacing functions."""

from __future__ import annotations

import _socket
import _thread
import functools
import json
import os
import sys
from collections.abc import Callable
from typing import Any

NAME = " ".join(["python", *getattr(sys, "orig_argv", [])[1:3]])[:80]


class _Socket(_socket.socket):
    """A socket that may stay open to the end of the process. The warning for that would crash Python 3.9."""

    def __del__(self) -> None:
        self.close()


class Channel:
    """Made from `_socket`, which nothing here patches. If the test's process has gone, this one ends."""

    def __init__(self, port: int, hello: dict[str, Any]) -> None:
        self.sock = _Socket()
        self.sock.settimeout(None)
        self.sock.connect(("127.0.0.1", port))
        send_at_once(self.sock)
        self._writing = _thread.RLock()
        self.send({"name": NAME, **hello})

    def send(self, message: dict[str, Any]) -> None:
        with self._writing:
            self.sock.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        """The next message. The other side sends only one at a time."""
        line = b""
        while not line.endswith(b"\n"):
            try:
                part = self.sock.recv(4096)
            except ConnectionError:
                part = b""
            if not part:
                os._exit(1)
            line += part
        return json.loads(line)


def send_at_once(sock: _socket.socket) -> None:
    """Turn Nagle's algorithm off. It keeps bytes back, in real time, where neither side can see them."""
    _socket.socket.setsockopt(sock, _socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)


def wraps(owner: Any, *names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that puts a function in the place of those `names` that `owner` has.

    The function is called with the original, and then the caller's arguments.
    """

    def replace(name: str, handler: Callable[..., Any]) -> None:
        real = getattr(owner, name)

        @functools.wraps(real)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return handler(real, *args, **kwargs)

        setattr(owner, name, replacement if isinstance(owner, type) else _Unbound(real, handler))

    def decorate(handler: Callable[..., Any]) -> Callable[..., Any]:
        for name in names:
            if hasattr(owner, name):
                replace(name, handler)
        return handler

    return decorate


class _Unbound:
    """A function that, like a built-in one, does not become a method when a class keeps it."""

    def __init__(self, real: Callable[..., Any], handler: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real)
        self._real, self._handler = real, handler

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._handler(self._real, *args, **kwargs)

    def __reduce__(self) -> str:
        return self._real.__name__
