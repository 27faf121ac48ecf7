"""Renders a device's mDNS services from its state, as the records that it answers with."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fakelan.protocol import FakelanError, FixtureError, UsageError, as_text

GROUP, PORT = "224.0.0.251", 5353
ENUMERATION = "_services._dns-sd._udp.local"


def full_name(kind: str) -> str:
    """A service type as records have it: with .local, and with no final dot."""
    kind = kind.removesuffix(".")
    return kind if kind.lower().endswith(".local") else f"{kind}.local"


def without_subtype(kind: str) -> str:
    return kind.rpartition("._sub.")[2]


class Record(NamedTuple):
    """One DNS record.

    `data` is a name for PTR, (host, port) for SRV, strings of bytes for TXT, and an address for A and AAAA.
    """

    name: str
    type: str
    data: Any


class ServiceTemplate(NamedTuple):
    """One service as a device file has it. `type` ends in .local, and `port` is a port's name or a number."""

    type: str
    name: Callable[[Mapping[str, Any]], str]
    txt: dict[str, Callable[[Mapping[str, Any]], Any]]
    port: str | int | None
    all_as_answers: bool
    place: object

    @property
    def base_type(self) -> str:
        return without_subtype(self.type)

    def records(self, scope: Mapping[str, Any]) -> list[Record]:
        """The limits are those of RFC 6763, sections 4.1.1 and 6.1."""
        device, base = scope["device"], self.base_type
        try:
            instance = self.name(scope)
            txt = tuple(_entry(key, render(scope)) for key, render in self.txt.items())
            if not 0 < len(instance.encode()) <= 63:
                raise UsageError(f"an instance name has 1 to 63 bytes, got {instance!r:.80}")
            if isinstance(self.port, str) and self.port not in device["ports"]:
                raise UsageError(f"this device has no {self.port} port")
        except FakelanError as error:
            raise FixtureError(f"{self.place}: mdns: {error}") from None
        port = device["ports"][self.port] if isinstance(self.port, str) else self.port or device["port"]
        name = f"{instance}.{base}"
        return [
            Record(ENUMERATION, "PTR", base),
            Record(base, "PTR", name),
            Record(self.type, "PTR", name),
            Record(name, "SRV", (device["hostname"], port)),
            Record(name, "TXT", txt),
        ]


def _entry(key: str, value: Any) -> bytes:
    entry = (key if value is None else f"{key}={as_text(value)}").encode()
    if len(entry) > 255:
        raise UsageError(f"a TXT entry has at most 255 bytes, got {entry!r:.40}...")
    return entry


def records(services: Sequence[ServiceTemplate], scope: Mapping[str, Any]) -> list[Record]:
    """All of a device's records, with its address last."""
    device = scope["device"]
    address = Record(device["hostname"], "AAAA" if ":" in device["host"] else "A", device["host"])
    return list(dict.fromkeys([*(record for each in services for record in each.records(scope)), address]))


def additional(answers: list[Record], records: list[Record]) -> list[Record]:
    """What a client would ask for next (RFC 6763 section 12)."""
    names = {record.data for record in answers if record.type == "PTR" and record.name != ENUMERATION}
    extras = [record for record in records if record.name in names]
    if any(record.type == "SRV" for record in answers + extras):
        extras.append(records[-1])
    return extras
