"""The table of built-in protocols: the one place outside `protocols/` that names them.

Each is the class of that name's folder in `protocols/`. The types here let editors and type checkers know
their keys; at run time, each protocol checks its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar, cast

Broker = TypeVar("Broker")  # the type of a broker, which lies above this module

# A device's main port is that of the first of these that it speaks.
BUILT_IN = ("http", "websocket", "sse", "tcp", "udp", "mdns", "ssdp", "webhook")
# These are imported only when a device file or a test names them.
ON_USE = ("modbus", "mqtt")
# What a request line is for, and what a device speaks if it has no port of another kind.
DEFAULT = "http"
# The schemes that a real device's URL may have beside its protocol's name, and those of links to its main port.
SCHEME_ALIASES = {"ws": "http", "wss": "https"}
LINK_SCHEMES = ("http", "ws")

FaultName = Literal[
    "delay", "hold", "hang", "refuse", "reset", "empty", "truncate", "drip", "garbage", "drop", "duplicate", "reorder",
    "expired_certificate", "wrong_name", "no_pong", "abort", "exception", "wrong_transaction",
]  # fmt: skip


class FaultKeys(TypedDict, total=False):
    """The options that the built-in protocols' own faults add."""

    code: int


class WhenKeys(TypedDict, total=False):
    """The keys that the built-in protocols add to a `when`."""

    topic: Any
    qos: int
    retain: bool
    properties: Mapping[str, Any]
    packet: Literal["connect", "subscribe", "unsubscribe", "publish", "disconnect"]
    client_id: Any
    username: Any
    filters: Any
    method: Any
    path: Any
    query: Mapping[str, Any]
    headers: Mapping[str, Any]
    unit: Any
    function: Any
    point: str
    address: Any
    quantity: Any
    values: Any
    write_address: Any
    and_mask: Any
    or_mask: Any


class ReplyKeys(TypedDict, total=False):
    """The keys that the built-in protocols add to a reply."""

    status: int
    reason: str | None
    framing: Literal["length", "chunks", "close"] | None
    etag: bool
    values: list[int]
    exception: int | str
    event: str | None
    id: str | int | None
    method: str | None
    topic: str
    qos: int
    retain: bool
    properties: Mapping[str, Any]


class ServicePorts(TypedDict, total=False):
    """Fixed ports for the services that a LAN's devices share. By default each takes a free one."""

    mdns_port: int
    mqtt_port: int


@dataclass(frozen=True, kw_only=True)
class RecordShorthands:
    """The options of a recording that are short for an entry of its `also`."""

    udp: int | None = None
    mdns: bool = False
    mdns_port: int = 5353

    def shorthand_ports(self) -> dict[str, int | None]:
        return {**({"udp": self.udp} if self.udp else {}), **({"mdns": self.mdns_port} if self.mdns else {})}


# The same on the command line: a flag, whether it takes a port, its default and its help. `diff` has the first.
SHORTHAND_OPTIONS = (
    ("--udp", True, None, "Short for --also udp=PORT."),
    ("--mdns", False, False, "Also ask the device for its mDNS services."),
    ("--mdns-port", True, 5353, "Where to ask for them (5353)."),
)


class Services(Generic[Broker]):
    """The addresses of the services that a LAN's devices share. Each starts when it is first needed."""

    def service(self, protocol: str) -> tuple[str, int]:
        raise NotImplementedError

    @property
    def mdns(self) -> tuple[str, int]:
        """The address and port of the mDNS responder."""
        return self.service("mdns")

    def shared(self, protocol: str) -> object:
        raise NotImplementedError

    @property
    def mqtt(self) -> Broker:
        """The MQTT broker, which is a device: `host, port = lan.mqtt`, or `lan.mqtt.offline()`."""
        return cast(Broker, self.shared("mqtt"))
