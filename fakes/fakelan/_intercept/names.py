"""Answers look-ups of the devices' names, and stops those that would go to a real name server."""

import _socket
import socket
from contextlib import suppress
from functools import cache, lru_cache
from ipaddress import ip_address
from pathlib import Path
from types import BuiltinFunctionType
from typing import Any

from .._net.addresses import is_loopback
from .claims import Claims, Target
from .guard import Guard
from .patches import Call, Patches

INTERNET = (socket.AF_INET, socket.AF_INET6)


@lru_cache(1024)
def numeric(host: str) -> str | None:
    """The usual form of an address in any form that the C library takes, or None for a name."""
    with suppress(ValueError):
        address = ip_address(host.partition("%")[0])
        return str(getattr(address, "ipv4_mapped", None) or address)
    with suppress(OSError, ValueError):
        if host.replace(".", "").isalnum():  # inet_aton alone ignores all after a space
            return socket.inet_ntoa(socket.inet_aton(host))
    return {"": "0.0.0.0", "<broadcast>": "255.255.255.255"}.get(host)


def text(host: object) -> str | None:
    if isinstance(host, bytes | bytearray):
        return host.decode("latin-1")
    return host if isinstance(host, str) else None


def written(sock: socket.socket, target: Target) -> tuple[Any, ...]:
    """An address in the form of the socket's family."""
    if sock.family == socket.AF_INET:
        return target
    return target[0] if ":" in target[0] else f"::ffff:{target[0]}", target[1], 0, 0


def spelt(sock: socket.socket, address: Any, place: Target) -> Any:
    """The caller's own `address`, with its scope, if that is `place`. Never a name, which C would look up."""
    return address if (numeric(text(address[0]) or ""), address[1]) == place else written(sock, place)


def _is_native(call: Call) -> bool:
    """False for a test's own stand-in, which must see the names that are no device's."""
    return isinstance(call, BuiltinFunctionType)


def _rows(path: str) -> list[list[str]]:
    try:
        lines = Path(path).read_text(errors="replace").lower().splitlines()
    except OSError:
        return []
    return [line.partition("#")[0].split() for line in lines]


@cache
def name_servers() -> set[str | None]:
    """Those on loopback, such as systemd-resolved's and Docker's, pass a question on to the real network."""
    return {numeric(row[1]) for row in _rows("/etc/resolv.conf") if row[1:] and row[0] == "nameserver"}


@cache
def _hosts_file() -> list[tuple[str, str]]:
    """Names and their addresses, IPv4 first."""
    rows = _rows("/etc/hosts")
    pairs = [(name, address) for row in rows for name in row[1:] if (address := numeric(row[0]))]
    return sorted(pairs, key=lambda pair: ":" in pair[1])


class Names:
    def __init__(self, claims: Claims, guard: Guard) -> None:
        self._claims, self._guard = claims, guard

    def install(self, patches: Patches) -> None:
        # socket.getaddrinfo may be a test's own stand-in, so the guard is on the function beneath it.
        # `from socket import getaddrinfo` reaches that one too.
        patches.wrap(socket, "getaddrinfo", self._getaddrinfo_of_device)
        patches.wrap(_socket, "getaddrinfo", self._getaddrinfo)
        patches.wrap(socket, "gethostbyname", self._gethostbyname)
        patches.wrap(socket, "gethostbyname_ex", self._gethostbyname)
        patches.wrap(socket, "gethostbyaddr", self._gethostbyaddr)
        patches.wrap(socket, "getnameinfo", self._getnameinfo)

    def _device(self, host: object, port: object = None) -> str | None:
        station = self._claims.index.names.get((text(host) or "").lower().removesuffix("."))
        return self._claims.address_of(station, port) if station else None

    def target(self, sock: socket.socket, address: Any) -> Target | None:
        """None for what is not ours to judge: another family, an allowed name, or a malformed address."""
        if not isinstance(address, tuple) or len(address) < 2 or sock.family not in INTERNET:
            return None
        name = text(address[0])
        if name is None or not hasattr(address[1], "__index__"):
            return None
        host = self.resolve(name, address[1], sock.family)
        return (host, address[1].__index__()) if host else None

    def resolve(self, host: str, port: object = None, family: int = 0) -> str | None:
        """The address for a host, found without a name server. None means that one may be asked."""
        if address := numeric(host) or self._device(host, port):
            return address
        name = host.lower().removesuffix(".")
        loopback = "::1" if family == socket.AF_INET6 else "127.0.0.1"
        if name.rpartition(".")[2] == "localhost":
            return loopback
        if self._guard.allows(name):
            return None
        listed = [address for each, address in _hosts_file() if each == name]
        if listed:
            return listed[-1 if family == socket.AF_INET6 else 0]
        if name == socket.gethostname().lower():
            return loopback
        if name.rpartition(".")[2] == "invalid":  # RFC 6761 section 6.4
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        raise self._guard.block_lookup(name, self._claims.index.names)

    def _getaddrinfo_of_device(self, call: Call, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._device(host):
            return call(host, port, *args, **kwargs)
        found = self._getaddrinfo(_socket.getaddrinfo, host, port, *args, **kwargs)
        return [
            (socket.AddressFamily(family), socket.SocketKind(kind), *rest) for family, kind, *rest in found
        ]

    def _getaddrinfo(
        self, call: Call, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        name = text(host)
        if name is None or name == "localhost" or numeric(name) or flags & socket.AI_NUMERICHOST:
            return call(host, port, family, type, proto, flags)
        if address := self.resolve(name, port, family):
            return call(address, port, family, type, proto, flags & ~socket.AI_ADDRCONFIG)
        found = call(host, port, family, type, proto, flags)
        self._guard.learned.update(numeric(each[4][0]) or "" for each in found)
        return found

    def _gethostbyname(self, call: Call, host: Any) -> Any:
        name = text(host)
        if name is None or not _is_native(call):
            return call(self._device(host) or host)
        if address := self.resolve(name):
            return (name, [], [address]) if call.__name__.endswith("_ex") else address
        found = call(host)
        self._guard.learned.update([found] if isinstance(found, str) else found[2])
        return found

    def _reverse(self, address: str) -> str | None:
        """The name for an address, found without a name server. None means that one may be asked."""
        name = next((name for name, each in _hosts_file() if each == address), None)
        if name := name or self._claims.name_of(address):
            return name
        if is_loopback(address) or address in ("0.0.0.0", "::"):
            return "localhost"
        if self._guard.allows(address):
            return None
        raise self._guard.block_lookup(address)

    def _gethostbyaddr(self, call: Call, host: Any) -> Any:
        name = text(host)
        if not name or not _is_native(call) or not (address := self.resolve(name)):
            return call(host)
        found = self._reverse(address) if numeric(name) else name
        return (found, [], [address]) if found else call(host)

    def _getnameinfo(self, call: Call, address: Any, flags: int) -> Any:
        if flags & socket.NI_NUMERICHOST:
            return call(address, flags)
        host, service = call(address, flags & ~socket.NI_NAMEREQD | socket.NI_NUMERICHOST)
        name = self._reverse(numeric(host) or host)
        return (name, service) if name else call(address, flags)
