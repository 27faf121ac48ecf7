"""The real device that a user named."""

import os
import socket
import ssl
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from .._errors import UsageError
from .._net.addresses import join

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "udp": None}


@dataclass
class Target:
    """`scheme` is http, https or udp. `host` is as the user wrote it, without brackets."""

    scheme: str
    host: str
    port: int
    insecure: bool = False

    @classmethod
    def parse(cls, url: str, insecure: bool = False) -> "Target":
        """Only the scheme, host and port count. Errors don't repeat the URL, which may hold a password."""
        expected = "expected a device's URL, such as http://192.168.1.50 or udp://192.168.1.50:38899"
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = _PORTS.get(parts.scheme) if parts.port is None else parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise UsageError(expected) from None
        if parts.scheme not in _PORTS or not host or not port:
            raise UsageError(expected)
        if "@" in parts.netloc:
            raise UsageError("a device's URL takes no user or password")
        return cls(parts.scheme.replace("ws", "http"), host, port, insecure)

    @property
    def authority(self) -> str:
        """As a client would write it in Host."""
        return join(self.host, self.port).removesuffix(f":{_PORTS[self.scheme]}")

    def ports(self, udp: int | None) -> dict[str, int]:
        """By protocol, the main one first. `udp` is a port beside HTTP."""
        if self.scheme == "udp":
            return {"udp": self.port}
        return {"http": self.port} | ({"udp": udp} if udp else {})

    @cached_property
    def addresses(self) -> list[str]:
        """Looked up once. IPv4 comes first, because small devices often listen on nothing else."""
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise UsageError(f"can't find {self.host}: {error.strerror}") from None
        return sorted(dict.fromkeys(str(each[4][0]) for each in found), key=lambda address: ":" in address)

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if self.scheme != "https":
            return None
        if not self.insecure:
            return ssl.create_default_context()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def failure(self, error: BaseException, option: str) -> str:
        """Why the device could not be reached. `option` is how the user would accept its certificate."""
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"{self} has a certificate that can't be checked ({error.verify_message}); {option} accepts it"
        number = None if isinstance(error, ssl.SSLError) else getattr(error, "errno", None)
        cause = os.strerror(number) if number and number > 0 else str(error)
        return f"can't reach {self}: {cause or 'it did not answer in time'}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"
