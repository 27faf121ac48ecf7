"""Each control packet (chapter 3 of both standards) to and from a message. Version 4 is MQTT 3.1.1.

A packet's identifier is `_id`, and a CONNECT's password `_password`, so that no journal or recording has it.
Codes are those of version 5, whichever version is on the wire.
"""

from typing import Any, NamedTuple

from fakelan.protocol import Message, Reply

from .fields import Code, Reader, Violation, binary, properties, text, variable
from .topics import check_filter, check_topic

_NAMES = (
    "", "connect", "connack", "publish", "puback", "pubrec", "pubrel", "pubcomp",
    "subscribe", "suback", "unsubscribe", "unsuback", "pingreq", "pingresp", "disconnect", "auth",
)  # fmt: skip
_FIRST_BYTES = {
    name: number << 4 | 2 * (name in ("pubrel", "subscribe", "unsubscribe"))
    for number, name in enumerate(_NAMES)
}
_ACKS = ("puback", "pubrec", "pubrel", "pubcomp")
_VERSIONS = {3: "MQIsdp", 4: "MQTT", 5: "MQTT"}  # 3 is MQTT 3.1, which old firmware still speaks
# What the return codes of a version 4 CONNACK stand for, in order.
_RETURN_CODES = (
    Code.SUCCESS,
    Code.UNSUPPORTED_VERSION,
    Code.BAD_CLIENT_ID,
    Code.SERVER_UNAVAILABLE,
    Code.BAD_PASSWORD,
    Code.NOT_AUTHORIZED,
)


class Options(NamedTuple):
    """The subscription options that a client gives with one filter."""

    qos: int
    no_local: bool = False
    retain_as_published: bool = False
    retain_handling: int = 0


def packet(name: str, **fields: Any) -> Reply:
    """A control packet to send."""
    return Reply.of({}).replace(packet=name, **fields)


def name_of(first: int) -> str:
    """The kind of packet that starts with this byte."""
    name = _NAMES[first >> 4]
    if not name or (first & 6 == 6 if name == "publish" else first != _FIRST_BYTES[name]):
        raise Violation(f"no packet starts with {first:#04x}")
    return name


def read(first: int, data: bytes, version: int) -> Message:
    """The packet with this first byte, which `name_of` has accepted, and this data after its length."""
    name, part = _NAMES[first >> 4], Reader(data)
    if name == "publish":
        return _read_publish(first, part, version)
    found: dict[str, Any] = {"packet": name}
    if name == "connect":
        found |= _read_connect(part)
    elif name == "connack":
        found |= {"session_present": bool(part.integer(1) & 1), "code": part.integer(1)}
        if 0 < found["code"] < len(_RETURN_CODES):
            found["code"] = _RETURN_CODES[found["code"]]
    elif name in ("pingreq", "pingresp"):
        found["kind"] = "ping"
    elif name not in ("disconnect", "auth"):
        found["_id"] = _read_id(part)
    if name in (*_ACKS, "disconnect", "auth"):
        found["code"] = part.integer(1) if version == 5 and part.left else 0
    if version == 5 and part.left and name != "connect" and (given := part.properties(name)):
        found["properties"] = given
    if name in ("subscribe", "unsubscribe"):
        found |= _read_filters(part, version, has_options=name == "subscribe")
    elif name in ("suback", "unsuback"):
        found["codes"] = list(part.take(part.left))
    if part.left:
        raise Violation(f"a {name} has {part.left} bytes too many")
    return Message(protocol="mqtt", **found)


def _read_id(part: Reader) -> int:
    if not (number := part.integer(2)):
        raise Violation("a packet identifier can't be 0", Code.PROTOCOL_ERROR)
    return number


def _read_publish(first: int, part: Reader, version: int) -> Message:
    topic, qos = part.text(), first >> 1 & 3
    if first & 8 and not qos:
        raise Violation("a message of QoS 0 can't be marked as a duplicate")
    number = _read_id(part) if qos else 0
    given = part.properties("publish") if version == 5 else {}
    if topic or "topic_alias" not in given:
        check_topic(topic)
    if "response_topic" in given:
        check_topic(given["response_topic"])
    found = {"topic": topic, "qos": qos, "retain": first & 1 == 1, "_id": number}
    message = Message.of({**found, "protocol": "mqtt", "body": part.data[part.at :]})
    return message.replace(properties=given) if given else message


