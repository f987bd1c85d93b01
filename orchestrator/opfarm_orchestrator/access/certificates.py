"""The certificate that the coordinator and its broker show: from our own authority, or the operator's."""

import ipaddress
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from filelock import FileLock

from opfarm_orchestrator.access.authority import SERVER_LIFETIME, Authority, certificate_pem, key_pem
from opfarm_orchestrator.access.records import CertificateView
from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import MAX_FILE_BYTES, read_bytes
from opfarm_worker.link.trust import client_context, fingerprint
from opfarm_worker.machine.private_files import make_private_folder, write_private

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Identity:
    certificate: Path
    """The PEM chain, the server's certificate first."""
    key: Path
    trust_pem: str
    """The anchor that clients must trust."""
    fingerprint: str
    """The SHA-256 of the anchor's DER form, in hex."""


def own_identity(folder: Path, hosts: Sequence[str]) -> Identity:
    """A certificate for these hosts and loopback, with over a year to run, from the folder's authority."""
    names = list(dict.fromkeys(map(_name, [*hosts, *_LOOPBACK])))
    make_private_folder(folder)
    with FileLock(folder / "authority.lock"):
        authority = Authority.kept_in(folder / "authority.pem")
        identity = _identity(folder / "server.pem", folder / "server.key", authority.certificate)
        if not _is_current(identity, names):
            _issue(identity, authority, names)
    return identity


def reissue(identity: Identity) -> None:
    """Puts a new key and certificate in the files of `own_identity`, from the same authority."""
    path = identity.certificate.with_name("authority.pem")
    with FileLock(path.with_suffix(".lock")):
        authority = Authority.kept_in(path) if path.exists() else None
        if not authority or certificate_pem(authority.certificate).decode() != identity.trust_pem:
            raise BadInput(f"{path} no longer holds the farm's authority. Put it back from a backup.")
        _issue(identity, authority, _names_in(_read_chain(identity.certificate)[0]))


def describe(identity: Identity, *, own: bool) -> CertificateView:
    chain = _read_chain(identity.certificate)
    return CertificateView(
        names=tuple(str(name.value) for name in _names_in(chain[0])),
        serial=f"{chain[0].serial_number:x}",
        issuer=chain[0].issuer.rfc4514_string(),
        expires=min(link.not_valid_after_utc for link in chain),
        fingerprint=identity.fingerprint,
        own=own,
    )


def operator_identity(certificate: Path, key: Path, hosts: Sequence[str]) -> Identity:
    """The operator's chain. Clients trust its last certificate, so a renewal by that issuer keeps working."""
    chain = _read_chain(certificate)
    if _read_key(key).public_key() != chain[0].public_key():
        raise BadInput(f"{key} is not the key of the first certificate in {certificate}.")
    for link in chain:
        start, end = link.not_valid_before_utc, link.not_valid_after_utc
        if not start <= datetime.now(UTC) <= end:
            fault = f"expired on {end:%Y-%m-%d}" if end < datetime.now(UTC) else f"starts on {start:%Y-%m-%d}"
            raise BadInput(f"{certificate}: the certificate of {link.subject.rfc4514_string()} {fault}.")
    identity = _identity(certificate, key, chain[-1])
    for host in hosts:
        try:
            _handshake(identity, str(_name(host).value))
        except ssl.SSLError as error:
            cause = error.verify_message if isinstance(error, ssl.SSLCertVerificationError) else str(error)
            names = ", ".join(str(name.value) for name in _names_in(chain[0])) or "no host"
            raise BadInput(
                f"{certificate} cannot serve {host!r}: {cause.rstrip('.')}. It names {names}."
            ) from None
    return identity


def _identity(certificate: Path, key: Path, anchor: x509.Certificate) -> Identity:
    pem = certificate_pem(anchor).decode()
    return Identity(certificate.absolute(), key.absolute(), pem, fingerprint(pem))


def _issue(identity: Identity, authority: Authority, names: Sequence[x509.GeneralName]) -> None:
    certificate, key = authority.issue(names)
    try:
        write_private(identity.key, key_pem(key))
        write_private(identity.certificate, certificate_pem(certificate) + identity.trust_pem.encode())
    except OSError as error:
        raise BadInput(
            f"cannot write a new certificate in {identity.key.parent}: {error.strerror}."
        ) from None


def _is_current(identity: Identity, names: list[x509.GeneralName]) -> bool:
    try:
        _handshake(identity, "localhost")
        server = _read_chain(identity.certificate)[0]
    except (OSError, BadInput):
        return False
    left = server.not_valid_after_utc - datetime.now(UTC)
    return set(_names_in(server)) == set(names) and left > SERVER_LIFETIME / 2


def _handshake(identity: Identity, host: str) -> None:
    """Connect in memory, so that the verdict on names and on the chain is the one that clients will reach."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key, password="")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context(identity.trust_pem).wrap_bio(down, up, server_hostname=host)
    server = context.wrap_bio(up, down, server_side=True)
    for end in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    client.do_handshake()


def _name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]").partition("%")[0]))
    with suppress(UnicodeError):
        name = host.removesuffix(".").encode("idna").decode().lower()
        if re.fullmatch(r"[a-z0-9_.-]{1,253}", name):
            return x509.DNSName(name)
    raise BadInput(f"{host!r} is neither a host name nor an IP address.")


def _names_in(certificate: x509.Certificate) -> list[x509.GeneralName]:
    try:
        return list(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    except x509.ExtensionNotFound:
        return []


def _read_chain(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(read_bytes(path, MAX_FILE_BYTES, "a PEM file"))
    except ValueError:
        raise BadInput(f"{path} holds no certificate in PEM form.") from None


def _read_key(path: Path) -> PrivateKeyTypes:
    try:
        return serialization.load_pem_private_key(
            read_bytes(path, MAX_FILE_BYTES, "a PEM file"), password=None
        )
    except TypeError:
        raise BadInput(f"{path} is encrypted. Decrypt it: openssl pkey -in KEY -out PLAIN") from None
    except (ValueError, UnsupportedAlgorithm):
        raise BadInput(f"{path} holds no private key in PEM form.") from None
