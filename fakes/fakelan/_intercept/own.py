"""A loopback address for one device, at which other processes too find its real ports."""

import errno
import secrets
import socket
from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Any

from .._errors import UsageError


def own_address() -> str:
    """One of 16 million, so that parallel workers need not agree. Never 127.0.x.y, or an alias."""
    network = IPv4Address("127.1.0.0") + 256 * secrets.randbelow(253 * 256)
    return str(network + 1 + secrets.randbelow(254))


def ports_to_bind(host: str, real: Mapping[Any, int], can_redirect: bool) -> dict[str, int]:
    """The real ports, less those that need root. Reach leads this process's clients to those."""
    ports = {}
    for protocol, port in real.items():
        with socket.socket() as probe:
            try:
                probe.bind((host, port if port < 1024 else 0))
            except PermissionError:
                if can_redirect:
                    continue
                raise UsageError(
                    f"port {port} needs root. With reach on, clients in this process get there without"
                ) from None
            except OSError as error:
                if error.errno == errno.EADDRNOTAVAIL:
                    raise UsageError(
                        "own_address needs all of 127.0.0.0/8 on loopback, as on Linux and Windows. Use device.hostname"
                    ) from None
        ports[protocol] = port
    return ports