def _read_connect(part: Reader) -> dict[str, Any]:
    name, version = part.text(), part.integer(1)
    if _VERSIONS.get(version) != name:
        raise Violation(
            f"{name!r:.20} version {version} is not MQTT 3.1, 3.1.1 or 5", Code.UNSUPPORTED_VERSION
        )
    flags, keep_alive = part.integer(1), part.integer(2)
    if flags & 1 or flags & 0x18 == 0x18 or (flags & 0x38 and not flags & 4):
        raise Violation(f"a connect can't have the flags {flags:#04x}")
    if flags & 0xC0 == 0x40 and version < 5:
        raise Violation("a password needs a user name")
    given = part.properties("connect") if version == 5 else {}
    found = {"client_id": part.text(), "version": version, "clean": bool(flags & 2), "keep_alive": keep_alive}
    found |= {"properties": given} if given else {}
    if flags & 4:
        given = part.properties("will") if version == 5 else {}
        check_topic(topic := part.text())
        will = Message(
            part.binary(), protocol="mqtt", topic=topic, qos=flags >> 3 & 3, retain=bool(flags & 0x20)
        )
        found |= {"will": topic, "_will": will.replace(properties=given) if given else will}
    if flags & 0x80:
        found["username"] = part.text()
    if flags & 0x40:
        found["_password"] = part.binary()
    return found


def _read_filters(part: Reader, version: int, has_options: bool) -> dict[str, Any]:
    filters, options = [], []
    while part.left:
        check_filter(name := part.text())
        filters.append(name)
        if has_options:
            byte = part.integer(1)
            if byte & 3 == 3 or byte >= (0x30 if version == 5 else 3):
                raise Violation(f"a subscription can't have the options {byte:#04x}")
            options.append(Options(byte & 3, bool(byte & 4), bool(byte & 8), byte >> 4))
    if not filters:
        raise Violation("a subscribe or unsubscribe needs a topic filter", Code.PROTOCOL_ERROR)
    return {"filters": filters, "_options": tuple(options)}


def write(message: Message, version: int) -> bytes:
    get = vars(message).get
    name: str = get("packet", "publish")
    first, number = _FIRST_BYTES[name], get("_id", 1).to_bytes(2)
    extra = properties(get("properties")) if version == 5 else b""
    if name == "publish":
        qos = get("qos", 0)
        first |= get("_is_duplicate", False) << 3 | qos << 1 | get("retain", False)
        data = text(get("topic", "")) + (number if qos else b"") + extra + message.body
    elif name in _ACKS or name == "disconnect":
        reason = bytes([get("code", 0)]) if version == 5 and get("code") else b""
        data = reason if name == "disconnect" else number + reason
    elif name == "connect":
        data = _write_connect(message, version, extra)
    elif name == "connack":
        code = get("code", 0) if version == 5 else _RETURN_CODES.index(get("code", 0))
        data = bytes([get("session_present", False) and version > 3, code]) + extra
    elif name in ("subscribe", "unsubscribe"):
        filters = get("filters", ())
        options = [_write_options(each, version) for each in get("_options", ())] or [b""] * len(filters)
        data = number + extra + b"".join(text(a) + b for a, b in zip(filters, options, strict=True))
    elif name in ("suback", "unsuback"):
        data = number + extra + (bytes(get("codes", ())) if name == "suback" or version == 5 else b"")
    else:
        data = b""
    return bytes([first]) + variable(len(data)) + data


def _write_options(options: Options, version: int) -> bytes:
    rest = options.no_local << 2 | options.retain_as_published << 3 | options.retain_handling << 4
    return bytes([options.qos | (rest if version == 5 else 0)])


def _write_connect(message: Message, version: int, extra: bytes) -> bytes:
    get = message.get
    flags, payload = get("clean", True) << 1, text(get("client_id", ""))
    if will := get("_will"):
        flags |= 4 | will.get("qos", 0) << 3 | will.get("retain", False) << 5
        payload += properties(will.get("properties")) if version == 5 else b""
        payload += text(will.get("topic")) + binary(will.body)
    if get("username") is not None:
        flags, payload = flags | 0x80, payload + text(get("username"))
    if get("_password") is not None:
        flags, payload = flags | 0x40, payload + binary(get("_password"))
    head = text(_VERSIONS[version]) + bytes([version, flags]) + int(get("keep_alive", 0)).to_bytes(2)
    return head + extra + payload
