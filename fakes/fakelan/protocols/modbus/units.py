"""The units of a device: each one's tables, and the rules through which they answer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fakelan.protocol import Check, Condition, Declined, Equal, Loader, Message, Reply, Scope, UsageError

from .encoding import IllegalValue
from .functions import DISCRETE_INPUTS, FUNCTIONS, HOLDING_REGISTERS, INPUT_REGISTERS, TABLES, Function
from .settings import ModbusSection, UnitSettings
from .tables import Span, Table, read, write

Tables = dict[str, Table]  # only those that have points
# What manuals add to an address: they count from 1, and may put the table's digit in front.
_MANUALS = {
    HOLDING_REGISTERS: (400001, 40001),
    INPUT_REGISTERS: (300001, 30001),
    DISCRETE_INPUTS: (100001, 10001),
}
_NO_POINTS = {"_if_unmatched": "illegal_address"}


class Units(dict[int | None, Tables]):
    """A device's tables by unit id. Those under None are for every id that has none of its own."""

    def notes(self, unit: int, function: Function | None, spans: Sequence[tuple[int, int]]) -> dict[str, Any]:
        """What the tables add to a request: the names of its points, and its exception if nothing answers."""
        tables = self.get(unit, self.get(None))
        if tables is None:
            return {"_if_unmatched": "gateway_no_response"}
        if not function or not (table := tables.get(function.table)):
            return _NO_POINTS if function and not tables else {}
        names = table.span(*spans[0]).names
        if len(spans) > 1:
            names = tuple(dict.fromkeys(names + table.span(*spans[1]).names))
        return {"_if_unmatched": "illegal_address", "points": names} if names else _NO_POINTS


def load(loader: Loader) -> Units:
    """Take in a section: its rules, and below them one for each function that a unit's tables serve."""
    section: ModbusSection = loader.settings
    loader.add_rules()
    units, parts = Units(), (loader.at / "units").each(section.units)
    if section.unit is not None or not parts or any(getattr(section, name) for name in TABLES):
        parts.append((section, loader.at))
    for settings, at in parts:
        _add_unit(settings, units, replace(loader, at=at))
    return units


def _add_unit(settings: UnitSettings | ModbusSection, units: Units, loader: Loader) -> None:
    tables = {name: Table(name, specs, loader) for name in TABLES if (specs := getattr(settings, name))}
    if loader.is_layer and tables:
        raise UsageError(f"{min(tables)} are settled when a device is added, and can't be laid over")
    ids: Sequence[int | None] = settings.unit if isinstance(settings.unit, list) else [settings.unit]
    for unit in ids:
        if units.setdefault(unit, tables) is not tables:
            raise loader.at.error(f"unit {unit} is given twice")
    is_for_unit: Condition
    if isinstance(settings.unit, int):
        is_for_unit = Equal(("unit",), settings.unit)
    elif settings.unit is None:
        is_for_unit = Check(("unit",), "one that is not among the units", lambda unit: unit not in units)
    else:
        is_for_unit = Check(("unit",), " or ".join(map(str, ids)), ids.__contains__)
    for name, function in FUNCTIONS.items():
        if function.table in tables:
            conditions = [*loader.conditions({"function": name}, loader.at), is_for_unit]
            loader.add_handler(conditions, partial(_answer, tables, function), is_default=True)


def _answer(tables: Tables, function: Function, scope: Scope) -> Sequence[Reply]:
    request = scope["request"]
    if function.reads:
        span = _span(tables, function.table, request.address, request.quantity, is_write=False)
    if function.writes:
        try:
            written = _write(tables, function.table, request, scope)
        except IllegalValue:
            return (Reply(exception="illegal_value"),)
        if not function.reads:
            return (Reply().replace(named=written),)
    return (read(span, scope),)


def _write(tables: Tables, name: str, request: Message, scope: Scope) -> dict[str, Any]:
    start, values = request.get("write_address", request.get("address")), request.get("values")
    span = _span(tables, name, start, len(values) if values else 1, is_write=True)
    for point in span.points:
        if not point.is_writable:
            raise Declined(f"{point} is read-only")
    if not values:
        [old] = read(span, scope).get("values")
        kept = request.get("and_mask")
        values = [(old & kept) | (request.get("or_mask") & ~kept)]
    return write(span, scope, values)


def _span(tables: Tables, name: str, start: int, count: int, is_write: bool) -> Span:
    """Declines addresses that don't exist, and says what the client may have meant."""
    table, end = tables[name], start + count
    if table.has(span := table.span(start, end), is_write):
        return span
    assert span.gap is not None
    lines = [
        f"{name} has nothing at {span.gap}; it has {', and '.join(map(str, table.neighbours(span.gap)))}"
    ]
    for other, each in tables.items():
        if each.has(each.span(start, end), is_write):
            lines.append(f"{other} has these addresses")
    for shift in (*_MANUALS.get(name, ()), 1):
        if table.has(table.span(start - shift, end - shift), is_write):
            lines.append(
                f"on the wire, addresses count from 0: a manual's {start} is address {start - shift}"
            )
    raise Declined("\n".join(lines))
