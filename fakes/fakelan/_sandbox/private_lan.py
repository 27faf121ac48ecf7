"""A LAN in a private network: each device has an address of its own and its real ports, and hears the groups."""

import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._errors import UsageError
from .._format.fixture import Fixture
from .._format.protocol import Datagram
from .._intercept.lan_map import Host
from .._intercept.proxies import bypassing
from .._intercept.sockaddr import EVERYONE
from .._lan import slots
from .._lan.device import Device
from .._lan.lan import Lan
from .groups import Relays, join_group
from .namespace import DEVICE_ADDRESSES, GATEWAY, SUBNET, Namespace

# Where OpenSSL, requests, curl and Node look for authorities to trust.
_TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class PrivateLan(Lan):
    """A LAN whose thread, and so every socket of its devices, is at the far end of `namespace`."""

    def __init__(self, namespace: Namespace, **options: Any) -> None:
        options.update(host=GATEWAY, allow=[str(SUBNET), "224.0.0.0/4", EVERYONE])
        super().__init__(**options)
        self._namespace, self._server.needs_its_thread = namespace, True
        self._bundles = tempfile.TemporaryDirectory(prefix="fakelan-")
        self._relays = Relays(self._loop, self._server.map)
        self._server.map.watchers.append(self._name_hosts)
        self._loop.call(self._listen)

    def _listen(self) -> None:
        self._namespace.enter_far_end()
        self._server.has_real_groups = True
        for protocol in self._server.protocols.values():
            if protocol.service and isinstance(carrier := protocol.carrier, Datagram) and carrier.port:
                for group in carrier.groups:
                    self._server.service(protocol, join_group((group, carrier.port), "0.0.0.0"))

    def _start(
        self,
        fixture: Fixture,
        name: str | None = None,
        state: Mapping[str, Any] | None = None,
        host: str | None = None,
        ports: Mapping[str, int] | None = None,
        tls: bool | None = None,
        hostnames: Collection[str] = (),
        real_ports: slots.RealPorts | None = None,
        device: Device | None = None,
    ) -> Device:
        planned = slots.slots(
            fixture.known, fixture.known, slots.real_ports(fixture, real_ports), fixture.tls, tls
        )
        real = {name: slot.real or slot.usual or 0 for name, slot in planned.items()} | dict(ports or {})
        if device:  # the LAN's shared devices are at its own address, as its services are
            return super()._start(fixture, ports=real, device=device)

        def start() -> Device:
            address = self._free_address()
            self._namespace.add_address(address)
            return super(PrivateLan, self)._start(
                fixture, name, state, address, real, tls, hostnames, real_ports
            )

        return self._loop.call(start, settle=False)

    def _free_address(self) -> str:
        taken = {device.host for device in self._devices.values()}
        if address := next((each for each in DEVICE_ADDRESSES if each not in taken), None):
            return address
        raise UsageError(f"a private network has addresses for {len(DEVICE_ADDRESSES)} devices")

    def _name_hosts(self, old: Host | None, new: Host | None) -> None:
        hosts = self._server.map.hosts.values()
        shared = {
            name for host in hosts if new and host is not new for name in host.names if name in new.names
        }
        if shared:
            raise UsageError(f"two devices have the name {min(shared)}, which can lead to only one")
        self._namespace.name_hosts((host.address, name) for host in hosts for name in host.names)

    def variables(self) -> dict[str, str]:
        """What lets the command reach the devices' `hostnames`: no proxy, and trust beside what it had."""
        found = bypassing(os.environ, ["*"])
        hosts = self._loop.call(lambda: list(self._server.map.hosts.values()), settle=False)
        if authority := next((host.ca for host in hosts if host.ca and host.hostnames), None):
            for name in _TRUST_VARIABLES:
                bundle, own = Path(self._bundles.name, f"{name}.pem"), b""
                with suppress(KeyError, OSError):
                    own = Path(os.environ[name]).read_bytes()
                bundle.write_bytes(authority.encode() + own)
                found[name] = str(bundle)
        return found

    def close(self) -> None:
        self._bundles.cleanup()
        self._loop.call(self._relays.close)
        super().close()
