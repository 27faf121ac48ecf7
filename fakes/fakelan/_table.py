"""The table of built-in protocols: the one place outside `protocols/` that names them.

Each is the class of that name's folder in `protocols/`. The types here let editors and type checkers know
their keys; at run time, each protocol checks its own.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

# A device's main port is that of the first of these that it speaks.
BUILT_IN = ("http", "websocket", "sse", "tcp", "udp", "mdns", "ssdp", "webhook")
# What a request line is for, and what a device speaks if it has no port of another kind.
DEFAULT = "http"

FaultName = Literal[
    "delay", "hold", "hang", "refuse", "reset", "empty", "truncate", "drip", "garbage", "drop", "duplicate", "reorder",
    "expired_certificate", "wrong_name", "no_pong", "abort",
]  # fmt: skip


class FaultKeys(TypedDict, total=False):
    """The options that the built-in protocols' own faults add."""


class WhenKeys(TypedDict, total=False):
    """The keys that the built-in protocols add to a `when`."""

    method: Any
    path: Any
    query: Mapping[str, Any]
    headers: Mapping[str, Any]


class ReplyKeys(TypedDict, total=False):
    """The keys that the built-in protocols add to a reply."""

    status: int
    reason: str | None
    framing: Literal["length", "chunks", "close"] | None
    etag: bool
    event: str | None
    id: str | int | None
    method: str | None


class ServicePorts(TypedDict, total=False):
    """Fixed ports for the services that a LAN's devices share. By default each takes a free one."""

    mdns_port: int


class Services:
    """The addresses of the services that a LAN's devices share. Each starts when it is first needed."""

    def service(self, protocol: str) -> tuple[str, int]:
        raise NotImplementedError

    @property
    def mdns(self) -> tuple[str, int]:
        """The address and port of the mDNS responder."""
        return self.service("mdns")
