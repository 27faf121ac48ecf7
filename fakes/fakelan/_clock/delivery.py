"""Waits for loopback packets that are still on their way, on systems that deliver them after `send` returns.

Both ends of nearly every connection are in this process, so what one has sent is counted against what the
other has read. Something is on its way while more was sent than read and the receiver has nothing to read.
The counting is a base class of `socket.socket`, beneath whatever other tools replace in that class.

I/O that bypasses Python's sockets can't be counted: blocking TLS, uvloop, or another process.
While such a connection is open, a short silence has to do.
"""

import functools
import socket
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from types import MethodDescriptorType
from typing import Any

from .. import _system
from .._system import bound_port as _port
from . import real
from .ledger import Ledger, local_port

_SILENCE_SECONDS = 0.002
_LOST_SECONDS = 1  # after this long, what has not arrived never will
_NATIVE: Any = socket.SocketType
# pytest-socket may have put a subclass in its place.
_SOCKET: Any = next(each for each in socket.socket.__mro__ if each.__module__ == "socket")


_ledger = Ledger()


def _size(received: Any) -> int:
    data = received[0] if isinstance(received, tuple) else received
    return data if isinstance(data, int) else len(data)


def _sender(name: str, address_at: int | None = None) -> Callable[..., Any]:
    def send(sock: Any, *args: Any) -> Any:
        address = args[-1] if address_at is not None and len(args) > address_at else None
        if sock.type == socket.SOCK_STREAM:
            result = getattr(_NATIVE, name)(sock, *args)
            _ledger.count_sent(sock, memoryview(args[0]).nbytes if result is None else result)
            return result
        _ledger.bind(sock)
        with _ledger.lock:  # so that the datagram is not read before it is counted
            result = getattr(_NATIVE, name)(sock, *args)
            _ledger.count_sent(sock, 1, address)
        return result

    return send


def _receiver(name: str, flags_at: int) -> Callable[..., Any]:
    def recv(  # the clock knows a blocked read by this name
        sock: Any, *args: Any, **kwargs: Any
    ) -> Any:
        try:
            result = getattr(_NATIVE, name)(sock, *args, **kwargs)
        except OSError as error:
            _ledger.count_failure(
                sock, error
            )  # like any call, this lets the signal that ended the read be handled
            raise
        if not (args[flags_at] if len(args) > flags_at else kwargs.get("flags", 0)) & socket.MSG_PEEK:
            _ledger.count_read(sock, _size(result))
        return result

    return recv


def _before_connecting(sock: Any, address: Any) -> None:
    port = 0 if _system.delivers_inside_send() else local_port(address)
    with _ledger.lock:
        if not (port and isinstance(sock, _SOCKET) and (end := _ledger.end(sock))):
            return
        if not end.is_stream:
            _ledger.bind(sock)
        elif not end.peer_port:
            end.is_connecting = True
            _system.refuse_promptly(sock)
            if (listener := _ledger.bound.get((True, port))) and listener.fd() >= 0:
                # The listener may accept before `connect` returns, and then knows us by our port.
                with suppress(OSError):
                    _NATIVE.bind(sock, ("", 0))
                _ledger.dialling[_port(sock), port] = end
                listener.expected += 1
        end.peer_port = port


class _Counting:
    """The methods of a socket that send or receive, with counting."""

    __slots__ = ()

    send, sendall, sendto = _sender("send"), _sender("sendall"), _sender("sendto", 1)
    recv, recvfrom = _receiver("recv", 1), _receiver("recvfrom", 1)
    recv_into, recvfrom_into = _receiver("recv_into", 2), _receiver("recvfrom_into", 2)
    if _system.HAS_SENDMSG:
        sendmsg = _sender("sendmsg", 3)
        recvmsg, recvmsg_into = _receiver("recvmsg", 2), _receiver("recvmsg_into", 2)

    def connect(self: Any, address: Any) -> None:
        _before_connecting(self, address)
        _NATIVE.connect(self, address)

    def connect_ex(self: Any, address: Any) -> int:
        _before_connecting(self, address)
        return int(_NATIVE.connect_ex(self, address))

    def bind(self: Any, address: Any) -> None:
        _NATIVE.bind(self, address)
        if self.type == socket.SOCK_DGRAM:
            _ledger.bind(self)

    def listen(self: Any, *backlog: int) -> None:
        _NATIVE.listen(self, *backlog)
        with _ledger.lock:
            if end := _ledger.end(self):
                end.is_listener = True
                _ledger.bind(self)

    def shutdown(self: Any, how: int) -> None:
        _NATIVE.shutdown(self, how)
        if how != socket.SHUT_RD and (end := _ledger.of.get(self)):
            end.is_shut = True

    def detach(self: Any) -> int:
        if end := _ledger.of.get(self):
            end.is_counted = False
        return int(_NATIVE.detach(self))


