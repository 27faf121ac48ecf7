"""IP addresses as text. Opens no socket, and looks up no name."""

import ipaddress
import re
import socket
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

from .._errors import UsageError

MADE_UP_ADDRESS = "In place of a made-up IP address, give the client device.host"
_HOST_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


@lru_cache(1024)
def _usual(address: str) -> str:
    return str(ipaddress.ip_address(address.strip("[]")))


def literal(host: str) -> str:
    """An IP address as it is usually written. Names are refused, since they may stand for several."""
    try:
        return _usual(str(host))
    except ValueError:
        raise UsageError(f"expected an IP address such as 127.0.0.1 or ::1, got {host!r:.80}") from None


def dialled(bound: str) -> str:
    """The address at which a client on this machine finds a socket that is bound to `bound`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)


@lru_cache(1024)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@lru_cache(1024)
def is_for_many(host: str) -> bool:
    """A multicast group or a broadcast address. A subnet's is known only by its last byte."""
    try:
        return ipaddress.ip_address(host).is_multicast or host.endswith(".255")
    except ValueError:
        return False


def host_names(names: Collection[str]) -> tuple[str, ...]:
    """DNS names as clients look them up: in lower case and ASCII, with no final dot."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        try:
            plain = name.encode("idna").decode().lower().removesuffix(".")
        except (UnicodeError, AttributeError):
            plain = ""
        if not _HOST_NAME.fullmatch(plain) or plain.rpartition(".")[2] == "localhost":
            raise UsageError(
                f"hostnames are names such as api.vendor.example, got {name!r:.80}{_instead(str(name))}"
            )
        found.append(plain)
    return tuple(dict.fromkeys(found))


def _instead(wrong: str) -> str:
    """What to do about an address or a port in the place of a host name."""
    host, port = wrong, ""
    if found := re.fullmatch(r"([^:/]+|\[.+\]):(\d+)", wrong):
        host, port = found[1], f'. For the port, pass real_ports={{"http": {found[2]}}}'
    try:
        literal(host)
    except UsageError:
        return port
    return f". {MADE_UP_ADDRESS}{port}"


def is_allowed(host: str, allowed: Collection[str]) -> bool:
    """Loopback, or one of the `allowed` names, addresses and networks."""
    if is_loopback(host) or host.lower() in map(str.lower, allowed):
        return True
    for each in allowed:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(each, strict=False):
                return True
    return False
