"""Modbus TCP's frames, in both roles: the MBAP header, and the data of each function."""

from collections import OrderedDict
from collections.abc import Sequence
from struct import Struct, pack, unpack
from struct import error as StructError
from typing import Any

from fakelan.protocol import Effect, End, Event, FrameCodec, Invalid, Message, Reply, Role, UsageError

from .functions import ADDRESSES, BIT_TABLES, EXCEPTION_NAMES, EXCEPTIONS, FUNCTION_NAMES, FUNCTIONS, Function

_HEAD = Struct(">HHHBB")  # transaction, protocol, length, unit, function
_PAIR = Struct(">HH")
_LONGEST = 254  # the unit id and the longest PDU
_FAILED = 0x80
_ON = 0xFF00
_WAITING = 1024  # requests that a client remembers


class _Illegal(Exception):
    """A request that the specification refuses, whatever the device has."""

    def __init__(self, why: str, exception: str = "illegal_value") -> None:
        self.why, self.exception = why, exception


class ModbusCodec(FrameCodec):
    """A device's `setup` is its `Units`. The transaction id is the codec's own field, `_transaction`."""

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._asked: OrderedDict[int, Message] = OrderedDict()

    def read(self, buffer: bytearray) -> tuple[Event, int] | None:
        if len(buffer) < _HEAD.size:
            return None
        transaction, protocol, length, unit, code = _HEAD.unpack_from(buffer)
        if protocol or not 2 <= length <= _LONGEST:
            start = buffer[: _HEAD.size].hex(" ")
            raise UsageError(f"{start} is no Modbus TCP header; does the client frame its messages as RTU?")
        if len(buffer) < (size := 6 + length):
            return None
        data = bytes(buffer[_HEAD.size : size])
        if self.role is Role.CLIENT:
            return _read_reply(transaction, code, data, self._asked.pop(transaction, None)), size
        return self._read_request(transaction, unit, code, data), size

    def _read_request(self, transaction: int, unit: int, code: int, data: bytes) -> Event:
        name = FUNCTION_NAMES.get(code)
        head: dict[str, Any] = {
            "protocol": "modbus",
            "_transaction": transaction,
            "unit": unit,
            "function": name or code,
        }
        if not name:
            notes = self.setup.notes(unit, None, ()) if self.setup else {}
            return Message(data, binary=True, **head, **notes)
        function = FUNCTIONS[name]
        try:
            fields, spans = _request_fields(function, data)
        except _Illegal as refusal:
            reply = Reply(exception=refusal.exception).replace(_request=Message(**head))
            return Invalid(f"{name} {refusal.why}", [reply])
        fields = head | fields | (self.setup.notes(unit, function, spans) if self.setup else {})
        return Message(**fields) if function.writes else Message.of(fields)

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        """A reply with nothing in it acknowledges a write, unless it only closes."""
        if message.raw or (message.close and not (message.fields or message.has_body)):
            return super().encode(message, request)
        data = self.write(message, request)
        return (data, End.CLOSE) if message.close else (data,)

    def write(self, message: Message, request: Message | None) -> bytes:
        if self.role is Role.CLIENT:
            request = self._asked[message.get("_transaction", 1)] = message
            if len(self._asked) > _WAITING:
                self._asked.popitem(last=False)
        elif not (request := request or message.get("_request")):
            raise UsageError("a Modbus device only answers")
        name = request.get("function")
        function = FUNCTIONS.get(FUNCTION_NAMES.get(name, name))
        code = function.code if function else name
        if self.role is Role.CLIENT:
            data = _request_data(function, message) if function else message.body
        elif (exception := _exception(function, message)) is not None:
            code, data = code | _FAILED, bytes([exception])
        else:
            data = _reply_data(function, message, request) if function and not message.body else message.body
        return (
            _HEAD.pack(request.get("_transaction", 1), 0, len(data) + 2, request.get("unit", 1), code) + data
        )


