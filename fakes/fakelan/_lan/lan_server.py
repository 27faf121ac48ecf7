"""What the devices of one LAN share: the loop, the clock, the protocols' services and the certificate authority."""

import os
import socket
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from .._clock.clock import Clock
from .._engine.faults import TroubleSource
from .._engine.journal import Entry
from .._engine.rule import Rule
from .._format.protocol import Datagram, Protocol, Stream
from .._format.protocols import built_in
from .._intercept.lan_map import Host, LanMap, PortBinding
from .._net.addresses import dialled
from .._net.loop import Loop
from .._net.sockets import bind
from .extensions import Service

if TYPE_CHECKING:
    from .._net.certificates import Authority
    from .device_server import DeviceServer

T = TypeVar("T")


class LanServer:
    """The running side of a `Lan`. It is used on the loop's thread only.

    `devices` are by their .local names. `services` are by protocol; they and the authority start when first
    needed, on the ports in `wanted` or on free ones.
    """

    shared: "Callable[[str], DeviceServer]"  # gives a protocol's shared device, which starts if need be
    folders: Sequence[str | os.PathLike[str]]  # the fixture folders

    def __init__(
        self,
        loop: Loop,
        clock: Clock,
        host: str,
        wanted: Mapping[str, int],
        allow: Collection[str],
        seed: int,
        journal_limit: int,
    ) -> None:
        self.loop, self.clock, self.host = loop, clock, host
        self.allow = set(allow)
        self.seed = seed
        self.journal_limit = journal_limit
        self.devices: dict[str, DeviceServer] = {}
        self.protocols = built_in()
        self.has_real_groups = False  # whether its services' sockets have joined their multicast groups
        self.needs_its_thread = False  # for a network namespace, or for user code that runs outside rules
        self.services: dict[str, Service] = {}
        self.map = LanMap(self.allow)
        self.watchers: list[Callable[[Entry], None]] = []
        self.expected: list[Callable[[Entry], bool]] = []
        self.waits: dict[Coroutine[Any, Any, Any], str] = {}  # given to async code, with where
        self.unanswered: dict[Rule, None] = {}  # begun by `on`, and still without a reply
        self.trouble_source: Callable[[DeviceServer], TroubleSource] | None = None  # for each new device
        self.troubles_due: dict[object, str] = {}  # asked for by `Device.trouble`, and not yet met
        self._wanted = wanted
        self._authority: Authority | None = None
        for protocol in self.protocols.values():
            if protocol.service and (port := getattr(protocol.carrier, "port", None)):
                self.map.on_demand[port] = partial(self.service_from_any_thread, protocol)

    def call_here(self, function: Callable[[], T], settle: bool = True) -> T:
        """From any thread, like the loop's `call`, for work that sets off no rule. It is quicker."""
        return self.loop.call(function, settle, anywhere=not (self.watchers or self.needs_its_thread))

    def service(self, protocol: Protocol, sock: socket.socket | None = None) -> Service:
        """The protocol's service. If it has not started, it does now: on `sock`, or on a port of its own."""
        carrier = protocol.carrier
        if protocol.name not in self.services:
            assert protocol.service
            assert isinstance(carrier, Stream | Datagram)
            kind = socket.SOCK_DGRAM if isinstance(carrier, Datagram) else socket.SOCK_STREAM
            sock = sock or bind(self.host, self._wanted.get(protocol.name, 0), kind)
            service = self.services[protocol.name] = protocol.service(self, sock)
            groups = frozenset(getattr(carrier, "groups", ()))
            binding = PortBinding(kind, service.number, carrier.port, groups, sock=sock)
            self.map.put(service, Host(f"the LAN's {protocol.name}", dialled(self.host), None, (binding,)))
        return self.services[protocol.name]

    def service_from_any_thread(self, protocol: Protocol) -> Service:
        started = self.services.get(protocol.name)
        return started or self.loop.call(partial(self.service, protocol), settle=False)

    def authority(self) -> "Authority":
        if self._authority is None:
            from .._net.certificates import Authority

            self._authority = Authority()
        return self._authority

    def is_expected(self, entry: Entry) -> bool:
        return entry.unmatched and any(expects(entry) for expects in self.expected)

    def close(self) -> None:
        for device in self.devices.values():
            device.close()
        for service in self.services.values():
            service.close()
        if self._authority:
            self._authority.close()
