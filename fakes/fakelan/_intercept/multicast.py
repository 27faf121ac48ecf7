"""Decides who hears a datagram. It opens no socket and patches nothing.

No group is joined and no shared port is bound, so the real LAN and other test workers are neither heard nor
told. A datagram for many becomes one unicast copy for each device and client socket that would have heard it.
"""

import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakValueDictionary

from .._net.addresses import is_for_many, is_loopback, join
from .._net.loop_thread import on_lan_thread
from .guard import Policy
from .lan_map import hears
from .port_map import Claim, PortMap
from .sockaddr import EVERYONE, WILDCARDS, Target, loopback_like

# Each place that gets a copy, with the address that its replies seem to come from, if that is another.
Copies = dict[Target, Target | None]


@dataclass(eq=False)
class Endpoint:
    """A client's socket, as the client believes it to be.

    `bound` is what it asked to bind, and `places` where it really is, one for each IP version. `peer` is what it
    asked to connect to. `apparent_addresses` has, for where a sender really is, where it should seem to be.
    """

    is_open: Callable[[], bool]
    bound: Target | None = None
    places: list[Target] = field(default_factory=list)
    groups: set[str] = field(default_factory=set)
    peer: Target | None = None
    is_connected_to_self: bool = False
    apparent_addresses: dict[Target, Target] = field(default_factory=dict)

    @property
    def is_moved(self) -> bool:
        return bool(self.bound and self.places and self.bound[1] != self.places[0][1])

    def place_for(self, address: str) -> Target | None:
        """Where it gets a datagram that was sent to its port at this address, if it does."""
        assert self.bound
        own = self.bound[0]
        if self.is_moved and not is_loopback(own) and not is_for_many(own) and own not in WILDCARDS:
            own = loopback_like(
                own
            )  # it asked for an address of this machine, and its peers see it on loopback
        if not self.is_open() or own not in (address, *WILDCARDS):
            return None
        if is_for_many(address) and not hears(self.groups, address):
            return None
        return next((place for place in self.places if (":" in place[0]) == (":" in address)), None)


class MulticastEmulator:
    """Multicast, broadcast and shared ports, for this process alone. It forgets an endpoint that is dropped."""

    def __init__(self, ports: PortMap, policy: Policy) -> None:
        self._ports, self._policy = ports, policy
        self._by_port: dict[int, WeakKeyDictionary[Endpoint, None]] = {}
        self._by_place: WeakValueDictionary[Target, Endpoint] = WeakValueDictionary()
        self._lock = threading.Lock()

    def emulates(self, address: str) -> bool:
        """For a group or broadcast address. One that is allowed is the real network's."""
        return is_loopback(address) or not self._policy.allows(address)

    def must_move(self, target: Target, is_shared: bool) -> bool:
        """Whether a socket that asks for this address and port gets a private port in its stead.

        That is for discovery and pushes. A server that takes a port for itself stays there, for other processes.
        """
        address, port = target
        if is_for_many(address):
            return self.emulates(address)
        if is_loopback(address) and (not is_shared or self._ports.is_local_port(socket.SOCK_DGRAM, target)):
            return False
        self._ports.start_services(port)
        claims = self._ports.datagram_ports(port)
        if groups := {group for claim in claims for group in claim.binding.groups}:
            return all(map(self.emulates, groups))
        if self._ports.is_client_port(port):
            return not self._policy.allowed  # an allowed device would push to the real port
        if claims:
            return self.emulates(EVERYONE)
        return is_shared and not is_loopback(address) and not self._policy.allowed

    def add(self, endpoint: Endpoint) -> None:
        """For one that has been bound."""
        assert endpoint.bound
        with self._lock:
            self._by_port.setdefault(endpoint.bound[1], WeakKeyDictionary())[endpoint] = None
            self._by_place.update(dict.fromkeys(endpoint.places, endpoint))

    def tidy(self) -> None:
        """To be called when no device is left."""
        with self._lock:
            for endpoint in list(self._by_place.values()):
                endpoint.apparent_addresses.clear()
            self._by_port = {port: endpoints for port, endpoints in self._by_port.items() if endpoints}

    def _listeners(self, target: Target) -> dict[Target, Endpoint]:
        if target[1] not in self._by_port:
            return {}
        with self._lock:
            endpoints = list(self._by_port.get(target[1], ()))
        return {place: each for each in endpoints if (place := each.place_for(target[0]))}

    def has_listener(self, target: Target) -> bool:
        return bool(self._listeners(target))

    def apparent_address(self, place: Target) -> Target | None:
        """Where a client's socket that was moved to this place seems to be."""
        endpoint = self._by_place.get(place)
        if endpoint and endpoint.bound and endpoint.is_moved and endpoint.is_open():
            return place[0], endpoint.bound[1]
        return None

    def from_client_to_many(self, target: Target, loops_back: bool = True) -> Copies:
        """Without `loops_back`, the sender has asked that its own machine, where all clients are, does not hear."""
        address, port = target
        if not on_lan_thread():
            self._ports.start_services(port)
        claims = [claim for claim in self._ports.datagram_ports(port) if hears(claim.binding.groups, address)]
        if not claims:
            keys = "`ports`" if hears((), address) else f"`ports`, and {address} under `groups`,"
            self._policy.note_attempt(
                f"a datagram to {join(*target)} found no device: to hear it, put {port} under {keys} "
                "in the device's file"
            )
        copies: Copies = dict.fromkeys(self._listeners(target) if loops_back else ())
        for claim in claims:
            if (":" in claim.host.address) == (":" in address):
                copies[claim.place] = self._ports.address_of(claim.host), port
        return copies

    def from_client_to_one(self, target: Target) -> Copies:
        """Empty, unless the target is a port that clients have been moved from, or that they share with a service."""
        listeners = self._listeners(target)
        services = self._ports.services_at(socket.SOCK_DGRAM, target)
        if not services and not any(each.is_moved for each in listeners.values()):
            return {}
        if self._ports.at(socket.SOCK_DGRAM, target) or self._ports.is_local_port(socket.SOCK_DGRAM, target):
            return {}
        return {
            **dict.fromkeys(listeners, target),
            **dict.fromkeys((each.place for each in services), target),
        }

    def from_device(self, sender: Claim, target: Target) -> list[Target]:
        """The places that get what a device sends. Devices don't hear each other's datagrams for many."""
        if is_for_many(target[0]):
            if not self.emulates(target[0]):
                return [target]
            listeners = self._listeners(target)
        elif target[1] not in self._by_port:
            return [target]
        else:
            # Of several sockets on one port, the one that was bound last gets a unicast.
            listeners = dict(list(self._listeners(target).items())[-1:])
            if not any(each.is_moved for each in listeners.values()) or not is_loopback(target[0]):
                return [target]
        apparent = self._ports.address_of(sender.host), sender.binding.known_port
        for endpoint in listeners.values():
            endpoint.apparent_addresses.setdefault(sender.place, apparent)
        return list(listeners)
