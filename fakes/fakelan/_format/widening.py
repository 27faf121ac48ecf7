"""Adds the protocols' keys to the types of the format, which then check a file and make its JSON Schema."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import UNSET, Struct, defstruct, field, structs

from . import schema, sections
from .protocol import Protocol

Field = tuple[str, Any, Any]  # its name, type and default


class Widener:
    """A maker of subclasses: for a part of the format, one that also has these protocols' keys at any depth."""

    def __init__(self, protocols: Sequence[Protocol]) -> None:
        self._protocols = protocols
        self._done: dict[type, type] = {}

    def widen(self, kind: Any) -> Any:
        if isinstance(kind, type) and issubclass(kind, Struct):
            if kind not in self._done:
                self._done[kind] = self._struct(kind)
            return self._done[kind]
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return Annotated[self.widen(parts[0]), *parts[1:]]
        if origin in (Union, UnionType):
            return reduce(or_, map(self.widen, parts))
        return origin[*map(self.widen, parts)] if origin in (list, dict) else kind

    def _struct(self, kind: type[Struct]) -> type:
        fields: list[Field] = [
            (each.name, wide, _default(each))
            for each in structs.fields(kind)
            if (wide := self.widen(each.type)) != each.type
        ]
        fields += [(name, self.widen(wide), default) for name, wide, default in self._added(kind)]
        if not fields:
            return kind
        return defstruct(kind.__name__, fields, bases=(kind,), namespace={"__doc__": kind.__doc__})

    def _added(self, kind: type[Struct]) -> list[Field]:
        protocols = self._protocols
        names: Any = Literal[*(each.name for each in protocols)]
        if kind is schema.When:
            keys = _merged([each.when_keys for each in protocols])
            fields = [
                (key, Any, UNSET) if _is_open(key, of) else (key, of | None, None) for key, of in keys.items()
            ]
            return [*fields, ("protocol", names | None, None)]
        if issubclass(kind, schema.Keyed):
            keys = _merged([each.reply_keys for each in protocols])
            return [(key, _as_written(key, of), None) for key, of in keys.items() if key != "close"]
        if kind is schema.Fault:
            options = {name for each in protocols for fault in each.faults.values() for name in fault.options}
            own = [(name, float | None, None) for name in sorted(options - set(kind.__struct_fields__))]
            return [*own, ("protocol", names | None, None)]
        if kind is sections.Device:
            ports: Any = Literal[*(name for each in protocols for name in each.port_names)]
            found = [(each.name, _section(each), None) for each in protocols if each.settings]
            return [*found, ("ports", dict[ports, schema.Port | list[schema.Port]], {})]
        return []


def _default(info: structs.FieldInfo) -> Any:
    return field(default=info.default, default_factory=info.default_factory, name=info.encode_name)  # type: ignore[call-overload]


def _merged(declared: list[Any]) -> dict[str, Any]:
    """Where two protocols give one key different types, each checks its own later."""
    keys: dict[str, Any] = {}
    for each in declared:
        for key, kind in each.items():
            keys[key] = kind if keys.get(key, kind) == kind else Any
    return keys


def _is_open(key: str, kind: Any) -> bool:
    """Whether the type must be opened, for a `when` to have an operator there.

    A request line, a switch and one of a few words take none, and an operator is a mapping already.
    """
    return not (key == "request" or kind is bool or get_origin(kind) in (Literal, dict))


def _as_written(key: str, kind: Any) -> Any:
    """A reply's field may be a template, unless it is a switch or one of a few words."""
    if key == "headers":
        return schema.Headers | None
    if kind is str:
        return schema.Text | None
    if kind is bool or get_origin(kind) is Literal:
        return kind | None
    is_number = (get_args(kind)[0] if get_origin(kind) is Annotated else kind) in (int, float)
    return kind | str | None if is_number else Any


def _section(protocol: Protocol) -> Any:
    """A bare list is short for a section with only rules."""
    settings: Any = protocol.settings
    if protocol.several:
        return settings | list[settings] | None
    return settings | list[schema.Rule] | None if issubclass(settings, sections.Section) else settings | None
