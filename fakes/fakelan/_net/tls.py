"""TLS from a throwaway certificate authority."""

import hashlib
import os
import socket
import ssl
import tempfile
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import trustme

from .stream import Reader, Stream


class Authority:
    """One LAN's CA. Its key is never written; its certificate is, on demand, until `close`."""

    def __init__(self) -> None:
        self.ca = trustme.CA(organization_name="fakelan")
        self.pem = self.ca.cert_pem.bytes().decode()
        self._file: str | None = None

    @property
    def file(self) -> str:
        if self._file is None:
            with tempfile.NamedTemporaryFile(prefix="fakelan-ca-", suffix=".pem", delete=False) as file:
                file.write(self.ca.cert_pem.bytes())
            self._file = file.name
        return self._file

    def close(self) -> None:
        if self._file:
            with suppress(FileNotFoundError):
                os.remove(self._file)


class Tls:
    """What a client needs in order to trust a device."""

    def __init__(self, authority: Authority, names: list[str]) -> None:
        self._authority = authority
        self._names = names
        self._certificate = authority.ca.issue_cert(*names)
        self._contexts: dict[str | None, ssl.SSLContext] = {}

    def _set_subject(self, subject: str) -> None:
        self._certificate = self._authority.ca.issue_cert(*self._names, common_name=subject)
        self._contexts.clear()

    @property
    def context(self) -> ssl.SSLContext:
        """A new client context that trusts this LAN's devices, and nothing else."""
        return ssl.create_default_context(cadata=self._authority.ca.cert_pem.bytes().decode())

    @property
    def ca_file(self) -> str:
        """The path of the CA's certificate, as PEM. It is removed when the LAN closes."""
        return self._authority.file

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the device's certificate, in hex."""
        return hashlib.sha256(
            ssl.PEM_cert_to_DER_cert(self._certificate.cert_chain_pems[0].bytes().decode())
        ).hexdigest()

    def _server_context(self, fault: str | None) -> ssl.SSLContext:
        if fault not in self._contexts:
            certificate = self._certificate
            if fault == "wrong_name":
                certificate = self._authority.ca.issue_cert("wrong-name.invalid")
            elif fault:
                # Fixed dates, since clients check them against the real time and not the test's clock.
                start = datetime(2001, 1, 1, tzinfo=UTC)
                end = start + timedelta(days=1)
                certificate = self._authority.ca.issue_cert(*self._names, not_before=start, not_after=end)
            context = self._contexts[fault] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.num_tickets = 0
            certificate.configure_cert(context)
        return self._contexts[fault]


class TlsStream(Stream):
    """Sits between the socket and `inner`, the reader of the plain bytes.

    `on_ready` attaches that reader once the handshake is done, so nothing is written before then.
    """

    inner: Reader | None = None

    def __init__(
        self,
        loop: AbstractEventLoop,
        sock: socket.socket,
        streams: set[Stream],
        context: ssl.SSLContext,
        on_ready: Callable[[Stream], None],
        on_failure: Callable[[str], None],
    ) -> None:
        super().__init__(loop, sock, streams)
        self.reader = self
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._on_ready, self._on_failure = on_ready, on_failure

    def attach(self, reader: Reader) -> None:
        self.inner = reader

    def received(self, data: bytes) -> None:
        self._incoming.write(data)
        parts, is_over = [], False
        try:
            if self.inner is None:
                self._tls.do_handshake()
                self._on_ready(self)
            while not self.closing and (part := self._tls.read(65536)):
                parts.append(part)
            is_over = not self.closing
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._on_failure(f"TLS failed: {error.reason or error}")
            self._flush()
            super().close()
            return
        self._flush()
        if parts and self.inner and not self.closing:
            self.inner.received(b"".join(parts))
        if is_over:
            self._end()

    def _flush(self) -> None:
        if self._outgoing.pending:
            super().write(self._outgoing.read())

    def write(self, data: bytes) -> None:
        if data and not self.closing:
            self._tls.write(data)
            self._flush()

    def close(self) -> None:
        with suppress(ssl.SSLError):
            self._tls.unwrap()
        self._flush()
        super().close()

    def ended(self) -> None:
        if self.inner:
            self.inner.ended()
        else:
            self.abort()

    def unfinished(self) -> str:
        return self.inner.unfinished() if self.inner else "a TLS handshake"

    def drained(self) -> None:
        if self.inner:
            self.inner.drained()

    def lost(self) -> None:
        if self.inner:
            self.inner.lost()
