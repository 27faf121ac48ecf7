"""The units of a device: each section's tables, and the rules through which they answer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fakelan.protocol import Check, Declined, Loader, Message, Reply, Scope, UsageError

from .encoding import IllegalValue
from .functions import FUNCTIONS, HOLDING_REGISTERS, INPUT_REGISTERS, TABLES, Function
from .settings import ModbusSection
from .tables import Table

Tables = dict[str, Table]  # only those that have points
# What manuals add to an address: they count from 1, and may put the table's digit in front.
_MANUALS = {HOLDING_REGISTERS: (400001, 40001), INPUT_REGISTERS: (300001, 30001), "discrete_inputs": (10001,)}


class Units(dict[int | None, Tables]):
    """A device's tables by unit id. Those under None are for every id that has none of its own."""

    def notes(self, unit: int, function: Function | None, spans: Sequence[tuple[int, int]]) -> dict[str, Any]:
        """What the tables add to a request: the names of its points, and its exception if nothing answers."""
        tables = self.get(unit, self.get(None))
        if tables is None:
            return {"_if_unmatched": "gateway_no_response"}
        if not function or not (table := tables.get(function.table)):
            return {"_if_unmatched": "illegal_address"} if function and not tables else {}
        names = {point.name: None for span in spans for point in table.touched(*span) if point.name}
        return {"_if_unmatched": "illegal_address", **({"points": tuple(names)} if names else {})}


def _ids(section: ModbusSection) -> Sequence[int | None]:
    return section.unit if isinstance(section.unit, list) else [section.unit]


def load(loader: Loader) -> Units:
    """Take in one section. All of a file's sections give the same `Units`."""
    section: ModbusSection = loader.settings
    units: Units = loader.setups[0] if loader.setups else Units()
    tables = {name: Table(name, loader) for name in TABLES if getattr(section, name)}
    if loader.is_layer and tables:
        raise UsageError(f"{min(tables)} are settled when a device is added, and can't be laid over")
    for unit in _ids(section):
        if units.setdefault(unit, tables) is not tables:
            raise loader.at.error(
                f"another section is for {'every unit' if unit is None else f'unit {unit}'}"
            )
    loader.add_rules(conditions=_for_units(loader))
    return units


def _for_units(loader: Loader) -> list[Any]:
    ids, units = _ids(loader.settings), loader.setups
    if ids == [None]:
        return [Check(("unit",), "a unit with no section", lambda unit: unit not in units[0])]
    if len(ids) == 1:
        return loader.protocol.conditions("unit", ids[0])
    return [Check(("unit",), f"one of {', '.join(map(str, ids))}", ids.__contains__)]


def add_rules(loader: Loader) -> None:
    """A rule for each function that a section's tables serve."""
    tables: Tables = loader.setups[0][_ids(loader.settings)[0]]
    for name, function in FUNCTIONS.items():
        if function.table in tables:
            conditions = loader.conditions({"function": name}, loader.at) + _for_units(loader)
            loader.add_handler(conditions, partial(_answer, tables, function))


def _answer(tables: Tables, function: Function, scope: Scope) -> Sequence[Reply]:
    request, table = scope["request"], tables[function.table]
    if function.reads:
        start, end = request.address, request.address + request.count
        _require(tables, function.table, start, end)
    if function.writes:
        try:
            written = _write(tables, function.table, request, scope)
        except IllegalValue:
            return (Reply(exception="illegal_value"),)
        if not function.reads:
            return (Reply().replace(named=written),)
    values, named = table.read(scope, start, end)
    return (Reply().replace(values=values, named=named),)


def _write(tables: Tables, name: str, request: Message, scope: Scope) -> dict[str, Any]:
    table, values = tables[name], request.get("values")
    start = request.get("write_address", request.get("address"))
    end = start + (len(values) if values else 1)
    _require(tables, name, start, end, is_write=True)
    for point in table.touched(start, end):
        if not point.is_writable:
            raise Declined(f"{point} is read-only")
    if not values:
        [old], _ = table.read(scope, start, end)
        kept = request.get("and_mask")
        values = [(old & kept) | (request.get("or_mask") & ~kept)]
    return table.write(scope, start, values)


def _require(tables: Tables, name: str, start: int, end: int, is_write: bool = False) -> None:
    """Decline addresses that don't exist, and say what the client may have meant."""
    table = tables[name]
    if (missing := table.first_missing(start, end, is_write)) is None:
        return
    lines = [f"{name} has nothing at {missing}; it has {', and '.join(map(str, table.neighbours(missing)))}"]
    for other, each in tables.items():
        if each.first_missing(start, end, is_write) is None:
            lines.append(f"{other} has these addresses")
    for shift in (*_MANUALS.get(name, ()), 1):
        if table.first_missing(start - shift, end - shift, is_write) is None:
            lines.append(
                f"on the wire, addresses count from 0: a manual's {start} is address {start - shift}"
            )
    raise Declined("\n".join(lines))
