"""The keys of a `modbus` section. The docstrings also go into the JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta

from fakelan.protocol import Section, Settings

Order = Literal["big", "little"]
UnitId = Annotated[int, Meta(ge=0, le=255)]
UnitIds = UnitId | Annotated[list[UnitId], Meta(min_length=1)]
Type = Literal[
    "bool", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64", "string"
]


class PointSettings(Settings):
    """One value in a table. `address` counts from 0, as on the wire; by default it follows the point before.

    Its value is in the state, at the path `state` or else at `name`, or is a `value` that clients can't write.
    That value is the raw number times `scale`, plus `offset`, or its key in `choices`. `count` is a string's
    size in registers; for another type it makes a list. A write outside `min` and `max` is refused. With
    `optional`, a path that the state lacks reads as null.
    """

    name: str | None = None
    address: Annotated[int, Meta(ge=0, le=0xFFFF)] | None = None
    type: Type | None = None
    count: Annotated[int, Meta(ge=1, le=0x10000)] | None = None
    state: str | None = None
    value: Any = UNSET
    scale: float = 1
    offset: float = 0
    choices: dict[str, int] | None = None
    min: float | None = None
    max: float | None = None
    word_order: Order | None = None
    byte_order: Order | None = None
    read_only: bool = False
    optional: bool = False


class UnitSettings(Settings):
    """The tables of the unit with this id, or of several that are alike."""

    unit: UnitIds
    coils: list[PointSettings] = []
    discrete_inputs: list[PointSettings] = []
    holding_registers: list[PointSettings] = []
    input_registers: list[PointSettings] = []


class ModbusSection(Section):
    """Modbus TCP. Its rules go first, then its tables, which are for `unit` or else for any not in `units`.

    `word_order` is that of the registers of a longer number, and `byte_order` that within a register. With
    `gaps: zero`, a read may span the addresses between two points.
    """

    unit: UnitIds | None = None
    word_order: Order = "big"
    byte_order: Order = "big"
    gaps: Literal["refuse", "zero"] = "refuse"
    coils: list[PointSettings] = []
    discrete_inputs: list[PointSettings] = []
    holding_registers: list[PointSettings] = []
    input_registers: list[PointSettings] = []
    units: list[UnitSettings] = []
    tls: bool = False
