"""A table of points: which addresses exist, and how reading and writing them meets the state."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from struct import pack, unpack_from
from typing import Any

from msgspec import UNSET

from fakelan.protocol import FrozenDict, FrozenList, Loader, Reply, Scope, UsageError

from .encoding import Encoding, Number, Text
from .functions import ADDRESSES, BIT_TABLES, COILS, HOLDING_REGISTERS
from .settings import ModbusSection, PointSettings

_ABSENT = object()


class Point:
    """One value, or with `count` a list of them, at the addresses from `start` up to `end`."""

    def __init__(self, spec: PointSettings, start: int, table: str, loader: Loader, at: Any) -> None:
        self.name, self.start, self._at = spec.name or spec.state, start, at
        self._encoding = _encoding(spec, table, loader.settings)
        self._count = None if spec.type == "string" else spec.count
        self.end = start + self._encoding.size * (self._count or 1)
        if self.end > ADDRESSES:
            raise UsageError(f"it ends past the last address, {ADDRESSES - 1}")
        self._render: Callable[[Scope], Any] | None = None
        self._default = None if spec.optional else _ABSENT
        if spec.value is UNSET:
            self._source = spec.state or spec.name
            if not self._source:
                raise UsageError("a point needs a name in the state, a path as state, or a value")
            self._path = loader.state_path(self._source, at / ("state" if spec.state else "name"))
        elif spec.state:
            raise UsageError("give either state or value")
        else:
            self._render = loader.value(spec.value, has_request=False)
        self.is_template = "{" in str(spec.value)
        if self._render and not self.is_template:  # so that a mistake shows on loading
            self._encode(spec.value, 0, self._count or 1)
        self.is_writable = table in (COILS, HOLDING_REGISTERS) and not (spec.read_only or self._render)

    def __str__(self) -> str:
        addresses = f"{self.start} to {self.end - 1}" if self.end - self.start > 1 else str(self.start)
        return f"{self.name} at {addresses}" if self.name else addresses

    def _encode(self, value: Any, first: int, last: int) -> bytes:
        """Those items of a list. One value alone stands for all of them."""
        if self._count is None or type(value) is not list:
            return self._encoding.encode(value) * (last - first)
        if len(value) != self._count:
            raise UsageError(f"its count is {self._count}, but the list has {len(value)}")
        return self._encoding.encode_all(value[first:last])

    def _items(self, start: int, end: int) -> tuple[int, int]:
        """The range of its items that these addresses touch."""
        size = self._encoding.size
        return (max(start, self.start) - self.start) // size, -((self.start - min(end, self.end)) // size)

    def read(self, scope: Scope, start: int, end: int) -> tuple[Any, int, bytes]:
        """The whole values that these addresses touch, the address of the first, and their bytes."""
        value = self._render(scope) if self._render else scope.read(self._path, self._default)
        try:
            if value is _ABSENT:
                raise UsageError(f"the state has no {self._source}")
            if self._count is None:
                return value, self.start, self._encoding.encode(value)
            first, last = self._items(start, end)
            data = self._encode(value, first, last)
        except UsageError as error:
            raise UsageError(f"{self} ({self._at}): {error}") from None
        shown = FrozenList(value[first:last]) if type(value) is list else value
        return shown, self.start + first * self._encoding.size, data

    def written(self, scope: Scope, start: int, data: bytes) -> tuple[Any, Any]:
        """Its whole value after a write of `data` at `start`, and the part of that which was written."""
        end, width = start + len(data) // 2, 2 * self._encoding.size
        first, last = self._items(start, end)
        origin = self.start + first * self._encoding.size
        offset, size = 2 * (origin - start), (last - first) * width
        own = data[max(offset, 0) : offset + size]
        if len(own) < size:  # the other registers of a longer value stay as they are
            old, cut = self.read(scope, start, end)[2], max(-offset, 0)
            own = old[:cut] + own + old[cut + len(own) :]
        items = [self._encoding.decode(own[at : at + width]) for at in range(0, size, width)]
        if self._count is None:
            return items[0], items[0]
        before = scope.read(self._path)
        whole = before if type(before) is list else [before] * self._count
        return [*whole[:first], *items, *whole[last:]], items

    def store(self, scope: Scope, value: Any) -> None:
        scope.write(self._path, value)


def _encoding(spec: PointSettings, table: str, section: ModbusSection) -> Encoding:
    kind = spec.type or ("bool" if table in BIT_TABLES else "uint16")
    if table in BIT_TABLES and (kind != "bool" or not {*(spec.choices or {}).values()} <= {0, 1}):
        raise UsageError(f"{table} are single bits, so their type is bool")
    has_arithmetic = spec.scale != 1 or spec.offset or spec.min is not None or spec.max is not None
    if has_arithmetic and (spec.choices or kind in ("bool", "string")):
        raise UsageError("scale, offset, min and max are for a number, without choices")
    if not spec.scale:
        raise UsageError("scale can't be 0")
    byte_order = "big" if table in BIT_TABLES else spec.byte_order or section.byte_order
    if kind != "string":
        return Number(kind, spec, spec.word_order or section.word_order, byte_order)
    if not spec.count or spec.choices:
        raise UsageError("a string has a count, its size in registers of two bytes, and no choices")
    return Text(spec.count, byte_order)


@dataclass(slots=True)
class Span:
    """The addresses from `start` up to `end`, the points that they touch, and the first that has no point."""

    start: int
    end: int
    points: Sequence[Point]
    names: tuple[str, ...]
    gap: int | None
    last: tuple[object, Reply] | None = None  # the state that it was last read in, and the reply


class Table:
    """One of a unit's four tables."""

    def __init__(self, name: str, specs: list[PointSettings], loader: Loader) -> None:
        points: list[Point] = []
        for spec, at in (loader.at / name).each(specs):
            start = spec.address if spec.address is not None else points[-1].end if points else 0
            with at:
                points.append(Point(spec, start, name, loader, at))
        self.points = sorted(points, key=lambda point: point.start)
        for before, point in zip(self.points, self.points[1:], strict=False):
            if point.start < before.end:
                raise (loader.at / name).error(f"{point} overlaps {before}")
        self._starts, self._ends = [each.start for each in self.points], [each.end for each in self.points]
        self._reads_gaps = loader.settings.gaps == "zero"
        self.span = lru_cache(maxsize=256)(self._span)  # clients poll the same few again and again

    def _span(self, start: int, end: int) -> Span:
        points, gap = self.points[bisect_right(self._ends, start) : bisect_left(self._starts, end)], start
        for point in points:
            gap = point.end if point.start <= gap else gap
        names = tuple({point.name: None for point in points if point.name})
        return Span(start, end, tuple(points), names, gap if gap < end else None)

    def has(self, span: Span, is_write: bool) -> bool:
        """Whether all these addresses exist."""
        if span.gap is None:
            return True
        return (
            self._reads_gaps and not is_write and self._starts[0] <= span.start and span.end <= self._ends[-1]
        )

    def neighbours(self, address: int) -> list[Point]:
        """The points on either side of an address that has none."""
        after = bisect_left(self._starts, address)
        return self.points[max(after - 1, 0) : after + 1]


