"""Passes look-ups, the targets of connections and all datagrams to the test's process, which decides.

A datagram socket has a twin there. What the twin receives is sent on to this one, after a line with the sender.
"""

from __future__ import annotations

import base64
import errno
import itertools
import os
import select
import socket
import threading
import weakref
from contextlib import suppress
from typing import Any

from .channel import Channel, wraps

_Native = socket.SocketType
_INTERNET = {socket.AF_INET: 4, socket.AF_INET6: 6}


class _Relay:
    """The connection on which this process asks, opened at its first question."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self.reset()

    def reset(self) -> None:
        self._channel: Channel | None = None
        self._lock = threading.Lock()

    def ask(self, ask: str, **fields: Any) -> Any:
        with self._lock:
            self._channel = self._channel or Channel(
                self._settings["network"], {"token": self._settings["token"]}
            )
            try:
                self._channel.send({"ask": ask, **fields})
                with suppress(ValueError):  # only so that the clock knows this thread to be waiting
                    select.select([self._channel.sock], [], [])
                answer = self._channel.receive()
            except BaseException:
                self._channel = None  # or this answer would be taken for the next one's
                raise
        if not (error := answer.get("error")):
            return answer["result"]
        if error["code"] == "ENOTFOUND":
            raise socket.gaierror(socket.EAI_NONAME, error["message"])
        raise OSError(getattr(errno, error["code"], errno.EINVAL), error["message"])

    def forget(self, id: int) -> None:
        """Close a twin. The collector may call this at any point, so it waits for nothing."""
        if self._channel:
            with suppress(OSError):
                self._channel.send(
                    {"ask": "datagram", "socket": id, "call": "close", "args": [], "silent": True}
                )


def install(settings: dict[str, Any]) -> None:
    relay = _Relay(settings)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=relay.reset)
    _lookups(relay)
    _streams(relay)
    _datagrams(relay)
    with suppress(ImportError):
        _trust(relay)


def _text(host: Any) -> Any:
    return host.decode("latin-1") if isinstance(host, (bytes, bytearray)) else host


def _address(sock: socket.socket, place: Any) -> Any:
    if sock.family == socket.AF_INET:
        return tuple(place[:2])
    return (place[0] if ":" in place[0] else f"::ffff:{place[0]}", place[1], 0, 0)


def _lookups(relay: _Relay) -> None:
    @wraps(socket, "getaddrinfo")
    def getaddrinfo(
        real: Any, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        if not host or _text(host) == "localhost" or flags & socket.AI_NUMERICHOST:
            return real(host, port, family, type, proto, flags)
        with suppress(socket.gaierror):
            return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
        found = relay.ask("lookup", host=_text(host), family=_INTERNET.get(family, 0))  # type: ignore[call-overload]
        flags &= ~socket.AI_ADDRCONFIG
        return [each for address in found for each in real(address, port, family, type, proto, flags)]

    @wraps(socket, "gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo")
    def other(real: Any, host: Any, *flags: int) -> Any:
        found = relay.ask("name", call=real.__name__, args=[_text(host), *flags])
        return tuple(found) if isinstance(found, list) else found


def _streams(relay: _Relay) -> None:
    peers: weakref.WeakKeyDictionary[socket.socket, Any] = weakref.WeakKeyDictionary()

    @wraps(socket.socket, "connect", "connect_ex")
    def connect(real: Any, sock: socket.socket, address: Any) -> Any:
        if sock.family not in _INTERNET or sock.type != socket.SOCK_STREAM or not isinstance(address, tuple):
            return real(sock, address)
        try:
            host = socket.getaddrinfo(address[0] or None, None, sock.family)[0][4][0]
            place = relay.ask("route", host=host, port=address[1])
        except OSError as error:
            if real.__name__ == "connect" or isinstance(error, socket.gaierror):
                raise
            return error.errno
        peers[sock] = host, address[1]
        return real(sock, address if place == [address[0], address[1]] else _address(sock, place))

    @wraps(socket.socket, "getpeername")
    def getpeername(real: Any, sock: socket.socket) -> Any:
        place = real(sock)
        return _address(sock, peers[sock]) if sock in peers else place


def _trust(relay: _Relay) -> None:
    import ssl

    @wraps(ssl.SSLContext, "_wrap_socket", "_wrap_bio")
    def wrap(real: Any, context: ssl.SSLContext, *args: Any, **kwargs: Any) -> Any:
        connection = real(context, *args, **kwargs)
        if name := connection.server_hostname:
            authorities = context.cert_store_stats()["x509_ca"]
            if authority := relay.ask("authority", host=name, authorities=authorities):
                connection.context = ssl.create_default_context(cadata=authority)
        return connection


def _datagrams(relay: _Relay) -> None:
    twins: weakref.WeakKeyDictionary[socket.socket, tuple[int, Any]] = weakref.WeakKeyDictionary()
    ids = itertools.count(1)

    def encode(value: Any) -> Any:
        if isinstance(value, (bytes, bytearray, memoryview)):
            return {"bytes": base64.b64encode(value).decode()}
        return [_text(each) for each in value] if isinstance(value, tuple) else value

    def on_twin(sock: socket.socket, call: str, *args: Any) -> Any:
        if sock not in twins:
            if sock.family == socket.AF_INET6:
                _Native.setsockopt(sock, socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            _Native.bind(sock, _address(sock, ("127.0.0.1", 0)))
            twins[sock] = (id := next(ids)), weakref.finalize(sock, relay.forget, id)
        fields = {
            "socket": twins[sock][0],
            "family": _INTERNET[sock.family],
            "port": _Native.getsockname(sock)[1],
        }
        return relay.ask("datagram", **fields, call=call, args=[encode(each) for each in args])

    def is_relayed(sock: socket.socket) -> bool:
        return sock.type == socket.SOCK_DGRAM and sock.family in _INTERNET and sock.fileno() >= 0

    @wraps(
        socket.socket, "bind", "connect", "connect_ex", "setsockopt", "send", "sendall", "sendto", "sendmsg"
    )
    def act(real: Any, sock: socket.socket, *args: Any) -> Any:
        if not is_relayed(sock):
            return real(sock, *args)
        name = real.__name__
        if name == "sendmsg":
            name, args = "sendto" if args[3:] else "send", (b"".join(args[0]), *args[3:])
        result = on_twin(sock, name, *args)
        return None if name in ("bind", "connect") else result

    @wraps(socket.socket, "getsockname", "getpeername")
    def describe(real: Any, sock: socket.socket) -> Any:
        return tuple(on_twin(sock, real.__name__)) if sock in twins and is_relayed(sock) else real(sock)

    recv = socket.socket.recv

    @wraps(socket.socket, "recv", "recvfrom", "recv_into", "recvfrom_into", "recvmsg")
    def receive(real: Any, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        if sock not in twins:
            return real(sock, *args, **kwargs)
        name = real.__name__
        flags = args[1 if name in ("recv", "recvfrom") else 2 :]
        head, _, data = recv(sock, 65535, *flags).partition(b"\n")
        host, port = head.decode().split()
        sender = _address(sock, (host, int(port)))
        result: Any
        if name.endswith("_into"):
            buffer = memoryview(args[0]).cast("B")
            result = min(len(data), args[1] if args[1:] and args[1] else len(buffer))
            buffer[:result] = data[:result]
        else:
            result = data[: args[0]]
        return (
            (result, [], 0, sender) if name == "recvmsg" else (result, sender) if "from" in name else result
        )

    @wraps(socket.socket, "close")
    def close(real: Any, sock: socket.socket) -> None:
        if sock in twins:
            twins.pop(sock)[1]()
        real(sock)
