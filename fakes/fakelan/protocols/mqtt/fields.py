"""The data types inside a packet (section 1.5 of MQTT 5), with its properties (2.2.2) and reason codes (2.4)."""

from collections.abc import Mapping
from typing import Any

from fakelan.protocol import UsageError

from .topics import check_topic


class Code:
    """The reason codes that are used here. Those from 0x80 are failures."""

    SUCCESS = 0x00
    NO_SUBSCRIBERS = 0x10
    NO_SUBSCRIPTION = 0x11
    UNSPECIFIED = 0x80
    MALFORMED = 0x81
    PROTOCOL_ERROR = 0x82
    UNSUPPORTED_VERSION = 0x84
    BAD_CLIENT_ID = 0x85
    BAD_PASSWORD = 0x86
    NOT_AUTHORIZED = 0x87
    SERVER_UNAVAILABLE = 0x88
    BAD_AUTHENTICATION_METHOD = 0x8C
    KEEP_ALIVE_TIMEOUT = 0x8D
    TAKEN_OVER = 0x8E
    ID_NOT_FOUND = 0x92
    BAD_TOPIC_ALIAS = 0x94
    TOO_LARGE = 0x95


class Violation(UsageError):
    """The error for a packet that the standards forbid. `code` is what version 5 tells the sender."""

    def __init__(self, why: str, code: int = Code.MALFORMED) -> None:
        super().__init__(why)
        self.code = code


_MESSAGE = {"publish", "will"}
_ANSWERS = {"connack", "puback", "pubrec", "pubrel", "pubcomp", "suback", "unsuback", "disconnect", "auth"}
_OPENING = {"connect", "connack"}
# By identifier: its name, its type (a number is an integer of so many bytes), and the packets that may have it.
_PROPERTIES: dict[int, tuple[str, str | int, set[str]]] = {
    0x01: ("payload_format_indicator", "flag", _MESSAGE),
    0x02: ("message_expiry_interval", 4, _MESSAGE),
    0x03: ("content_type", "text", _MESSAGE),
    0x08: ("response_topic", "text", _MESSAGE),
    0x09: ("correlation_data", "binary", _MESSAGE),
    0x0B: ("subscription_identifiers", "variable", {"publish", "subscribe"}),
    0x11: ("session_expiry_interval", 4, {*_OPENING, "disconnect"}),
    0x12: ("assigned_client_identifier", "text", {"connack"}),
    0x13: ("server_keep_alive", 2, {"connack"}),
    0x15: ("authentication_method", "text", {*_OPENING, "auth"}),
    0x16: ("_authentication_data", "binary", {*_OPENING, "auth"}),
    0x17: ("request_problem_information", "flag", {"connect"}),
    0x18: ("will_delay_interval", 4, {"will"}),
    0x19: ("request_response_information", "flag", {"connect"}),
    0x1A: ("response_information", "text", {"connack"}),
    0x1C: ("server_reference", "text", {"connack", "disconnect"}),
    0x1F: ("reason_string", "text", _ANSWERS),
    0x21: ("receive_maximum", 2, _OPENING),
    0x22: ("topic_alias_maximum", 2, _OPENING),
    0x23: ("topic_alias", 2, {"publish"}),
    0x24: ("maximum_qos", "flag", {"connack"}),
    0x25: ("retain_available", "flag", {"connack"}),
    0x26: ("user_properties", "pair", {*_MESSAGE, *_ANSWERS, "connect", "subscribe", "unsubscribe"}),
    0x27: ("maximum_packet_size", 4, _OPENING),
    0x28: ("wildcard_subscription_available", "flag", {"connack"}),
    0x29: ("subscription_identifier_available", "flag", {"connack"}),
    0x2A: ("shared_subscription_available", "flag", {"connack"}),
}
_BY_NAME = {name: (number, kind) for number, (name, kind, _) in _PROPERTIES.items()}
_REPEATED = ("variable", "pair")
_NOT_ZERO = ("subscription_identifiers", "receive_maximum", "maximum_packet_size")
FORWARDED = [name for name, _, packets in _PROPERTIES.values() if packets >= _MESSAGE]


