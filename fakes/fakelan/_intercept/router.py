"""Decides where a name, or an address and port, leads. It opens no socket and patches nothing."""

import errno
import socket
from collections.abc import Iterable

from .._net.addresses import is_loopback, join
from .._net.loop_thread import on_lan_thread
from .guard import Policy
from .machine import hosts_file, name_servers
from .port_map import PortMap, is_alias
from .sockaddr import WILDCARDS, Target, numeric


def plain_name(name: str) -> str:
    return name.lower().removesuffix(".")


class Router:
    """The answers to a client's two questions: which address has this name, and where does this address lead?"""

    def __init__(self, ports: PortMap, policy: Policy) -> None:
        self.ports, self.policy = ports, policy
        self._proxies: set[Target] = set()

    def set_proxies(self, proxies: Iterable[tuple[str, int]]) -> None:
        """A proxy on loopback is a way out, so it counts as outside."""
        self._proxies = {
            (address, port)
            for host, port in proxies
            for family in (socket.AF_INET, socket.AF_INET6)
            if (address := numeric(host) or _on_this_machine(plain_name(host), family))
        }

    def device_address(self, name: str, port: object = None) -> str | None:
        """None if no device has the name."""
        name = plain_name(name)
        if not name.isascii():
            name = name.encode("idna").decode()
        hosts = self.ports.named(name)
        if len(hosts) > 1:
            sharers = ", ".join(host.name for host in hosts[:5])
            raise self.policy.fail(f"{name} is in the hostnames of {len(hosts)} devices ({sharers})")
        return self.ports.address_of(hosts[0], name, port) if hosts else None

    def resolve(self, host: str, port: object = None, family: int = 0) -> str | None:
        """The address for a host, found without a name server. None means that one may be asked."""
        if address := numeric(host) or self.device_address(host, port):
            return address
        name = plain_name(host)
        if name != "localhost" and self.policy.allows(name):
            return None
        if address := _on_this_machine(name, family):
            return address
        if name.rpartition(".")[2] == "invalid":  # RFC 6761 section 6.4
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        is_local = name.endswith(".local")
        raise self.policy.block_lookup(
            name, [n for n in self.ports.names() if n.endswith(".local") == is_local]
        )

    def reverse(self, address: str) -> str | None:
        """The name for an address, found without a name server. None means that one may be asked."""
        name = next((name for name, each in hosts_file() if each == address), None)
        if name := name or self.ports.name_of(address):
            return name
        if is_loopback(address) or address in WILDCARDS:
            return "localhost"
        if self.policy.allows(address):
            return None
        raise self.policy.block_lookup(address)

    def route(self, kind: int, target: Target) -> Target:
        """Where a connection or datagram really goes.

        Raises `Blocked` if it may not go there, and `ConnectionRefusedError` if it leads nowhere.
        """
        __tracebackhide__ = True
        place = self.locate(kind, target)
        if place is None:
            self.note_unanswered(kind, target)
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        if why := self.objection(kind, place):
            raise self.policy.block(f"a {_noun(kind)} to {join(*target)}", target[0], why)
        if kind == socket.SOCK_STREAM and self.ports.refuses(place):
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        return place

    def locate(self, kind: int, target: Target) -> Target | None:
        """Where a target really is, whether or not that is allowed. None for nowhere."""
        address, port = target
        if on_lan_thread() and not is_alias(address):  # a device or a recorder means what it says
            return target
        claims = self.ports.at(kind, target) or self.ports.services_at(kind, target)
        if len(claims) > 1:
            names = ", ".join(claim.host.local_name or claim.host.name for claim in claims[:5])
            raise self.policy.fail(
                f"{len(claims)} devices claim {join(*target)}. Use their names ({names}), "
                "which device.hostname gives, or add them with own_address=True."
            )
        if claims:
            return claims[0].place
        name = self.ports.name_of(address) if is_alias(address) else None
        if name is None:
            return target
        # A device is on this machine, beside the test's own servers. A host on the internet is not.
        place = self.ports.behind(address), port
        is_here = any(host.local_name == name for host in self.ports.named(name))
        return place if is_here or self.ports.is_local_port(kind, place) else None

    def objection(self, kind: int, place: Target) -> str | None:
        """Why nothing may go to a place, or None if it may."""
        if self.ports.is_local_port(kind, place):
            return None
        host = place[0]
        if not self.policy.allows(host) and not self.ports.has_address(host):
            return "is outside loopback"
        if place in name_servers() and not self.policy.is_listed(host):
            return "is this machine's name server"
        if place in self._proxies and kind == socket.SOCK_STREAM and not self.policy.is_listed(host):
            return "is the proxy that the environment names; a client that was made before the test still uses it"
        return None

    def note_unanswered(self, kind: int, target: Target) -> None:
        """Nothing listens at a target. If that is because no device claims its port, the report says so."""
        address, port = target
        is_ours = is_alias(address) or self.ports.has_address(address) or address == "127.0.0.1"
        place = self.ports.behind(address), port
        if not is_ours or self.ports.at(kind, target) or self.ports.is_local_port(kind, place):
            return
        name = self.ports.name_of(address) if is_alias(address) else None
        attempt = f"a {_noun(kind)} to {join(name or address, port)} found no device"
        if name and not self.ports.named(name):
            self.policy.note_attempt(f"{attempt}: none has that name now")
        else:
            self.policy.note_attempt(
                f"{attempt}: to claim port {port}, put it under `ports` in the device's file, "
                "or in lan.add(..., real_ports=)"
            )


def _noun(kind: int) -> str:
    return "connection" if kind == socket.SOCK_STREAM else "datagram"


def _on_this_machine(name: str, family: int) -> str | None:
    """The address of a name that this machine knows by itself."""
    loopback = "::1" if family == socket.AF_INET6 else "127.0.0.1"
    if name.rpartition(".")[2] == "localhost":
        return loopback
    if listed := [address for each, address in hosts_file() if each == name]:
        return listed[-1 if family == socket.AF_INET6 else 0]
    return loopback if name == socket.gethostname().lower() else None
