"""The real device that a user named."""

import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from ..._clock import real
from ..._errors import UsageError
from ..._format.protocol import Datagram, Stream
from ..._format.protocols import Protocols, built_in
from ..._net.addresses import join
from ..._net.datagram import Address
from ..._net.sockets import socket_towards
from ..._table import DEFAULT, SCHEME_ALIASES

_EXPECTED = f"expected a device's URL, such as {DEFAULT}://192.168.1.50 or PROTOCOL://192.168.1.50:PORT"


@dataclass
class Target:
    """A real device. `host` is as the user wrote it, without brackets, and `path` is the rest of its URL.

    `ports` has each of the `known` protocols that it is to be asked in, that of its URL first.
    """

    scheme: str
    host: str
    path: str
    ports: dict[str, int]
    known: Protocols
    insecure: bool = False

    @classmethod
    def parse(
        cls,
        url: str,
        insecure: bool = False,
        also: Mapping[str, int | None] | None = None,
        known: Protocols | None = None,
    ) -> "Target":
        """The device at a URL. `also` has its other ports. Errors don't repeat the URL, which may hold a password."""
        try:
            parts = urlsplit(url if "://" in url else f"{DEFAULT}://{url}")
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise UsageError(_EXPECTED) from None
        scheme = SCHEME_ALIASES.get(parts.scheme, parts.scheme)
        known = (known or built_in()).including([scheme, scheme.removesuffix("s"), *(also or ())])
        protocol = known.get(scheme) or known.get(scheme.removesuffix("s"))
        if not (host and protocol and port != 0 and (port := port or _usual(known, scheme))):
            raise UsageError(_EXPECTED)
        if "@" in parts.netloc:
            raise UsageError("a device's URL takes no user or password")
        _usual(known, scheme)
        ports = {protocol.name: port}
        for name, given in (also or {}).items():
            usual = _usual(known, known.named(name).name)
            if not (isinstance(number := given or usual, int) and 0 < number < 65536):
                raise UsageError(f"give the device's {name} port, as a number from 1 to 65535")
            ports.setdefault(name, number)
        return cls(scheme, host, parts.path, ports, known, insecure)

    @property
    def protocol(self) -> str:
        return next(iter(self.ports))

    @property
    def port(self) -> int:
        return self.ports[self.protocol]

    @property
    def is_secure(self) -> bool:
        return self.scheme != self.protocol

    @property
    def authority(self) -> str:
        """The host and port as a client would write them in a link."""
        return join(self.host, self.port).removesuffix(f":{_usual(self.known, self.scheme)}")

    @cached_property
    def addresses(self) -> list[str]:
        """The host's addresses, looked up once.

        IPv4 comes first, because small devices often listen on nothing else.
        """
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise UsageError(f"can't find {self.host}: {error.strerror}") from None
        return sorted(dict.fromkeys(str(each[4][0]) for each in found), key=lambda address: ":" in address)

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if not self.is_secure:
            return None
        if not self.insecure:
            return ssl.create_default_context()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def answers_to(self, datagram: bytes, port: int, seconds: float) -> list[bytes]:
        """The datagrams that the device sends within so many real seconds of being sent this one. It blocks."""
        host, end, answers = self.addresses[0], real.monotonic() + seconds, []
        with socket_towards(host) as sock, suppress(OSError):
            sock.sendto(datagram, (host, port))
            while (left := end - real.monotonic()) > 0:
                sock.settimeout(left)
                data, source = sock.recvfrom(65536)
                if is_from(host, source):
                    answers.append(data)
        return answers

    def failure(self, error: BaseException, option: str) -> str:
        """Why the device could not be reached. `option` is how the user would accept its certificate."""
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"{self} has a certificate that can't be checked ({error.verify_message}); {option} accepts it"
        number = None if isinstance(error, ssl.SSLError) else getattr(error, "errno", None)
        cause = os.strerror(number) if number and number > 0 else str(error)
        return f"can't reach {self}: {cause or 'it did not answer in time'}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


def is_from(host: str, source: Address) -> bool:
    """Whether a datagram came from this host, on whichever interface."""
    return bool(source[0].partition("%")[0] == host.partition("%")[0])


def _usual(known: Protocols, scheme: str) -> int | None:
    """The usual port of a protocol's name or, on a stream, of that name with an "s" for TLS."""
    carrier = (known.get(scheme) or known[scheme.removesuffix("s")]).carrier
    if isinstance(carrier, Stream):
        return carrier.port if scheme in known else carrier.tls_port
    if isinstance(carrier, Datagram) and scheme in known:
        return carrier.port
    raise UsageError(f"{scheme} has no port of its own to record")
