"""How one value of the state lies in registers. A coil or a discrete input is taken for a register of 0 or 1."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from struct import Struct, pack
from struct import error as StructError
from typing import Any

from fakelan.protocol import UsageError, as_text

from .settings import Order, PointSettings

# Each type's format, and the number that stands for null: "not implemented", in SunSpec's words.
_NUMBERS: dict[str, tuple[str, float]] = {
    "bool": ("H", 0),
    "uint16": ("H", 2**16 - 1),
    "int16": ("h", -(2**15)),
    "uint32": ("I", 2**32 - 1),
    "int32": ("i", -(2**31)),
    "uint64": ("Q", 2**64 - 1),
    "int64": ("q", -(2**63)),
    "float32": ("f", math.nan),
    "float64": ("d", math.nan),
}
_SWITCH: Mapping[Any, int] = {False: 0, True: 1}


class IllegalValue(Exception):
    """A client wrote something that the point does not take."""


class Encoding:
    """One value as the bytes of `size` registers, in wire order."""

    size: int

    def encode(self, value: Any) -> bytes:
        """Raises `UsageError` for a value that does not fit."""
        raise NotImplementedError

    def encode_all(self, values: list[Any]) -> bytes:
        return b"".join(map(self.encode, values))

    def decode(self, data: bytes) -> Any:
        """Raises `IllegalValue` for one that a client may not write."""
        raise NotImplementedError


def _swap_bytes(data: bytes) -> bytes:
    swapped = bytearray(data)
    swapped[::2], swapped[1::2] = data[1::2], data[::2]
    return bytes(swapped)


class Text(Encoding):
    """UTF-8, padded with NUL."""

    def __init__(self, size: int, byte_order: Order) -> None:
        self.size, self._swaps = size, byte_order == "little"

    def encode(self, value: Any) -> bytes:
        data = b"" if value is None else as_text(value).encode()
        if len(data) > 2 * self.size:
            raise UsageError(f"{as_text([value])[1:-1]:.80} is longer than its {2 * self.size} bytes")
        data = data.ljust(2 * self.size, b"\0")
        return _swap_bytes(data) if self._swaps else data

    def decode(self, data: bytes) -> str:
        try:
            return (_swap_bytes(data) if self._swaps else data).rstrip(b"\0").decode()
        except UnicodeDecodeError:
            raise IllegalValue from None


class Number(Encoding):
    """A scaled number, a switch or one of some choices."""

    def __init__(self, kind: str, point: PointSettings, word_order: Order, byte_order: Order) -> None:
        code, self._null = _NUMBERS[kind]
        # Little-endian reverses the words and their bytes, so a swap of bytes gives the two mixed orders.
        self._struct = Struct(("<" if word_order == "little" else ">") + code)
        self._swaps = word_order != byte_order
        self.size, self._kind, self._point = self._struct.size // 2, kind, point
        self._choices: Mapping[Any, int] = point.choices or (_SWITCH if kind == "bool" else {})
        self._is_float = code in "fd"
        self._is_scaled = point.scale != 1 or point.offset != 0

    def encode(self, value: Any) -> bytes:
        point = self._point
        try:
            if value is None:
                raw = self._null
            elif self._choices:
                raw = self._choices[value]
            else:
                raw = (value - point.offset) / point.scale if self._is_scaled else value
                raw = raw if self._is_float else round(raw)
            data = self._struct.pack(raw)
        except (LookupError, TypeError, ValueError, OverflowError, StructError):
            scale = f" at a scale of {point.scale:g}" if self._is_scaled else ""
            room = (
                f"is not one of {', '.join(point.choices)}" if point.choices else f"does not fit {self._kind}"
            )
            raise UsageError(f"{as_text([value])[1:-1]:.80} {room}{scale}") from None
        return _swap_bytes(data) if self._swaps else data

    def encode_all(self, values: list[Any]) -> bytes:
        if not (self._is_scaled or self._swaps or self._choices):
            order, code = self._struct.format[0], self._struct.format[1]
            with suppress(StructError, OverflowError):  # one must be rounded, is null or does not fit
                return pack(f"{order}{len(values)}{code}", *values)
        return super().encode_all(values)

    def decode(self, data: bytes) -> Any:
        point = self._point
        [value] = self._struct.unpack(_swap_bytes(data) if self._swaps else data)
        if self._choices:
            for choice, raw in self._choices.items():
                if raw == value:
                    return choice
            raise IllegalValue
        if math.isnan(value) and point.min is None and point.max is None:
            return None
        if self._kind == "float32" and math.isfinite(value):
            value = _shortest(value)
        if self._is_scaled:  # in decimal, since 3 * 0.1 is not 0.3 in binary
            exact = Decimal(str(value)) * Decimal(str(point.scale)) + Decimal(str(point.offset))
            is_whole = not (self._is_float or point.scale % 1 or point.offset % 1)
            value = int(exact) if is_whole else float(exact)
        is_low, is_high = (
            point.min is not None and value < point.min,
            point.max is not None and value > point.max,
        )
        if is_low or is_high or not math.isfinite(value):
            raise IllegalValue
        return value


_FLOAT32 = Struct(">f")


def _shortest(value: float) -> float:
    """The number with the fewest digits that is this float32: 21.3, not 21.299999237060547."""
    for digits in range(1, 9):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4e38 and _FLOAT32.pack(short) == _FLOAT32.pack(value):
            return short
    return value
