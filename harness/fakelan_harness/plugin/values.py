"""Tagged values, and the conversions between their types. Knows nothing of plugins."""

import math
import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from fakelan import UsageError

ValueType = Literal["boolean", "number", "string", "null"]
VALUE_TYPES = ("any", "boolean", "number", "string", "null")

_TRUE_WORDS = re.compile(
    "on|true|1|ok|active|open|opening|unlocked|unlocking|running|armed|arming|playing|buffering"
    "|heating|cooling|drying|fan|above_horizon|cleaning|returning"
)
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(\1\d{3})+([eE][+-]?\d+)?", re.ASCII)
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def is_number(value: object) -> bool:
    """Whether `value` is a finite int or float. A bool is not a number."""
    try:
        return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


@dataclass(frozen=True, repr=False)
class Value:
    """What a sensor emits and an actuator is given. Equal when type and value are."""

    type: ValueType
    value: Any = None

    def __post_init__(self) -> None:
        fits = {
            "boolean": isinstance(self.value, bool),
            "number": is_number(self.value),
            "string": isinstance(self.value, str),
            "null": self.value is None,
        }
        if self.type not in fits:
            raise UsageError(f"unknown value type {self.type!r}; the types are {', '.join(fits)}")
        if not fits[self.type]:
            finite = "finite " if self.type == "number" else ""
            raise UsageError(f"{self.value!r} is not a {finite}{self.type}")
        if self.type == "number" and self.value == 0:
            object.__setattr__(self, "value", 0)  # never -0.0

    def __repr__(self) -> str:
        return "Value.null()" if self.type == "null" else f"Value.{self.type}({self.value!r})"

    @classmethod
    def boolean(cls, value: bool) -> "Value":
        return cls("boolean", value)

    @classmethod
    def number(cls, value: float) -> "Value":
        return cls("number", value)

    @classmethod
    def string(cls, value: str) -> "Value":
        return cls("string", value)

    @classmethod
    def null(cls) -> "Value":
        return cls("null")

    def to(self, target: str) -> "Value":
        """Convert to a type, or to "any", which changes nothing. Every value has a result."""
        match target, self.value:
            case _ if target in ("any", self.type):
                return self
            case "null", _:
                return Value.null()
            case "boolean", str(text):
                return Value.boolean(bool(_TRUE_WORDS.fullmatch(text.strip().lower())))
            case "boolean", other:
                return Value.boolean(bool(other))
            case "number", str(text):
                return Value.number(_parse_number(text))
            case "number", other:
                return Value.number(int(bool(other)))
            case "string", None:
                return Value.string("")
            case "string", bool(flag):
                return Value.string("true" if flag else "false")
            case "string", number:
                return Value.string(number_text(number))
        raise UsageError(f"unknown value type {target!r}; the types are {', '.join(VALUE_TYPES)}")


def number_text(number: float, decimals: int | None = None) -> str:
    """Write `number` with exactly `decimals` places, or with the fewest of at most five. Halves go up."""
    places = 5 if decimals is None else decimals
    # Round the digits that the author wrote: as a binary fraction, 1.000005 lies below its half.
    scaled = math.floor(Fraction(str(number)) * 10**places + Fraction(1, 2))
    whole, rest = divmod(abs(scaled), 10**places)
    digits = f"{rest:0{places}}" if places else ""
    if decimals is None:
        digits = digits.rstrip("0")
    return f"{'-' if scaled < 0 else ''}{whole}{'.' if digits else ''}{digits}"


def _parse_number(text: str) -> float:
    text = re.sub(r"[\s_]", "", text)
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%")
    if text and unicodedata.category(text[0]) == "Sc":
        text = text[1:]
    elif text and unicodedata.category(text[-1]) == "Sc":
        text = text[:-1]
    if "." in text and "," in text:
        text = text.replace(min(".,", key=text.rfind), "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    number = float(text) / divisor if _NUMBER.fullmatch(text) else 0
    return number if math.isfinite(number) else 0
