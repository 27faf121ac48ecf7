"""Modbus TCP: coils, discrete inputs and registers that are named values in a device's state."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta

from fakelan.protocol import (
    Check,
    Condition,
    Effects,
    Equal,
    FaultKind,
    Loader,
    Message,
    Protocol,
    Reply,
    Stream,
    UsageError,
    Victim,
    as_text,
)

from .codec import ModbusCodec
from .functions import EXCEPTION_NAMES, EXCEPTIONS, FUNCTION_NAMES, FUNCTIONS
from .settings import ModbusSection
from .units import Units, load

_SHOWN = 200  # characters of a reply's values in a line of the journal


def _exception(victim: Victim) -> Effects:
    return [*victim.waits, *victim.encode(Reply(exception=int(victim.options["code"] or 0) & 0xFF))]


def _wrong_transaction(victim: Victim) -> Effects:
    return [
        bytes([each[0] ^ 0x80]) + each[1:] if each and type(each) is bytes else each
        for each in victim.effects
    ]


class Modbus(Protocol):
    """Requests to a unit that each get one reply, in turn."""

    name = "modbus"
    carrier = Stream(502, 802)
    codec = ModbusCodec
    settings = ModbusSection
    when_keys = dict.fromkeys(
        (
            "unit",
            "function",
            "address",
            "quantity",
            "values",
            "write_address",
            "and_mask",
            "or_mask",
            "point",
        ),
        Any,
    )
    reply_keys = {
        "values": Annotated[list[Annotated[int, Meta(ge=0, le=0xFFFF)] | bool], Meta(max_length=2000)],
        "exception": Annotated[int, Meta(ge=1, le=255)] | str,
    }
    implied_by = ("function", "point")
    in_turn = True
    takes_pushes = False
    ids = ("transaction",)
    recorder = "fakelan.protocols.modbus.recorder:ModbusRecorder"

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        return {
            **super().faults,
            "exception": FaultKind(_exception, {"code": 4}, description="Answer with an exception code"),
            "wrong_transaction": FaultKind(_wrong_transaction, description="Answer under another id"),
        }

    def load(self, loader: Loader) -> Units:
        return load(loader)

    def line(self, text: str) -> list[Condition]:
        """A bare string is a function, or else the name of a point."""
        return self.conditions("function" if text in FUNCTIONS else "point", text)

    def conditions(self, key: str, value: Any) -> list[Condition]:
        if key == "point":
            if not isinstance(value, str):
                raise UsageError("point takes the name of one coil, input or register")
            return [Check(("points",), f"one named {value}", lambda got: type(got) is tuple and value in got)]
        if key == "function" and type(value) is int:
            return [Equal((key,), FUNCTION_NAMES.get(value, value))]
        if key == "function" and isinstance(value, str) and value not in FUNCTIONS:
            raise UsageError(f"function is a number or one of {', '.join(FUNCTIONS)}; not {value!r:.80}")
        if key == "values" and isinstance(value, list):
            value = [int(each) if type(each) is bool else each for each in value]
        return super().conditions(key, value)

    def check(self, reply: Reply) -> None:
        super().check(reply)
        exception = reply.get("exception")
        if isinstance(exception, str) and exception not in EXCEPTIONS:
            raise UsageError(
                f"exception is a number or one of {', '.join(EXCEPTIONS)}; not {exception!r:.80}"
            )

    def complete(self, request: Message, replies: Sequence[Reply]) -> Sequence[Reply]:
        """A rule with no reply acknowledges a write."""
        return replies or (Reply(),)

    def fallback(self, request: Message, text: str) -> Sequence[Reply]:
        return (Reply(exception=request.get("_if_unmatched", "illegal_function")),)

    def failure(self, request: Message, text: str) -> Sequence[Reply]:
        return (Reply(exception="device_failure"),)

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        bad = {name: Reply(exception=name) for name in ("busy", "illegal_address", "gateway_no_response")}
        function = FUNCTIONS.get(request.get("function")) if request else None
        if function and function.table.endswith("registers") and (values := reply.get("values")):
            bad["not_available"] = Reply(values=[0xFFFF] * len(values))
            bad["too_few_values"] = Reply(values=list(values[:-1]))
        return bad

    def describe(self, reply: Reply) -> str:
        if (exception := reply.get("exception")) is not None:
            code = EXCEPTIONS.get(exception, exception)
            return f"exception {code}" + (f" ({EXCEPTION_NAMES[code]})" if code in EXCEPTION_NAMES else "")
        if named := reply.get("named"):
            text = " ".join(f"{name}={as_text(value)}" for name, value in named.items())
            return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
        return super().describe(reply) or "ok"


PROTOCOL = Modbus
