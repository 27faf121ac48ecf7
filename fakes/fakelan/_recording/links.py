"""Swaps one end's address for another in links, so that a live client and its device stay on the proxy."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from .._net.addresses import join


class Link:
    """A swap of the links to any of `hosts` at `port` for links to `authority`, whose host is `host`.

    A bare address is left alone: a client may write what it read back into the real device's settings.
    """

    def __init__(self, hosts: Iterable[str], port: int, is_default: bool, host: str, authority: str) -> None:
        self.hosts, self.host, self.authority = {each.lower() for each in hosts}, host, authority
        names = b"|".join(re.escape(join(each, 0)[:-2].encode()) for each in self.hosts)
        ending = b"(?:(?::|%%3A)%d)%b" % (port, b"?" if is_default else b"")
        self._link = re.compile(
            rb"(//|\\/\\/|%%2F%%2F)(?:%b)%b(?![\w-]|(?:[.:]|%%3A)\w)" % (names, ending), re.IGNORECASE
        )

    def swap(self, data: bytes) -> bytes:
        return self._link.sub(self._swapped, data)

    def _swapped(self, link: re.Match[bytes]) -> bytes:
        return link[1] + (quote(self.authority) if link[1].startswith(b"%") else self.authority).encode()


class Links:
    """The swaps for one direction: of the `device`'s address, and of the client's `callbacks`.

    Without a `device`, as in a packet capture, nothing changes.
    """

    def __init__(self, device: Link | None = None) -> None:
        self.device = device
        self.callbacks: list[Link] = []

    def swap(self, data: bytes) -> bytes:
        return self.swap_callbacks(self.swap_device(data))

    def swap_device(self, data: bytes) -> bytes:
        return self.device.swap(data) if self.device else data

    def swap_callbacks(self, data: bytes) -> bytes:
        for link in self.callbacks:
            data = link.swap(data)
        return data