class Reader:
    """A reader of one packet's fields, in order. Binary properties are given in hex."""

    __slots__ = ("at", "data")

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    @property
    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise Violation("a packet ends inside one of its fields")
        return self.data[start : self.at]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def variable(self) -> int:
        if (found := read_variable(self.data, self.at)) is None:
            raise Violation("a packet ends inside one of its fields")
        value, self.at = found
        return value

    def binary(self) -> bytes:
        return self.take(int.from_bytes(self.data[self.at : self.at + 2]) + 2)[2:]

    def text(self) -> str:
        try:
            text = self.binary().decode()
        except UnicodeDecodeError:
            raise Violation("a string is not UTF-8") from None
        if "\0" in text:
            raise Violation("a string holds a NUL")
        return text

    def properties(self, packet: str) -> dict[str, Any]:
        if not (size := self.variable()):
            return {}
        part, found = Reader(self.take(size)), dict[str, Any]()
        while part.left:
            number = part.variable()
            name, kind, packets = _PROPERTIES.get(number, (f"{number:#x}", 0, set()))
            if packet not in packets:
                raise Violation(f"a {packet} has no property {name.lstrip('_')}")
            value = part._value(kind)
            if (kind == "flag" and value > 1) or (name in _NOT_ZERO and not value):
                raise Violation(f"the property {name} can't be {value}", Code.PROTOCOL_ERROR)
            if name in found and (kind not in _REPEATED or (kind, packet) == ("variable", "subscribe")):
                raise Violation(f"the property {name} comes twice", Code.PROTOCOL_ERROR)
            if kind in _REPEATED:
                found.setdefault(name, []).append(value)
            else:
                found[name] = value
        found.pop("_authentication_data", None)  # a secret, which nothing here needs
        return found

    def _value(self, kind: str | int) -> Any:
        if kind == "pair":
            return [self.text(), self.text()]
        if kind == "binary":
            return self.binary().hex()
        if kind in ("text", "variable"):
            return self.text() if kind == "text" else self.variable()
        return self.integer(kind if isinstance(kind, int) else 1)


def read_variable(data: bytes | bytearray, at: int) -> tuple[int, int] | None:
    """A variable byte integer and the position after it, or None if it is not all there."""
    value = 0
    for count, byte in enumerate(data[at : at + 4]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    if len(data) >= at + 4:
        raise Violation("a length has more than four bytes")
    return None


def variable(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + variable(value >> 7)


def binary(data: bytes) -> bytes:
    if len(data) > 65_535:
        raise UsageError("a string, a password or a will has at most 65,535 bytes")
    return len(data).to_bytes(2) + data


def text(value: str) -> bytes:
    return binary(value.encode())


def properties(values: Mapping[str, Any] | None) -> bytes:
    if not values:
        return b"\0"
    data = b""
    for name, value in values.items():
        number, kind = _BY_NAME[name]
        items = value.items() if isinstance(value, Mapping) else value
        for each in items if kind in _REPEATED else [value]:
            data += bytes([number]) + _written(kind, each)
    return variable(len(data)) + data


def _written(kind: str | int, value: Any) -> bytes:
    if kind == "pair":
        name, item = value
        return text(name) + text(item)
    if kind == "binary":
        return binary(bytes.fromhex(value))
    if kind in ("text", "variable"):
        return text(value) if kind == "text" else variable(value)
    return int.to_bytes(value, kind if isinstance(kind, int) else 1)


def check_properties(values: Mapping[str, Any]) -> None:
    """Raise `UsageError` for a property that a device's message can't have, or a value of the wrong form."""
    for name, value in values.items():
        if name not in FORWARDED:
            raise UsageError(f"a message has no property {name!r:.80}; it has {', '.join(FORWARDED)}")
        try:
            Reader(properties({name: value})).properties("publish")
        except (TypeError, ValueError, AttributeError, OverflowError, Violation):
            forms = {"text": "text", "binary": "bytes in hex", "pair": "pairs of text", "flag": "0 or 1"}
            form = forms.get(str(_BY_NAME[name][1]), "a whole number of seconds")
            raise UsageError(f"the property {name} takes {form}, not {value!r:.80}") from None
    if "response_topic" in values:
        check_topic(values["response_topic"])
