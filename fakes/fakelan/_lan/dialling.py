"""The only way out of a device: from an address in a rule to the peer there. So the rule on hosts is here."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from .._engine.peer import Peer, Refused
from .._format.protocol import Datagram
from .._net.addresses import is_allowed, join

if TYPE_CHECKING:
    from .device_server import DeviceServer


def dial(device: "DeviceServer", address: str) -> Peer:
    """A protocol of datagrams is its own scheme. Others say which schemes they send to."""
    try:
        parts = urlsplit(address)
        host, port = parts.hostname or "", parts.port
    except ValueError as error:
        raise Refused(f"{address!r:.200} is not an address: {error}") from None
    schemes = {scheme: each for each in device.known.values() for scheme in each.schemes}
    schemes |= {
        each.name: each
        for each in device.known.values()
        if isinstance(each.carrier, Datagram) and each.takes_pushes
    }
    protocol = schemes.get(parts.scheme)
    if not (protocol and host and (port := port or protocol.schemes.get(parts.scheme))):
        forms = [f"{name}://host{'' if each.schemes else ':port'}" for name, each in schemes.items()]
        raise Refused(f"{address!r:.200} is none of {', '.join(forms)}")
    is_datagram, is_v6 = isinstance(protocol.carrier, Datagram), ":" in device.ports.host
    if not (device.lan.map.may_send_to(host) if is_datagram else is_allowed(host, device.lan.allow)):
        raise Refused(f"{host} is not on loopback; to let devices send there, allow it")
    if host == "localhost":
        host = "::1" if is_v6 and is_datagram else "127.0.0.1"
    if not is_datagram:
        # Rebuilt from what was checked, so that no other URL parser can read another host into it.
        user = parts.netloc.rpartition("@")[0]
        netloc = f"{user}@{join(host, port)}" if user and "\\" not in user else join(host, port)
        return device.agent(protocol).dial(host, parts._replace(netloc=netloc, fragment="").geturl())
    if (":" in host) != is_v6:
        raise Refused(
            f"a device on {device.ports.host} can't send a datagram to {host}, of the other IP version"
        )
    return device.datagram_peer(protocol.name, (host, port))
