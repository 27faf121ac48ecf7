"""Addresses in the forms that sockets take."""

import socket
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

INTERNET = (socket.AF_INET, socket.AF_INET6)
WILDCARDS = ("0.0.0.0", "::")
EVERYONE = "255.255.255.255"

Target = tuple[str, int]


@lru_cache(1024)
def numeric(host: str) -> str | None:
    """The usual form of an address in any form that the C library takes, or None for a name."""
    with suppress(ValueError):
        address = ip_address(host.partition("%")[0])
        return str(getattr(address, "ipv4_mapped", None) or address)
    with suppress(OSError, ValueError):
        if host.replace(".", "").isalnum():  # inet_aton alone ignores all after a space
            return socket.inet_ntoa(socket.inet_aton(host))
    return {"": "0.0.0.0", "<broadcast>": EVERYONE}.get(host)


@lru_cache(1024)
def is_group(address: str) -> bool:
    return ip_address(address).is_multicast


def text(host: object) -> str | None:
    if isinstance(host, bytes | bytearray):
        return host.decode("latin-1")
    return host if isinstance(host, str) else None


def as_target(sockaddr: Any) -> Target:
    """For an address that the system gave."""
    return numeric(sockaddr[0]) or sockaddr[0], sockaddr[1]


def as_sockaddr(sock: socket.socket, target: Target, given: Any = None) -> Any:
    """A target in the form of the socket's family, and never a name, which C would look up.

    If the caller's own address, `given`, is that target, it is kept, since it may have a scope.
    """
    if given and (numeric(text(given[0]) or ""), given[1]) == target:
        return given
    if sock.family == socket.AF_INET:
        return target
    return target[0] if ":" in target[0] else f"::ffff:{target[0]}", target[1], 0, 0


def loopback_like(address: str) -> str:
    """The loopback address of the same IP version."""
    return "::1" if ":" in address else "127.0.0.1"
