"""Swaps one end's address for the other's, so that a live client stays on the proxy."""

import re
from collections.abc import Iterable

from .._net.addresses import join

_COOKIE_DOMAIN = re.compile(rb"(?i)(;\s*domain\s*=\s*)\.?([^;\s]+)")


class Links:
    """Swaps links to any of `hosts` at `port` for links to `authority`.

    A bare address is left alone: a client may write what it read back into the real device's settings.
    """

    def __init__(self, hosts: Iterable[str], port: int, is_default: bool, host: str, authority: str) -> None:
        self.authority = authority.encode()
        self._hosts, self._host = {each.lower().encode() for each in hosts}, host.encode()
        names = b"|".join(re.escape(join(each.decode(), 0)[:-2].encode()) for each in self._hosts)
        ending = b"(?::%d)%b" % (port, b"?" if is_default else b"")
        self._link = re.compile(rb"(//|\\/\\/)(?:%b)%b(?![\w-]|[.:]\w)" % (names, ending), re.IGNORECASE)

    def swap(self, data: bytes) -> bytes:
        return self._link.sub(lambda link: link[1] + self.authority, data)

    def swap_head(self, head: bytes, is_request: bool) -> bytes:
        """In an HTTP head, also Host and the Domain of a cookie."""
        if is_request:
            head = re.sub(rb"(?im)^(host:[ \t]*)[^\r\n]*", lambda line: line[1] + self.authority, head)
        head = re.sub(rb"(?im)^set-cookie:.*", lambda line: _COOKIE_DOMAIN.sub(self._domain, line[0]), head)
        return self.swap(head)

    def _domain(self, found: re.Match[bytes]) -> bytes:
        return found[1] + self._host if found[2].lower() in self._hosts else found[0]
