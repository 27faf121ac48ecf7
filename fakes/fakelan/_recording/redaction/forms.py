"""What a value's own characters say: whether it is random, and whether it has the form of a secret."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterator

from .layers import base64_text

MAC = re.compile(r"(?i)[0-9a-f]{2}([-:_ ]?)(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}")
EUI64 = re.compile(r"(?i)(?:[0-9a-f]{2}[:-]){7}[0-9a-f]{2}|(?:0x)?[0-9a-f]{16}")
UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
BYTE_LIST = re.compile(r"\s*(?:\d{1,3}\s*,\s*){5,63}\d{1,3}\s*")
LINK = re.compile(r"\w+://.*|/[a-z][a-z\d._-]*(?:[A-Z][a-z.]{2,})*(?:[/?].*)?")
DATE = re.compile(r"\d{4}-?\d\d-?\d\dT.*|\d{4}[-/]\d\d[-/]\d\d\b.*")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_KEY = re.compile(r"[\w+/-]{16,256}(?:\.[\w-]{8,99})?={0,2}", re.ASCII)
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}")


def is_word(value: str) -> bool:
    """Whether this could be a word of a language, and so could occur by chance."""
    return value.isalpha() and not _UNSPEAKABLE.search(value) and not is_random(value)


def is_random(value: str) -> bool:
    """Whether a part of this is a jumble, unlike the words and numbers of `EVT_AP_Lost2` or `switch:0`."""
    if len(value) < 8 or " " in value or LINK.fullmatch(value) or DATE.fullmatch(value):
        return False
    return bool(UUID.search(value)) or any(map(_is_jumble, re.findall(r"[A-Za-z\d+/]{7,}", value)))


def _is_jumble(part: str) -> bool:
    if part.isdigit():
        return len(part) >= 14  # longer than a time in milliseconds
    if _HEX.fullmatch(part):
        return True
    pieces = _PIECE.findall(part)
    is_choppy = len(pieces) >= 4 and len(part) / len(pieces) < 3.4
    has_inner_numbers = sum(map(str.isdigit, pieces[:-1])) >= 2
    return is_choppy or has_inner_numbers or any(len(p) > 9 and _UNSPEAKABLE.search(p) for p in pieces)


def is_key(value: str) -> bool:
    """Whether this has the length and the even spread of a generated key, whatever it is called."""
    if not _KEY.fullmatch(value) or UUID.search(value):
        return False
    if re.match(r"/?[a-z]{3,}/|/[a-z]{2}/", value):
        return False  # a path, whose segments are judged one by one
    counts = Counter(value)
    if _HEX.fullmatch(value):
        is_even = len(counts) >= 10 and max(counts.values()) <= len(value) / 4 + 1 and "00000" not in value
        return len(value) >= 32 and is_even and not value.isdigit()
    pieces, longest = _PIECE.findall(value), max(re.split(r"[/_-]", value), key=len)
    if _HEX.fullmatch(longest):
        return is_key(longest)
    return (
        len(counts) >= min(len(value) / 2, 24)
        and sum(map(len, pieces)) < 3.2 * len(pieces)
        and len(re.findall(r"[/_-]", value)) <= 1 + len(value) / 10
        and len(longest) >= 14
        and (len(value) >= 20 or not (value.islower() or value.isupper()))
        and sum(len(piece) <= 2 for piece in pieces) >= 0.4 * len(pieces)
        and "AAAA" not in value
        and not base64_text(value.encode())
    )


# A kind, a piece that is quick to look for, and the form. Group 1 is the secret.
_PAIR = rb"[0-9a-fA-F]{2}"
_FORMS = [
    (kind, hint, re.compile(form))
    for kind, hint, form in [
        ("token", b"eyJ", rb"(?<![\w-])(eyJ[\w-]{6,}+\.[\w-]{4,}+\.[\w-]*)"),  # a JWT
        ("token", b"PRIVATE KEY", rb"PRIVATE KEY-----\s*+((?:\s*+[\w:,+/=]++(?:-\w++)*+)++)\s*+-----END"),
        ("token", b"earer", rb"[Bb]earer,? +((?=[\w.~+/-]{0,99}\d)[\w.~+/-]{8,}=*)"),
        ("password", b"MT:", rb"\bMT:([0-9A-Z.-]{19,})"),  # Matter's pairing code
        ("password", b"X-HM", rb"X-HM://(\w{9,})"),  # HomeKit's
        ("password", b"$", rb"(\$(?:[156y]|2[aby]|apr1|argon2\w{1,2})\$[\w./$=,+]{20,})"),  # a crypt(3) hash
        ("password", b"@", rb"://[^\s/:@\"']*+:([^\s/\"'<>]+)@"),
        ("user", b"@", rb"://([^\s/:@\"']++)(?::[^\s/@\"']*+)?@"),
        ("password", b"curl ", rb" -u [\"']?[\w.@-]++:([^\s\"'\\<]+)"),
        (
            "network",
            b"WIFI:",
            rb"WIFI:(?:[A-Z]:[^;]{0,99};){0,4}?S:((?:\\.|[^;\\]){1,99});",
        ),  # a QR code's text
        ("password", b"WIFI:", rb"WIFI:(?:[A-Z]:[^;]{0,99};){0,4}?P:((?:\\.|[^;\\]){1,99});"),
        ("coordinate", b"geo:", rb"\bgeo:(-?\d+\.\d+),"),
        ("coordinate", b"geo:", rb"\bgeo:-?[\d.]+,(-?\d+\.\d+)"),
        # Zigbee's and Thread's addresses have eight pairs. More pairs than that are a fingerprint.
        ("serial", b":", rb"(?<![\w:])((?:%b:){7}%b)(?![\w:])" % (_PAIR, _PAIR)),
        *(
            ("mac", sign, rb"(?<![0-9a-fA-F])(?<!\b%b%b)((?:%b%b){5}%b)(?![0-9a-fA-F]|%b%b\b)" % parts)
            for sign in (b":", b"-")
            for parts in [(_PAIR, sign, _PAIR, sign, _PAIR, sign, _PAIR)]
        ),
        ("mac", b".", rb"(?<![\w.])((?=[\d.]{0,13}[a-f])(?:[0-9a-f]{4}\.){2}[0-9a-f]{4})(?![\w.])"),
        # The end of a device's name, but not of a UUID.
        ("mac", b"", rb"(?i)[-_](?<!-\w{4}-)((?=\d{0,11}[a-f])[0-9a-f]{12})(?![\w-]|\.(?:jp|png|js|css))"),
    ]
]
# Every form has one of these.
_ANY_HINT = re.compile(rb"[-_.:@$]|earer")
_PLACEHOLDERS = (b"git", b"user", b"username", b"pass", b"password")
_MAIL = re.compile(rb"(?<![\w.+%-])([\w.+-]{1,64}+)@((?:[A-Za-z][\w-]*+\.|\d++\.)+[A-Za-z]{2,})(?![\w-])")
_NOBODYS_MAIL = re.compile(
    rb"(?i)(?:support|info|sales|help|no-?reply)@.*|.*[@.](?:example\.\w+|openssh\.com|libssh\.org|service)"
)
_IPV4 = re.compile(rb"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(rb"(?i)(?<![\w:])(?:[23][0-9a-f]{3}|fe80):[0-9a-f:]{2,34}[0-9a-f](?![\w:])")
# As in "v1.2.3.4", "nginx/1.2.3.4", "firmware 1.2.3.4" and a drawing's "M1.5.5.5".
_BEFORE_VERSION = re.compile(
    rb"(?i)(?:(?<![\\%])[a-z]|(?<![/\w.-])(?![tu][cd]p)[a-z][\w.-]*/|(?:version|firmware|\bver|\bfw)\W{1,4})$"
)
_RESOLVERS = re.compile(
    r"1\.[01]\.[01]\.1|8\.8\.[48]\.[48]|9\.9\.9\.9|208\.67\.22[02]\.22[02]|2001:4860:4860::88..|2606:4700:4700::1..1"
)


def by_form(data: bytes, is_code: bool = False) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each secret that its form gives away, the more certain first."""
    if not _ANY_HINT.search(data):
        return
    for kind, hint, form in _FORMS:
        if hint in data:
            yield from ((kind, *m.span(1)) for m in form.finditer(data) if m[1] not in _PLACEHOLDERS)
    if b"@" in data and not is_code:  # there it is the author's
        yield from (("user", *m.span()) for m in _MAIL.finditer(data) if not _NOBODYS_MAIL.fullmatch(m[0]))
    for match in _IPV4.finditer(data) if b"." in data else ():
        before = data[max(0, match.start() - 40) : match.start()]
        is_section = is_code and max(map(int, match[0].split(b".")[:3])) < 30  # of a standard that code cites
        if not is_section and _is_personal(match[0].decode()) and not _BEFORE_VERSION.search(before):
            yield "address", *match.span()
    if b":" in data:
        yield from (("address", *m.span()) for m in _IPV6.finditer(data) if _is_personal(m[0].decode()))


def _is_personal(value: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    if address.version == 6 and address.packed[11:13] == b"\xff\xfe":
        return True  # made from a MAC address (RFC 4291, appendix A)
    return address.is_global and not address.is_multicast and not _RESOLVERS.fullmatch(value)