def _accept(original: Callable[..., Any], listener: Any) -> Any:
    return _accepted(*original(listener))


def _accepted(sock: Any, address: Any) -> Any:
    with _ledger.lock:
        if end := _ledger.end(sock):
            end.port, end.peer_port = _port(sock), address[1]
            if client := _ledger.dialling.pop((end.peer_port, end.port), None):
                _ledger.pair(client, end)
            else:
                end.is_counted = False
    return sock, address


def _count_on_proactor(proactor: Any) -> None:
    """Windows' default loop calls no method of a socket. It begins an operation, and later asks for the result."""

    def begin(name: str, before: Callable[..., object] | None = None, after: Any = None) -> None:
        original = getattr(proactor, name)

        def method(self: Any, sock: Any, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(sock, _SOCKET):  # a pipe
                return original(self, sock, *args, **kwargs)
            with _ledger.lock:
                if before:
                    before(sock, *args, **kwargs)
                return original(_Registering(self, after) if after else self, sock, *args, **kwargs)

        setattr(proactor, name, method)

    def sending(sock: Any, data: Any, flags: int = 0, addr: Any = None) -> None:
        if sock.type != socket.SOCK_STREAM:
            _ledger.bind(sock)
        _ledger.count_sent(sock, memoryview(data).nbytes, addr)

    def sending_file(sock: Any, file: object, offset: int, count: int) -> None:
        _ledger.count_sent(sock, count)

    def received(sock: Any, result: Any) -> None:
        if result is None or (isinstance(result, tuple) and result[1] is None):
            _ledger.count_failure(sock, ConnectionError())
        else:
            _ledger.count_read(sock, _size(result))

    def connected(sock: Any, _: object) -> None:
        if end := _ledger.of.get(sock):
            end.is_connecting = False

    begin("connect", _before_connecting, connected)
    begin("accept", after=lambda _, result: result and _accepted(*result))
    begin("send", sending)
    begin("sendto", sending)
    begin("sendfile", sending_file)
    for name in ("recv", "recv_into", "recvfrom", "recvfrom_into"):
        begin(name, after=received)


class _Registering:
    """A proactor that calls `after` with the result of the operation that it begins, or with None if that fails."""

    def __init__(self, proactor: Any, after: Callable[[Any, Any], object]) -> None:
        self._proactor, self._after = proactor, after

    def __getattr__(self, name: str) -> Any:
        return getattr(self._proactor, name)

    def _register(self, operation: Any, sock: Any, finish: Callable[..., Any]) -> Any:
        end = _ledger.of.get(sock)

        def finish_and_count(*args: Any) -> Any:
            result = None
            try:
                return (result := finish(*args))
            finally:
                with _ledger.lock:
                    self._after(sock, result)
                    if end and end.operation is operation:
                        end.operation = None

        if end:
            end.operation = operation
        return self._proactor._register(operation, sock, finish_and_count)


def start() -> None:
    """Count from now on, if this system needs it."""
    if _system.delivers_inside_send() or _Counting in _SOCKET.__bases__:
        return
    # pytest-socket has noted the method that it found, calls that, and puts it back after each test.
    if tool := sys.modules.get("pytest_socket"):
        vars(tool)["_true_connect"] = _Counting.connect
    if isinstance(vars(_SOCKET).get("connect"), MethodDescriptorType):
        del _SOCKET.connect
    _SOCKET.__bases__ = (_Counting, socket.SocketType)
    _SOCKET.accept = functools.partialmethod(functools.partial(_accept, _SOCKET.accept))
    if _system.PROACTOR:
        _count_on_proactor(_system.PROACTOR)


def wait(has_work: Callable[[], object], among: Container[Any] | None = None) -> None:
    """Return once nothing is on its way to the descriptors `among`, or to any, or once `has_work`."""
    if _system.delivers_inside_send():
        return
    began = real.perf_counter()  # on Windows, monotonic time may move in steps of 16 ms
    while True:
        waiting, is_unsure = _ledger.waiting(among)
        waited = real.perf_counter() - began
        if not (waiting or (is_unsure and waited < _SILENCE_SECONDS)) or has_work():
            return
        if waited > _LOST_SECONDS:
            for end in waiting:
                end.expected, end.is_connecting = 0, False
                end.is_counted = not end.is_stream or end.is_listener
            return
        real.sleep(0.0001)


start()  # before a LAN wraps the methods of sockets, since its wrappers keep the ones that they find
