"""What the devices of one LAN share: the loop, the clock, the mDNS responder and the certificate authority."""

import socket
from collections.abc import Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any

from .._clock.clock import Clock
from .._engine.journal import Entry
from .._engine.rule import Rule
from .._intercept.lan_map import LanMap
from .._net.loop import Loop
from .._net.mdns import Responder
from .._net.multicast import MDNS
from .._net.sockets import bind
from .mapping import responder_host

if TYPE_CHECKING:
    from .._net.certificates import Authority
    from .station import Station


class Network:
    """Used on the loop's thread only. The responder and the authority start when first needed."""

    def __init__(
        self,
        loop: Loop,
        clock: Clock,
        host: str,
        mdns_port: int,
        allow: Collection[str],
        seed: int,
        journal_limit: int,
    ) -> None:
        self.loop, self.clock, self.host = loop, clock, host
        self.allow = set(allow)
        self.seed = seed
        self.journal_limit = journal_limit
        self.stations: dict[str, Station] = {}
        self.map = LanMap(self.allow)
        self.map.on_demand[MDNS[1]] = lambda: self.responder or loop.call(self.mdns, settle=False)
        self.watchers: list[Callable[[Entry], None]] = []
        self.expected: list[Callable[[Entry], bool]] = []
        self.waits: dict[Coroutine[Any, Any, Any], str] = {}  # given to async code, with where
        self.unanswered: dict[Rule, None] = {}  # from `Device.on`, until they are given a reply
        self.responder: Responder | None = None
        self._mdns_port = mdns_port
        self._authority: Authority | None = None

    def mdns(self) -> Responder:
        if self.responder is None:
            sock = bind(self.host, self._mdns_port, socket.SOCK_DGRAM)
            self.responder = Responder(self.loop, sock, lambda: list(self.stations.values()))
            self.map.put(self.responder, responder_host(self.responder))
        return self.responder

    def authority(self) -> "Authority":
        if self._authority is None:
            from .._net.certificates import Authority

            self._authority = Authority()
        return self._authority

    def is_expected(self, entry: Entry) -> bool:
        return entry.unmatched and any(expects(entry) for expects in self.expected)

    def close(self) -> None:
        for station in self.stations.values():
            station.close()
        if self.responder:
            self.responder.port.close()
        if self._authority:
            self._authority.close()
