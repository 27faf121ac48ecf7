"""Certificates for devices, from a throwaway certificate authority."""

import os
import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .._errors import FixtureError

# Fixed dates, since some clients check them against the real time, and others against the test's clock.
_VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
_EXPIRED = datetime(2001, 1, 1, tzinfo=UTC), datetime(2001, 1, 2, tzinfo=UTC)


def _subject(text: str) -> x509.Name:
    """A whole name as RFC 4514 writes it, or else a common name."""
    try:
        if "=" in text:
            return x509.Name.from_rfc4514_string(text)
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
    except ValueError:
        raise FixtureError(
            "a certificate's subject is a common name of 1 to 64 characters, or a whole name such as "
            f"CN=lamp,O=Vendor with no space after a comma; got {text!r:.200}"
        ) from None


def _alternative(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _usage(*, is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(True, False, False, False, False, is_authority, is_authority, False, False)


class Authority:
    """One LAN's CA. Its key is never written; its certificate, `pem`, is on demand, until `close`."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        # Trust stores find an issuer by its name, so no two LANs may share one.
        self._name = _subject(f"CN=fakelan CA {os.urandom(8).hex()},O=fakelan")
        builder = self._draft(self._name, self._key, _VALID, is_authority=True)
        self.pem = builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        self._file: str | None = None

    def _draft(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        dates: tuple[datetime, datetime],
        is_authority: bool,
    ) -> x509.CertificateBuilder:
        """With the extensions that OpenSSL's strict mode asks for, which is the default from Python 3.13."""
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(dates[0])
            .not_valid_after(dates[1])
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(_usage(is_authority=is_authority), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)
        )

    def issue(
        self, subject: x509.Name, names: list[str], dates: tuple[datetime, datetime] = _VALID
    ) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
        key = ec.generate_private_key(ec.SECP256R1())
        builder = (
            self._draft(subject, key, dates, is_authority=False)
            .add_extension(x509.SubjectAlternativeName(map(_alternative, names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        return builder.sign(self._key, hashes.SHA256()), key

    @property
    def file(self) -> str:
        if self._file is None:
            with tempfile.NamedTemporaryFile(prefix="fakelan-ca-", suffix=".pem", delete=False) as file:
                file.write(self.pem.encode())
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
        self._subject = _subject("O=fakelan")
        self._issued = authority.issue(self._subject, names)
        self._contexts: dict[str | None, ssl.SSLContext] = {}

    def _set_subject(self, text: str) -> None:
        subject = _subject(text)
        if subject != self._subject:
            self._subject, self._contexts = subject, {}
            self._issued = self._authority.issue(subject, self._names)

    @property
    def context(self) -> ssl.SSLContext:
        """A new client context that trusts this LAN's devices, and nothing else."""
        return ssl.create_default_context(cadata=self._authority.pem)

    @property
    def ca_file(self) -> str:
        """The path of the CA's certificate, as PEM. It is removed when the LAN closes."""
        return self._authority.file

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the device's certificate, in hex."""
        return self._issued[0].fingerprint(hashes.SHA256()).hex()

    def _server_context(self, fault: str | None) -> ssl.SSLContext:
        if fault not in self._contexts:
            if fault == "wrong_name":
                certificate, key = self._authority.issue(
                    _subject("wrong-name.invalid"), ["wrong-name.invalid"]
                )
            elif fault:
                certificate, key = self._authority.issue(self._subject, self._names, _EXPIRED)
            else:
                certificate, key = self._issued
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.num_tickets = 0
            with tempfile.TemporaryDirectory() as folder:  # ssl reads a key only from a file
                secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
                (path := Path(folder, "device.pem")).write_bytes(
                    secret + certificate.public_bytes(Encoding.PEM)
                )
                context.load_cert_chain(path)
            self._contexts[fault] = context
        return self._contexts[fault]
