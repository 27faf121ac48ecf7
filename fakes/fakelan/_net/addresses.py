"""IP addresses as text. Opens no socket, and looks up no name."""

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress

from .._errors import UsageError


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def literal(host: str) -> str:
    """An IP address as it is usually written. Names are refused, since they may stand for several."""
    try:
        return str(ipaddress.ip_address(str(host).strip("[]")))
    except ValueError:
        raise UsageError(f"expected an IP address such as 127.0.0.1 or ::1, got {host!r:.80}") from None


def dialled(bound: str) -> str:
    """The address at which a client on this machine finds a socket that is bound to `bound`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_allowed(host: str, allowed: Collection[str]) -> bool:
    """Loopback, or one of the `allowed` names, addresses and networks."""
    if is_loopback(host) or host.lower() in map(str.lower, allowed):
        return True
    for each in allowed:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(each, strict=False):
                return True
    return False
