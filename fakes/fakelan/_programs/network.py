"""Answers another process's questions about the network, by making its calls here, where reach decides.

A stream is only routed: the process connects by itself. A datagram socket has a twin in this process, which
binds, joins and sends in its place, and whose datagrams are passed on to it.
"""

import asyncio
import base64
import errno
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._errors import FakelanError
from .._intercept.router import Router
from .._intercept.trust import BUNDLE, Trust

_FAMILIES = {0: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}
_NAME_CALLS = ("gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo")
_SOCKET_CALLS = ("connect_ex", "getpeername", "getsockname", "send", "sendall", "sendto", "setsockopt")


class Questions:
    """The questions of one process. Each gets one answer, with a `result` or an `error`, unless it is `silent`."""

    def __init__(
        self, router: Router, send: Callable[[dict[str, Any]], None], log: Callable[[str], None]
    ) -> None:
        self._log = log
        self._router = router
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._twins: dict[int, socket.socket] = {}
        self._forwarder: socket.socket | None = None

    async def answer(self, question: dict[str, Any]) -> None:
        try:
            answer = {"result": await self._result(question)}
        except (OSError, ValueError, TypeError, OverflowError) as error:
            is_lookup = isinstance(error, socket.gaierror | socket.herror)
            code = "ENOTFOUND" if is_lookup else errno.errorcode.get(getattr(error, "errno", 0), "EINVAL")
            message = getattr(error, "strerror", None) or str(error)
            if isinstance(error, FakelanError):
                self._log(message)  # so that the report shows whose call was blocked, and when
            answer = {"error": {"code": code.removeprefix("WSA"), "message": message}}
        if not question.get("silent"):
            self._send(answer)

    def close(self) -> None:
        for id in list(self._twins):
            self._close(id)
        if self._forwarder:
            self._forwarder.close()

    async def _result(self, question: dict[str, Any]) -> object:
        match question:
            case {"ask": "route", "host": host, "port": port}:
                return self._router.route(socket.SOCK_STREAM, (host, port))
            case {"ask": "lookup", "host": host, "family": family}:
                found = await self._loop.getaddrinfo(host, None, family=_FAMILIES[family])
                return list(dict.fromkeys(each[4][0] for each in found))
            case {"ask": "query", "host": host}:  # None means that a name server may be asked
                return self._router.resolve(host)
            case {"ask": "authority", "host": host}:  # which default trust stores accept under this name
                is_own_choice = 0 < question.get("authorities", 0) < BUNDLE
                return None if is_own_choice else Trust(self._router.ports).authority_for(host)
            case {"ask": "name", "call": call, "args": args} if call in _NAME_CALLS:
                return await asyncio.to_thread(getattr(socket, call), *map(_decode, args))
            case {"ask": "datagram", "socket": id, "call": "close"}:
                self._close(id)
                return None
            case {"ask": "datagram", "socket": id, "family": family, "call": call, "args": args}:
                twin = self._twins.get(id) or self._open(id, _FAMILIES[family], question.get("port"))
                return _call(twin, call, *map(_decode, args))
        raise ValueError(f"fakelan knows no such question: {question!r:.80}")

    def _open(self, id: int, family: int, port: int | None) -> socket.socket:
        """What arrives goes to the process's own socket at `port`, or without one into the connection."""
        twin = self._twins[id] = socket.socket(family, socket.SOCK_DGRAM)
        twin.setblocking(False)

        def pass_on() -> None:
            with suppress(OSError):  # lost, as datagrams are
                data, sender = twin.recvfrom(65535)
                if port is None:
                    self._send({"socket": id, "data": base64.b64encode(data).decode(), "sender": sender[:2]})
                else:
                    self._forwarder = self._forwarder or socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                    self._forwarder.sendto(f"{sender[0]} {sender[1]}\n".encode() + data, ("127.0.0.1", port))

        self._loop.add_reader(twin, pass_on)
        return twin

    def _close(self, id: int) -> None:
        if twin := self._twins.pop(id, None):
            self._loop.remove_reader(twin)
            twin.close()


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return base64.b64decode(value["bytes"])
    return tuple(value) if isinstance(value, list) else value


def _call(twin: socket.socket, call: str, *args: Any) -> object:
    """A method of Python's sockets, or one of three options as Node names them."""
    match call, args:
        case "bind" | "connect", _:
            getattr(twin, call)(*args)
            return twin.getsockname()
        case "reuse", _:
            twin.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        case "broadcast", [on]:
            twin.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, on)
        case "join", [group, joins]:
            request = socket.inet_pton(twin.family, group) + struct.pack("I", 0)  # on any interface
            if twin.family == socket.AF_INET:
                option = socket.IP_ADD_MEMBERSHIP if joins else socket.IP_DROP_MEMBERSHIP
                twin.setsockopt(socket.IPPROTO_IP, option, request)
            else:
                option = socket.IPV6_JOIN_GROUP if joins else socket.IPV6_LEAVE_GROUP
                twin.setsockopt(socket.IPPROTO_IPV6, option, request)
        case _ if call in _SOCKET_CALLS:
            return getattr(twin, call)(*args)
        case _:
            raise ValueError(f"fakelan does not relay {call}")
    return None
