"""Makes default trust stores accept a device under its `hostnames`, without changing any of them."""

import ssl
from functools import lru_cache
from typing import Any

from .patches import Call, Patches
from .port_map import PortMap
from .router import plain_name

# A store with this many authorities is a bundle of public ones, such as certifi's, and not a client's own choice.
BUNDLE = 20


class Trust:
    """The patches on starting a TLS connection.

    The client's context sets the connection up, with its own checks and protocols. If the name is one of a device's
    `hostnames`, that connection alone then verifies against the device's authority.
    """

    def __init__(self, ports: PortMap) -> None:
        self._ports = ports

    def install(self, patches: Patches) -> None:
        # Every client ends up in these two, and they return before the handshake starts.
        for name in ("_wrap_socket", "_wrap_bio"):
            patches.wrap(ssl.SSLContext, name, self._wrap)

    def authority_for(self, name: str) -> str | None:
        """The certificate, as PEM, that default trust stores should accept for this name."""
        name = plain_name(name)
        return next((host.ca for host in self._ports.named(name) if name in host.hostnames), None)

    def _wrap(self, call: Call, context: ssl.SSLContext, *args: Any, **kwargs: Any) -> Any:
        connection = call(context, *args, **kwargs)
        name = connection.server_hostname
        if name and (authority := self.authority_for(name)) and _is_default(context):
            connection.context = _trusting(authority)
        return connection


@lru_cache(8)
def _trusting(authority: str) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authority)


def _is_default(context: ssl.SSLContext) -> bool:
    """Whether it trusts public authorities. One that trusts only its vendor's must still refuse the fake."""
    if context.cert_store_stats()["x509_ca"] >= BUNDLE:
        return True
    own, default_file = set(context.get_ca_certs(True)), ssl.get_default_verify_paths().cafile
    # Where the system has only a folder of certificates, they are read on demand, so a default store looks empty.
    return not own.isdisjoint(_system_authorities(default_file)) if own else default_file is None


@lru_cache(1)
def _system_authorities(file: str | None) -> set[bytes]:
    return set(ssl.create_default_context(cafile=file).get_ca_certs(True))
