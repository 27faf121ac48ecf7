"""Finds protocols: in the table of built-in ones, by an entry point, or in a device's `device.py`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import Any, TypeVar

from .._engine.message import is_field
from .._errors import UsageError
from .._table import BUILT_IN, DEFAULT, ON_USE
from . import schema, sections
from .protocol import Datagram, Protocol
from .widening import Widener

T = TypeVar("T")
ENTRY_POINTS = "fakelan.protocols"


class Protocols(Mapping[str, Protocol]):
    """The protocols that a device file may use, by name, with the format that their keys make."""

    def __init__(self, kinds: tuple[type[Protocol], ...]) -> None:
        self._kinds = kinds
        self._by_name: dict[str, Protocol] = {}
        for kind in kinds:
            _check(protocol := kind())
            if self._by_name.setdefault(protocol.name, protocol) is not protocol:
                raise UsageError(f"there are two protocols named {protocol.name}")
        self.default = self[DEFAULT]
        self._widener = Widener(list(self.values()))

    def __getitem__(self, name: str) -> Protocol:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def keys(self) -> Any:
        return self._by_name.keys()

    def values(self) -> Any:
        return self._by_name.values()

    def schema(self, kind: type[T]) -> type[T]:
        """A part of the format, with the keys that these protocols add to it at any depth."""
        widened: type[T] = self._widener.widen(kind)
        return widened

    def named(self, name: str) -> Protocol:
        if name not in self:
            raise UsageError(f"unknown protocol {name!r:.80}; the protocols are {', '.join(self)}")
        return self[name]

    def including(self, names: Iterable[object] = (), kinds: Iterable[type[Protocol]] = ()) -> "Protocols":
        """These, with `kinds` and those of the `names` that are imported on use or that a package offers."""
        added = [kind for kind in dict.fromkeys(kinds) if kind not in self._kinds]
        for name in names:
            is_new = name not in self._by_name and all(kind.name != name for kind in added)
            if is_new and (name in ON_USE or name in _offers()):
                added.append(_offered(name))
        return _protocols((*self._kinds, *added)) if added else self

    def union(self, others: Iterable["Protocols"]) -> "Protocols":
        """These, with the first protocol of each further name."""
        kinds = {kind.name: kind for each in others if each is not self for kind in each._kinds}
        return self.including(kinds=[kind for name, kind in kinds.items() if name not in self])

    @cached_property
    def by_port_name(self) -> dict[str, Protocol]:
        """Each key of `ports`, in the order in which a device's main port is chosen."""
        ranked = sorted(
            self.values(), key=lambda each: (each.is_discovery, isinstance(each.carrier, Datagram))
        )
        return {name: protocol for protocol in ranked for name in reversed(protocol.port_names)}

    @cached_property
    def fault_options(self) -> set[str]:
        return {name for each in self.values() for kind in each.faults.values() for name in kind.options}


_protocols: Callable[[Any], Protocols] = lru_cache(maxsize=32)(Protocols)


@cache
def built_in() -> Protocols:
    """Their folders only declare them. A codec's libraries are imported when it is first made."""
    return _protocols(tuple(map(_bundled, BUILT_IN)))


@cache
def _bundled(name: str) -> type[Protocol]:
    kind: type[Protocol] = import_module(f"fakelan.protocols.{name}").PROTOCOL
    return kind


def installed() -> Protocols:
    """The built-in protocols, and all that installed packages offer."""
    return built_in().including([*ON_USE, *_offers()])


def for_document(data: Any, code: Mapping[str, Any], base: Protocols | None = None) -> Protocols:
    """The protocols of a device file: `base`, those in its device.py, and those that its sections name."""
    own = [
        value
        for value in code.values()
        if isinstance(value, type) and issubclass(value, Protocol) and value.name
    ]
    names = data.keys() - set(sections.Device.__struct_fields__) if isinstance(data, dict) else ()
    return (base or built_in()).including(sorted(names), own)


@cache
def _offers() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {each.name: each for each in entry_points(group=ENTRY_POINTS)}


def _offered(name: Any) -> type[Protocol]:
    if name in ON_USE:
        return _bundled(name)
    offer = _offers()[name]
    try:
        kind = offer.load()
    except Exception as error:
        raise UsageError(f"can't load the protocol {name} from {offer.value}: {error!r}") from error
    if not (isinstance(kind, type) and issubclass(kind, Protocol) and kind.name == name):
        raise UsageError(f"{offer.value} is not a subclass of Protocol with the name {name!r}")
    return kind


def _check(protocol: Protocol) -> None:
    name = protocol.name
    if not re.fullmatch(r"[a-z][a-z0-9]*", name) or name in (*sections.Device.__struct_fields__, "tls"):
        raise UsageError(f"a protocol's name is a lower-case word that a device file does not use: {name!r}")
    taken = {*schema.When.__struct_encode_fields__, *schema.Push.__struct_encode_fields__} - {"close"}
    for key in [*protocol.when_keys, *protocol.reply_keys]:
        is_usual = key in ("path", "query", "headers", "close")
        if not is_usual and (key in taken or not key.isidentifier() or not is_field(key)):
            raise UsageError(f"the protocol {name} can't have a field named {key!r}: that name is taken")
