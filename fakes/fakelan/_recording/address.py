"""Swaps the real device's address for markers, which replay fills with the fake's."""

import re
from collections.abc import Iterable

from .._table import LINK_SCHEMES
from .redaction import readable

ADDRESS, HOST = "device-address.invalid", "device-host.invalid"
TEMPLATES = {ADDRESS: "{{ device.address }}", HOST: "{{ device.host }}"}
_COOKIE_DOMAIN = re.compile(rb"(?i)(;\s*domain=)[^;\s]+")


def templates_in(body: bytes) -> dict[str, str]:
    """The `replace` of a reply with this body: each marker in it, with its template."""
    return {marker: template for marker, template in TEMPLATES.items() if marker.encode() in body}


class OwnAddress:
    """The swap of one device's `names`, to call on any bytes. Links to its main `ports` lead to the fake's.

    `tls` is whether the fake will speak TLS.
    """

    def __init__(self, names: Iterable[str], ports: Iterable[int], tls: bool) -> None:
        self._names = sorted(
            {name.lower().encode("utf-8", "replace") for name in names} - {b""}, reverse=True
        )
        self._ports, self._secure = {b"%d" % port for port in ports}, b"s" * tls
        self._done: dict[bytes, bytes] = {}
        choice = b"|".join(rb"\[%b\]|%b" % (re.escape(name), re.escape(name)) for name in self._names)
        self._pattern = re.compile(
            rb"(?i)(?:\b(?P<scheme>%b)s?(?P<slashes>:(?:\\?/){2}|%%3A%%2F%%2F)(?P<user>[^\s/@\"']*@)?"
            rb"|(?<![\w.-]))(?P<name>%b)(?![\w-]|\.\w)(?:(?::|%%3A)(?P<port>\d+))?"
            % ("|".join(LINK_SCHEMES).encode(), choice)
        )

    def __call__(self, data: bytes, field: str = "") -> bytes:
        if field.lower() == "set-cookie":
            data = _COOKIE_DOMAIN.sub(rb"\1" + HOST.encode(), data)
        if (new := self._done.get(data)) is None:
            new, lower = data, data.lower()
            if any(name in lower for name in self._names) and readable(data):
                new = self._pattern.sub(self._marker, new)
            self._done[data] = new
        return new

    def _marker(self, found: re.Match[bytes]) -> bytes:
        port = found["port"]
        if found["scheme"] and (port is None or port in self._ports):
            return (
                found["scheme"] + self._secure + found["slashes"] + (found["user"] or b"") + ADDRESS.encode()
            )
        if port in self._ports:
            return ADDRESS.encode()
        if not found["scheme"] and not re.search(rb"[.:]", found["name"]):
            return found[0]  # a one-word host name is as likely the product's name
        start, end = (offset - found.start() for offset in found.span("name"))
        return found[0][:start] + HOST.encode() + found[0][end:]
