"""Trusting one farm's certificate, and no other."""

import hashlib
import re
import ssl
from datetime import UTC, datetime

from opfarm_suites.errors import BadInput

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_NOT_YET_VALID, _EXPIRED = 9, 10  # X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED


class _Socket(ssl.SSLSocket):
    """Python 3.11.7 leaves the socket open when the peer has reset it just before the handshake."""

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        try:
            return super().recv(buflen, flags)
        except ConnectionError:
            if self.version() is None:
                self.close()
            raise


def fingerprint(pem: str) -> str:
    """The SHA-256 of the certificate's DER form, in hex."""
    return hashlib.sha256(_der(pem)).hexdigest()


def client_context(trust_pem: str) -> ssl.SSLContext:
    """A context that verifies host names and has this anchor in place of the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslsocket_class = _Socket
    # An operator's chain usually ends at an intermediate, not at a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=_der(trust_pem))
    except (ssl.SSLError, ValueError) as error:
        raise BadInput(f"the certificate to trust is damaged: {error}") from None
    return context


def wrong_date(error: ssl.SSLCertVerificationError) -> str | None:
    """Says so if the certificate was refused for its dates, which is usually the fault of a clock."""
    clock = f"this machine's clock, which reads {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    if error.verify_code == _NOT_YET_VALID:
        return f"its certificate is not yet valid by {clock}. Set this clock, or else the coordinator's"
    if error.verify_code == _EXPIRED:
        return f"its certificate has expired by {clock}. Set this clock, or else renew the certificate"
    return None


def _der(pem: str) -> bytes:
    # With two allowed, a stranger's could ride along with the one whose fingerprint was checked.
    found = _CERTIFICATE.findall(pem)
    if len(found) != 1:
        raise BadInput(f"expected one PEM certificate to trust, and found {len(found)}.")
    try:
        return ssl.PEM_cert_to_DER_cert(found[0])
    except ValueError as error:
        raise BadInput(f"the certificate to trust is damaged: {error}") from None
