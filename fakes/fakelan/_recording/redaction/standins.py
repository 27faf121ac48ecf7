"""Stand-ins. Each is made from a number and from the original's format, never from its content."""

import base64
import ipaddress
import re

from .forms import BYTE_LIST, EUI64, MAC
from .layers import base64_text, binary, text

MAC_PREFIX = "02face"  # locally administered, so no maker owns it
_HEX = re.compile(r"(?=.{8})[0-9a-f]+(?:[-:][0-9a-f]+)*", re.I)
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
_JWT_HEAD = "eyJhbGciOiJIUzI1NiJ9"  # {"alg":"HS256"}
_WORDS = {"user": "user", "network": "network"}
_OURS = re.compile(
    rf"(?:redacted|user|network)-?\d+(?:@example\.com)?|{_JWT_HEAD}\..*\.redacted"
    r"|face[-0]*(?:4000-8000-0*)?\d*|1[-0. ]*\d{0,4}|\d{1,2}[.,]0*\d"
    r"|(?:0x)?02[:-]?fa[:-]?ce.*|fa:ce:00.*|[X0\W_]*\d{1,3}|[0,\s]+\d+|fe80::\w{1,4}"
    r"|\\+A(?:\.\{\d+\}|\.\+\?|\(\?i:\w\))+\\+Z",  # the pattern by which a rule takes the original
    re.I,
)
_PART_OF_OURS = re.compile(
    r"(?i)02\W?fa\W?ce|face[-0]{3}|redacted|(?:network|user)-\d|203\.0\.113\.|^[X0]{6,}\d+$"
    r"|[-_:](?=0*X)[X0]{6,}\d+\b|bmV0d29yay|cmVkYWN0ZW|2001:db8::"  # the end of an id, base64 and IPv6
)


def digits(mac: str) -> str:
    return re.sub(r"[\W_]", "", mac).lower()


def in_format(model: str, characters: str) -> str:
    """These characters, with the separators of `model`."""
    supply = iter(characters)
    return "".join(next(supply) if character.isalnum() else character for character in model)


def stand_in(kind: str, value: str, number: int) -> str:
    """The stand-in with this number. It needs no escape in JSON or XML, and may stand in a query."""
    if BYTE_LIST.fullmatch(value):
        supply = iter(number.to_bytes(value.count(",") + 1))
        return re.sub(r"\d+", lambda _: str(next(supply)), value)
    if kind == "serial" and EUI64.fullmatch(value) and not value.isdigit():
        prefix = value[:2] * value.lower().startswith("0x")
        return prefix + in_format(value[len(prefix) :], f"{MAC_PREFIX}{number:010x}")
    if kind == "mac":
        return f"{MAC_PREFIX}{number:06x}"
    if kind == "address":
        return _address(value, number)
    if decimal := re.fullmatch(r"[-+]?\d+([.,])(\d+)(?:[eE][-+]?\d+)?", value):
        return f"{1 + (number - 1) % 80}{decimal[1]}{1 + (number - 1) // 80:0{len(decimal[2])}}"
    if re.fullmatch(r"-?[0-9]+(?:[eE][-+]?[0-9]+)?", value):
        return f"1{number:0{len(value) - 1}}" if len(value) > 1 else str(number)
    if _JWT.fullmatch(value):
        claims = base64.urlsafe_b64encode(b'{"sub":"%d","exp":4102444800}' % number).decode().rstrip("=")
        return f"{_JWT_HEAD}.{claims}.redacted"
    if kind in _WORDS and not (kind == "user" and len(value) >= (24 if _HEX.fullmatch(value) else 32)):
        return f"{_WORDS[kind]}-{number}" + ("@example.com" if "@" in value and kind == "user" else "")
    size = sum(character.isalnum() for character in value)
    if re.fullmatch(r"[0-9]+(?:[- ][0-9]+)+", value) and size > len(str(number)) and len(value) != 36:
        return in_format(value, f"1{number:0{size - 1}}")
    if _HEX.fullmatch(value) and size >= 4 + len(str(number)):
        uuid = len(value) == 36 and size == 32
        return in_format(value, f"face0000000040008000{number:012}" if uuid else f"face{number:0{size - 4}}")
    if kind == "serial" and re.fullmatch(r"[A-Za-z0-9._:-]+", value) and size > len(str(number)):
        shape = "".join("0" if character.isdigit() else "X" for character in value if character.isalnum())
        return in_format(value, shape[: -len(str(number)) - 1] + f"0{number}")
    if kind != "password" and re.fullmatch(r"(?:[A-Za-z0-9+/]{4}){2,}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=", value):
        size = len(base64.b64decode(value))
        return base64.b64encode((b"redacted%0*d" % (max(1, size - 8), number))[-size:]).decode()
    if kind in ("token", "key", "cookie", "user") and 12 <= len(value) <= 512:
        return f"redacted{number:0{len(value) - 8}}"
    return f"redacted-{number}"


def _address(value: str, number: int) -> str:
    """From the ranges for documentation (RFC 5737, RFC 3849), then the one for benchmarks (RFC 2544)."""
    if ":" in value:
        return str(
            ipaddress.ip_address("fe80::" if value.lower().startswith("fe80") else "2001:db8::") + number
        )
    return str(ipaddress.ip_address("203.0.113.0" if number < 255 else "198.18.0.0") + number)


def is_stand_in(value: str) -> bool:
    """Whether this has the form of one of our stand-ins."""
    decoded = text(base64_text(binary(value)))
    return bool(_OURS.fullmatch(value) or re.fullmatch(r"[a-z]*(?:ted|user|network)-?\d+", decoded))


def has_stand_in(value: str) -> bool:
    """Whether some part of this text looks like a stand-in. One that is a plain number does not."""
    return bool(_PART_OF_OURS.search(value))


def made_up(kind: str, value: str) -> bool:
    """Whether this is one of our stand-ins, or plainly what someone typed as an example."""
    if MAC.fullmatch(value) and (kind == "mac" or len(value) > 12):
        plain = digits(value)
        return bool(int(plain[:2], 16) & 2) or len(set(plain)) <= 3  # locally administered, or a pattern
    return is_stand_in(value) or bool(re.search(r"(?i)example|fake|dummy|test|redacted|0{6}", value))
