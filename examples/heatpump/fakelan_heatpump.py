"""The heat pump's protocol, for fakelan. README.md describes its frames."""

import binascii
import struct
from collections.abc import Mapping
from typing import Any

from fakelan.protocol import FrameCodec, Message, Protocol, Reply, Role, Stream

COMMANDS = {1: "login", 2: "identify", 3: "read", 4: "write", 5: "schedule"}
RESULTS = {0: "ok", 1: "denied", 2: "unknown", 3: "busy"}
SENSORS = {1: "outside", 2: "flow", 3: "target"}

# The fields that follow each command, in order: in a request, and in a reply whose result is "ok".
REQUESTS = {
    "login": ["serial", "password"],
    "identify": ["session"],
    "read": ["session", "sensor"],
    "write": ["session", "sensor", "celsius"],
    "schedule": ["session"],
}
REPLIES = {
    "login": ["session"],
    "identify": ["model", "serial"],
    "read": ["celsius"],
    "write": [],
    "schedule": ["hours"],
}
NAMED = {"command": COMMANDS, "result": RESULTS, "sensor": SENSORS}
TYPES = dict.fromkeys([*NAMED, "serial", "password", "model"], str) | {
    "sequence": int,
    "celsius": float,
    "session": bytes,
    "hours": bytes,
}


def unpack(name: str, data: bytes) -> tuple[Any, bytes]:
    """The value of the field that `data` starts with, and the rest."""
    if name in NAMED:
        return NAMED[name][data[0]], data[1:]
    if name == "celsius":
        return struct.unpack_from(">h", data)[0] / 10, data[2:]
    value, rest = data[1 : 1 + data[0]], data[1 + data[0] :]
    return value.decode() if TYPES[name] is str else value, rest


def pack(name: str, value: Any) -> bytes:
    if name in NAMED:
        return bytes([{word: number for number, word in NAMED[name].items()}[value]])
    if name == "celsius":
        return struct.pack(">h", round(value * 10))
    data: bytes = value.encode() if TYPES[name] is str else value
    return bytes([len(data)]) + data


def checksum(data: bytes) -> bytes:
    return binascii.crc_hqx(data, 0).to_bytes(2)


class HeatPumpCodec(FrameCodec):
    """Cuts the stream into frames. The length and the checksum are not fields, since they follow from the rest."""

    def read(self, buffer: bytearray) -> tuple[Message, int] | None:
        size = 2 + int.from_bytes(buffer[:2])
        if len(buffer) < size:
            return None
        content = bytes(buffer[2 : size - 2])
        if checksum(content) != buffer[size - 2 : size]:
            raise ValueError("wrong checksum")

        fields: dict[str, Any] = {"sequence": int.from_bytes(content[:2])}
        fields["command"], rest = unpack("command", content[2:])
        if self.role is Role.DEVICE:
            names = REQUESTS[fields["command"]]
        else:
            fields["result"], rest = unpack("result", rest)
            names = REPLIES[fields["command"]] if fields["result"] == "ok" else []
        for name in names:
            fields[name], rest = unpack(name, rest)
        return Message(**fields), size

    def write(self, message: Message, request: Message | None) -> bytes:
        # A reply echoes its request's sequence number and command, so no rule has to give them.
        fields = {"result": "ok", **(request.fields if request else {}), **message.fields}
        if self.role is Role.CLIENT:
            names = REQUESTS[fields["command"]]
        else:
            names = ["result", *(REPLIES[fields["command"]] if fields["result"] == "ok" else [])]
        content: bytes = fields.get("sequence", 0).to_bytes(2)
        content += b"".join(pack(name, fields[name]) for name in ["command", *names])
        return (len(content) + 2).to_bytes(2) + content + checksum(content)


class HeatPump(Protocol):
    name = "heatpump"
    carrier = Stream(port=8899)
    codec = HeatPumpCodec
    when_keys = reply_keys = TYPES
    ids = ("sequence",)
    in_turn = True

    def fallback(self, request: Message, text: str) -> list[Reply]:
        return [Reply().replace(result="unknown")]

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        return {"busy": Reply().replace(result="busy")}