def read(span: Span, scope: Scope) -> Reply:
    """The reply with the raw `values`, and with those of the state as `named`. A gap reads as zeros.

    A state is never changed in place, so a poll that meets the same one gets the same reply.
    """
    if (last := span.last) and last[0] is scope["state"]:
        return last[1]
    start, end, points = span.start, span.end, span.points
    parts, named, reached, skipped = [], {}, start, 0
    for point in points:
        value, origin, data = point.read(scope, start, end)
        if point.name:
            named[point.name] = value
        if origin < start:
            skipped = start - origin
        elif origin > reached:
            parts.append(bytes(2 * (origin - reached)))
        parts.append(data)
        reached = point.end
    if reached < end:
        parts.append(bytes(2 * (end - reached)))
    values = FrozenList(unpack_from(f">{end - start}H", b"".join(parts), 2 * skipped))
    reply = Reply.of({"values": values, "named": FrozenDict(named)})
    if not any(point.is_template for point in points):  # which may also read the time
        span.last = scope["state"], reply
    return reply


def write(span: Span, scope: Scope, values: Sequence[int]) -> dict[str, Any]:
    """Write all or, raising `IllegalValue`, nothing. Gives the new values by name."""
    data = pack(f">{len(values)}H", *values)
    new = [(point, *point.written(scope, span.start, data)) for point in span.points]
    for point, whole, _ in new:
        point.store(scope, whole)
    return {str(point.name): part for point, _, part in new}
