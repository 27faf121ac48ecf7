"""Works out which ports a device has, from its protocols and its real device's ports. Opens no socket."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import UsageError
from .._format.fixture import Fixture
from .._format.protocol import Datagram, Protocol, Stream
from .._format.protocols import Protocols

RealPorts = Mapping[str, int | Sequence[int]]


class Slot(NamedTuple):
    """One port of a device. `real` is its number on the real device, if the device declares that."""

    protocol: Protocol
    real: int | None
    is_secure: bool = False

    @property
    def is_datagram(self) -> bool:
        return isinstance(self.protocol.carrier, Datagram)

    @property
    def usual(self) -> int | None:
        """The number at which clients expect its protocol, if there is one."""
        carrier = self.protocol.carrier
        assert isinstance(carrier, Stream | Datagram)
        return carrier.tls_port if self.is_secure and isinstance(carrier, Stream) else carrier.port

    @property
    def scheme(self) -> str:
        return self.protocol.port_names[-1] if self.is_secure and self.usual else self.protocol.name


def real_ports(fixture: Fixture, given: RealPorts | None) -> dict[str, list[int]]:
    """The fixture's `ports`, with those `given` in their place."""
    check_port_names("real_ports", {} if given is None else given, fixture.known.by_port_name)
    found = {}
    for name, value in {**fixture.spec.ports, **(given or {})}.items():
        numbers: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if not all(type(number) is int and 0 < number < 65536 for number in numbers):
            raise UsageError(f"a real port is a number from 1 to 65535, or a list of them, not {value!r:.80}")
        found[name] = list(dict.fromkeys(numbers))
    return found


def check_port_names(argument: str, ports: object, names: Collection[str]) -> None:
    if not isinstance(ports, Mapping):
        raise UsageError(
            f"{argument} maps protocols to numbers, as in {{{min(names)!r}: 8080}}, got {ports!r}"
        )
    if unknown := ports.keys() - set(names):
        raise UsageError(f"{argument} has the keys {', '.join(names)}, not {min(unknown)!r}")


def slots(
    known: Protocols,
    spoken: Collection[str],
    real: Mapping[str, Sequence[int]],
    secured: Collection[str],
    tls: bool | None,
) -> dict[str, Slot]:
    """A device's ports by name, the main one first. A protocol's further ports also have their number in it.

    `secured` are the protocols whose sections ask for TLS, and `tls` overrules those. If a protocol has a
    real port for TLS, that one is encrypted and its others are not.
    """
    found = {}
    for name, protocol in known.by_port_name.items():
        if protocol.name not in spoken:
            continue
        numbers: Sequence[int | None] = real.get(name, ())
        is_stream = isinstance(protocol.carrier, Stream)
        has_tls_port = is_stream and tls is not False and bool(real.get(protocol.port_names[-1]))
        if name != protocol.name:
            numbers, is_secure = numbers if has_tls_port else (), True
        elif has_tls_port:
            is_secure = False
        else:
            numbers = numbers or ([] if protocol.is_port_optional else [None])
            is_secure = is_stream and (name in secured if tls is None else tls)
        for position, number in enumerate(numbers):
            found[f"{name}_{number}" if position else name] = Slot(protocol, number, is_secure)
    return found
