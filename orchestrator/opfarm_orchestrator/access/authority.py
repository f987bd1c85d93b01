"""The farm's own certificate authority."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import MAX_FILE_BYTES, read_bytes
from opfarm_worker.machine.private_files import write_private

# Apple refuses a server certificate that lasts over 825 days: https://support.apple.com/103769
SERVER_LIFETIME = timedelta(days=820)
_AUTHORITY_LIFETIME = timedelta(days=30 * 365)
_SLOW_CLOCK = timedelta(days=2)
_NAME = "opfarm authority"


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def kept_in(cls, path: Path) -> Self:
        """The authority in this file, made on first use. Every client trusts it, so it is never replaced."""
        if not path.exists():
            made = cls.create()
            write_private(path, certificate_pem(made.certificate) + key_pem(made.key))
        pem = read_bytes(path, MAX_FILE_BYTES, "a PEM file")
        try:
            certificate = x509.load_pem_x509_certificate(pem)
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            raise BadInput(f"{path} is damaged. Restore it, or delete it and have every machine join again.")
        return cls(certificate, key)

    @classmethod
    def create(cls) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        name = _subject(f"{_NAME} {secrets.token_hex(4)}")
        builder = _builder(name, key, _AUTHORITY_LIFETIME, is_authority=True).issuer_name(name)
        return cls(builder.sign(key, hashes.SHA256()), key)

    def issue(self, names: Sequence[x509.GeneralName]) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
        """A server's certificate and its new key."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = (
            _builder(_subject("opfarm coordinator"), key, SERVER_LIFETIME, is_authority=False)
            .issuer_name(self.certificate.subject)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
        )
        return builder.sign(self.key, hashes.SHA256()), key


def is_made_for_one_farm(pem: str) -> bool:
    """Whether opfarm made this root. One that came with `--cert` may vouch for any number of farms."""
    return x509.load_pem_x509_certificate(pem.encode()).subject.rfc4514_string().startswith(f"CN={_NAME} ")


def certificate_pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta, *, is_authority: bool
) -> x509.CertificateBuilder:
    """With the extensions that RFC 5280 asks for, since Python 3.13 verifies strictly."""
    start = datetime.now(UTC) - _SLOW_CLOCK
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + lifetime)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
