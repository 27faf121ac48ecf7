"""Renders a fixture's mDNS services from a device's state."""

from collections.abc import Mapping
from typing import Any

from .._engine.data import as_text
from .._errors import FakelanError, FixtureError, UsageError
from .._format.fixture import Service
from .._net.mdns import Advert


def advert(service: Service, scope: Mapping[str, Any]) -> Advert:
    """The limits are those of RFC 6763, sections 4.1.1 and 6.1."""
    try:
        name = service.name(scope)
        txt = tuple(_entry(key, render(scope)) for key, render in service.txt.items())
        if not 0 < len(name.encode()) <= 63:
            raise UsageError(f"an instance name has 1 to 63 bytes, got {name!r:.80}")
    except FakelanError as error:
        raise FixtureError(f"{service.place}: mdns: {error}") from None
    device = scope["device"]
    port = device["ports"][service.port] if isinstance(service.port, str) else service.port
    return Advert(service.type, name, port or device["port"], txt)


def _entry(key: str, value: Any) -> bytes:
    entry = (key if value is None else f"{key}={as_text(value)}").encode()
    if len(entry) > 255:
        raise UsageError(f"a TXT entry has at most 255 bytes, got {entry!r:.40}...")
    return entry
