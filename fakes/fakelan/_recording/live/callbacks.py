"""Leads what a device sends to its client's own URLs through the proxy, which gives it an address instead."""

import re
import secrets
import socket
import ssl
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from ..._errors import UsageError
from ..._net.addresses import family, is_loopback, join
from ..._net.listener import Listener
from ..._net.sockets import bind
from ..._net.stream import Stream
from ..links import Link, Links
from ..recorder import Recorder
from .connection import ProxyConnection

if TYPE_CHECKING:
    from .proxy import Proxy

_MOST = 64  # callback addresses of one recording


def address_towards(host: str) -> str:
    """This machine's address as `host` can reach it. Nothing is sent."""
    with socket.socket(family(host), socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        return str(probe.getsockname()[0])


def other_loopback_address() -> str:
    """An address of the proxy's own for a device on this machine, where the client has 127.0.0.1."""
    return f"127.254.{secrets.randbelow(256)}.{1 + secrets.randbelow(254)}"


class CallbackConnection(ProxyConnection):
    """A connection that the device opened, and that goes on to the client's `callback`.

    For its tap, the device is the client. Nothing waits for the other end, which may be on a test's clock.
    """

    def destination(self, is_fake: bool) -> tuple[Sequence[str], int, ssl.SSLContext | None]:
        assert self.callback
        host, port = self.callback
        return ["127.0.0.1", "::1"] if host == "localhost" else [host], port, None

    def failure(self, error: OSError) -> str:
        return "the client does not listen at the URL that it gave"

    def open_callbacks(self, data: bytes) -> None:
        pass

    def wait_for_device(self, seconds: float) -> None:
        pass

    def has_fake_rules(self) -> bool:
        return False


class Callbacks:
    """The ports at which the proxy listens for the device, one for each address that the client has given."""

    def __init__(self, proxy: "Proxy") -> None:
        self._proxy, self._recording = proxy, proxy.recording
        self._listeners: dict[tuple[str, int], Listener | None] = {}
        known = self._recording.recorders.known.values()
        # A protocol that only sends to URLs names its plain scheme first.
        self._protocols = {next(iter(e.schemes)): e.name for e in known if e.schemes and not e.carrier}
        schemes = "|".join(self._protocols).encode()
        self._url = re.compile(
            rb"\b(%b):(?:\\?/){2}(\[[0-9a-f:]+\]|[\w.-]+):(\d{1,5})" % schemes, re.IGNORECASE
        )

    def open_for(self, data: bytes) -> None:
        for found in self._url.finditer(unquote_to_bytes(data)):
            callback = found[2].decode().strip("[]").lower(), int(found[3])
            if (
                callback not in self._listeners
                and len(self._listeners) < _MOST
                and self._is_clients(*callback)
            ):
                self._listeners[callback] = self._listen(self._protocols[found[1].decode().lower()], callback)

    def _is_clients(self, host: str, port: int) -> bool:
        target = self._recording.target
        is_devices = host in target.addresses and port in target.ports.values()
        if is_devices or port in self._proxy.ports.values() or not 0 < port < 65536:
            return False
        return is_loopback(host) or host == address_towards(target.addresses[0])

    def _listen(self, protocol: str, callback: tuple[str, int]) -> Listener | None:
        proxy, recording = self._proxy, self._recording
        try:
            sock = bind(address_towards(recording.target.addresses[0]), 0, socket.SOCK_STREAM)
        except (OSError, UsageError) as error:
            recording.frontend.problem(f"what the device sends to the client is not recorded: {error}")
            return None
        host, port = sock.getsockname()[:2]
        back = Link([host], port, False, callback[0], join(*callback))
        proxy.links_to_device.callbacks.append(
            Link([callback[0]], callback[1], False, host, join(host, port))
        )
        proxy.links_to_client.callbacks.append(back)
        links = Links(back)
        links.callbacks += filter(None, [proxy.links_to_client.device])

        def accepted(sock: socket.socket, peer: str, _: int) -> None:
            if peer in (host, *recording.target.addresses) or (is_loopback(peer) and is_loopback(host)):
                self._begin(
                    recording.recorders[protocol], Stream(proxy.aio, sock, listener.streams), callback, links
                )
            else:
                sock.close()
                recording.frontend.note(f"refused a callback from {peer}, which is not the device's address")

        listener = Listener(proxy.aio, sock, accepted, recording.frontend.problem)
        return listener

    def _begin(self, recorder: Recorder, stream: Stream, callback: tuple[str, int], links: Links) -> None:
        port = self._recording.target.port
        connection = CallbackConnection(self._proxy, recorder, port, stream, join(*callback))
        connection.callback, connection.links_to_device, connection.links_to_client = callback, links, Links()
        connection.tap.opened()

    def close(self) -> None:
        for listener in filter(None, self._listeners.values()):
            listener.close()