def _packed(function: Function, values: Sequence[int]) -> bytes:
    """The values, after their count of bytes."""
    if function.table in BIT_TABLES:
        bits = sum(1 << number for number, value in enumerate(values) if value)
        data = bits.to_bytes((len(values) + 7) // 8, "little")
    else:
        data = pack(f">{len(values)}H", *values)
    if len(data) > 250:
        raise UsageError(f"{len(values)} values don't fit in one Modbus message")
    return bytes([len(data)]) + data


def _unpacked(function: Function, data: bytes, count: int) -> list[int] | None:
    """The `count` values after their count of bytes, or None if the sizes disagree."""
    is_bits = function.table in BIT_TABLES
    size = (count + 7) // 8 if is_bits else 2 * count
    if len(data) != size + 1 or data[0] != size:
        return None
    if is_bits:
        return [data[1 + number // 8] >> number % 8 & 1 for number in range(count)]
    return list(unpack(f">{count}H", data[1:]))


def _request_fields(function: Function, data: bytes) -> tuple[dict[str, Any], list[tuple[int, int]]]:
    """The fields, and the ranges of addresses. A wrong count is refused before a wrong address (section 6)."""
    fields: dict[str, Any]
    try:
        if not function.writes:
            address, count = _PAIR.unpack(data)
            fields, ranges = {"address": address, "quantity": count}, [(address, count, function.reads)]
        elif function.code == 22:
            fields = dict(zip(("address", "and_mask", "or_mask"), unpack(">3H", data), strict=True))
            ranges = [(fields["address"], 1, 1)]
        elif function.writes == 1:
            address, value = _PAIR.unpack(data)
            if function.table in BIT_TABLES and value not in (0, _ON):
                raise _Illegal(f"takes 0xff00 or 0, not {value:#06x}")
            value = int(value == _ON) if function.table in BIT_TABLES else value
            fields, ranges = {"address": address, "values": [value]}, [(address, 1, 1)]
        else:
            fields, ranges = {}, []
            if function.reads:
                address, count = _PAIR.unpack_from(data)
                fields, ranges, data = (
                    {"address": address, "quantity": count},
                    [(address, count, function.reads)],
                    data[4:],
                )
            address, count = _PAIR.unpack_from(data)
            if (values := _unpacked(function, data[4:], count)) is None:
                raise _Illegal(f"has a count of {count}, which does not agree with its bytes")
            fields |= {"write_address" if function.reads else "address": address, "values": values}
            ranges.append((address, count, function.writes))
    except StructError:
        raise _Illegal("has too few or too many bytes") from None
    for _, count, most in ranges:
        if not 1 <= count <= most:
            raise _Illegal(f"takes a count from 1 to {most}, not {count}")
    spans = [(address, address + count) for address, count, _ in ranges]
    for _, end in spans:
        if end > ADDRESSES:
            raise _Illegal(f"goes past the last address, {ADDRESSES - 1}", "illegal_address")
    return fields, spans


def _request_data(function: Function, request: Message) -> bytes:
    address, values = request.get("address"), request.get("values")
    if function.code == 22:
        return pack(">3H", address, request.get("and_mask"), request.get("or_mask"))
    if function.writes == 1:
        return _PAIR.pack(address, _ON * bool(values[0]) if function.table in BIT_TABLES else values[0])
    data = _PAIR.pack(address, request.get("quantity")) if function.reads else b""
    if function.writes:
        data += _PAIR.pack(request.get("write_address", address), len(values)) + _packed(function, values)
    return data


def _exception(function: Function | None, reply: Message) -> int | None:
    """Its code. A device that has no values for a read has failed."""
    exception = reply.get("exception")
    if exception is None and function and function.reads and reply.get("values") is None and not reply.body:
        exception = "device_failure"
    code: int | None = EXCEPTIONS.get(exception, exception)
    return code


def _reply_data(function: Function, reply: Message, request: Message) -> bytes:
    if function.reads:
        return _packed(function, reply.get("values"))
    echo = _request_data(function, request)
    return echo if function.writes == 1 else echo[:4]


def _read_reply(transaction: int, code: int, data: bytes, request: Message | None) -> Message:
    """A reply that is not what its request calls for keeps its data as the body."""
    head: dict[str, Any] = {"protocol": "modbus", "_transaction": transaction}
    if code & _FAILED and len(data) == 1:
        return Message(exception=EXCEPTION_NAMES.get(data[0], data[0]), **head)
    if request and (function := FUNCTIONS.get(FUNCTION_NAMES.get(code, ""))):
        if function.reads and (values := _unpacked(function, data, request.get("quantity", 0))):
            return Message(values=values, **head)
        if not function.reads and data == _reply_data(function, request, request):
            return Message(**head)
    return Message(data, binary=True, **head)
