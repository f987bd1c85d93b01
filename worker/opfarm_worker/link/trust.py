"""Trusting one farm's certificate, and no other."""

import hashlib
import re
import ssl

from opfarm_suites.errors import BadInput

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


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


def _der(pem: str) -> bytes:
    # With two allowed, a stranger's could ride along with the one whose fingerprint was checked.
    found = _CERTIFICATE.findall(pem)
    if len(found) != 1:
        raise BadInput(f"expected one PEM certificate to trust, and found {len(found)}.")
    try:
        return ssl.PEM_cert_to_DER_cert(found[0])
    except ValueError as error:
        raise BadInput(f"the certificate to trust is damaged: {error}") from None
