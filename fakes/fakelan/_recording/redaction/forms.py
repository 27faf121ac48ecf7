"""Finds secrets that their own form, or the text around them, gives away under any field's name."""

import ipaddress
import re
from collections.abc import Iterator

from .names import words_of

_MAC = re.compile(rb"(?i)(?<![0-9a-f])(?<!\b[0-9a-f]{2}[:-])[0-9a-f]{2}([:-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}")
_IPV4 = re.compile(rb"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(rb"(?i)(?<![\w:])(?:[23][0-9a-f]{3}|fe80):[0-9a-f:]{2,34}[0-9a-f](?![\w:])")
# Four numbers are a version after a field of such a name, a "v" or a product, as in "nginx/1.2.3.4".
_FIELD = re.compile(rb"([\w-]+)\W{1,6}$")
_VERSION_NAME = re.compile(
    r"version|firmware|software|kernel|bootloader|revision"
    r"|(?:\b|_)(?:(?:fw|sw|hw|app|api|os)(?:ver|rev)?|vers?|build|rev|release|oid)(?:_|$)"
)
_PLACE_NAME = re.compile(r"(?:server|host|url|addr|address|(?:\b|_)ip|https?)$")
_PRODUCT = re.compile(rb"(?i)(?:\bv|(?<![/\w.-])(?!tcp|udp)[a-z][\w.-]*/)$")
_RESOLVERS = frozenset({"1.0.0.1", "1.1.1.1", "8.8.4.4", "8.8.8.8", "9.9.9.9"})
# A cheap test, then the form. Group 1 is the secret.
_FORMS = [
    (re.compile(hint), re.compile(form), kind)
    for hint, form, kind in [
        (rb"eyJ", rb"(?<![\w-])(eyJ[\w-]{6,}+\.[\w-]{4,}+\.[\w-]*)", "token"),
        (rb"PRIVATE KEY", rb"PRIVATE KEY-----(?:\s|\\[rn])*([^-]{16,}?)(?:\s|\\[rn]){0,4}-----END", "token"),
        (rb"earer", rb"[Bb]earer,? +((?=[\w.~+/-]{0,99}\d)[\w.~+/-]{8,}=*)", "token"),
        (rb"@", rb"://[^\s/:@\"']*:([^\s/\"'<>,]+)@", "password"),
        (rb"@", rb"://([^\s/:@\"']+)(?::[^\s/@\"']*)?@", "user"),
        # A key as a path segment, as in Hue's first API and Nanoleaf's.
        (
            rb"/api/",
            rb"/api/(?:v\d/)?((?=[\w-]{0,99}[A-Z0-9])[A-Za-z0-9][A-Za-z0-9-]{31,})(?![\w.-])",
            "token",
        ),
        (
            rb"(?:token|key|auth|session|hook)/",
            rb"/(?:token|(?:api)?key|auth|session|webhook)/((?=[\w-]{0,99}\d)[\w-]{16,})(?![\w.-])",
            "token",
        ),
        # A console command in a query, as Tasmota takes it.
        (rb"cmnd=", rb"(?i)(?:password|ssid)\d?(?:%20|[+ ])((?:(?!%3B)[^\s&;\"'])+)", "password"),
        # A command line in a form, and curl's way to give a password.
        (rb"\+--", rb"\+--[\w-]{0,20}(?:password|token|secret)\+([^\s+&\"']+)", "password"),
        (rb"curl ", rb" -u [\"']?[\w.@-]+:([^\s\"'\\<]+)", "password"),
        # Hue's first API lists every application's key.
        (rb'"whitelist"', rb'"([A-Za-z0-9-]{32,})"\s*:\s*\{\s*"(?:last use date|create date|name)"', "token"),
        (
            rb'"name"',
            rb'(?i)"(?:wi-?fi|wlan|ap|sta)"\s*:\s*\{[^{}]{0,400}?"name"\s*:\s*"((?:[^"\\\n]|\\.)+)"',
            "network",
        ),
        # Zigbee's and Thread's addresses have eight pairs.
        (
            rb":\w\w:\w\w:\w\w:\w\w:\w\w:\w\w:",
            rb"(?i)(?<![\w:])((?:[0-9a-f]{2}:){7}[0-9a-f]{2})(?![\w:])",
            "serial",
        ),
        # A name that ends in a MAC address, unless that is the tail of a UUID.
        (rb"[-_][0-9a-fA-F]{12}", rb"(?i)(?<!-[0-9a-f]{4})[-_]((?=\d*[a-f])[0-9a-f]{12})(?![\w-])", "mac"),
        (rb"\.[0-9a-f]{4}\.", rb"(?<![\w.])((?=[\d.]*[a-f])(?:[0-9a-f]{4}\.){2}[0-9a-f]{4})(?![\w.])", "mac"),
    ]
]
_MAC_HINT = re.compile(rb"[:-][0-9a-fA-F]{2}[:-][0-9a-fA-F]{2}[:-][0-9a-fA-F]{2}[:-]")
_IPV4_HINT = re.compile(rb"\.\d{1,3}\.\d{1,3}\.\d")
_IPV6_HINT = re.compile(rb"::|:[0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}:")


def by_form(data: bytes) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each."""
    for hint, form, kind in _FORMS:
        if hint.search(data):
            for match in form.finditer(data):
                yield kind, *match.span(1)
    if _MAC_HINT.search(data):
        for match in _MAC.finditer(data):
            # More pairs make it a fingerprint or a longer address.
            if not re.match(
                rb"[0-9a-fA-F]|%s[0-9a-fA-F]{2}\b" % match[1], data[match.end() : match.end() + 4]
            ):
                yield "mac", *match.span()
    for hint, form in ((_IPV4_HINT, _IPV4), (_IPV6_HINT, _IPV6)):
        for match in form.finditer(data) if hint.search(data) else ():
            value, start = match[0].decode(), match.start()
            if _personal(value) and not (form is _IPV4 and _is_version(data[max(0, start - 40) : start])):
                yield "address", *match.span()


def _is_version(before: bytes) -> bool:
    name = words_of(field[1].decode()) if (field := _FIELD.search(before)) else ""
    return bool(_PRODUCT.search(before) or (_VERSION_NAME.search(name) and not _PLACE_NAME.search(name)))


def _personal(value: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    if address.version == 6 and address.packed[11:13] == b"\xff\xfe":
        return True  # made from a MAC address (RFC 4291, appendix A)
    return address.is_global and not address.is_multicast and value not in _RESOLVERS
