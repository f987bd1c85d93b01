"""Gives a running coordinator and its broker a new certificate. Connections that are open stay so."""

import logging
import ssl
import threading

from opfarm_orchestrator.access import certificates
from opfarm_orchestrator.access.certificates import Identity
from opfarm_orchestrator.access.records import CertificateView
from opfarm_orchestrator.serving.broker.users import Broker
from opfarm_suites.errors import BadInput

log = logging.getLogger(__name__)


class Renewal:
    """`host` is the advertised one. Without `own`, the identity's files are the operator's."""

    def __init__(self, identity: Identity, host: str, broker: Broker, *, own: bool) -> None:
        self.served = certificates.describe(identity, own=own)
        """An operator's files may already hold another."""
        self._identity = identity
        self._host = host
        self._broker = broker
        self._renewed: ssl.SSLContext | None = None
        self._lock = threading.Lock()

    def choose(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        """The API's `sni_callback`, since a context that is in use cannot safely take another key."""
        if self._renewed:
            connection.context = self._renewed

    def renew(self) -> CertificateView:
        with self._lock:
            if self.served.own:
                certificates.reissue(self._identity)
            else:
                self._check_operator_files()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._identity.certificate, self._identity.key)
            self._broker.reload_certificate()
            self._renewed, self.served = context, certificates.describe(self._identity, own=self.served.own)
            log.info("certificate renewed", extra={"expires": self.served.expires})
            return self.served

    def _check_operator_files(self) -> None:
        path = self._identity.certificate
        found = certificates.operator_identity(path, self._identity.key, [self._host])
        if found.fingerprint != self._identity.fingerprint:
            raise BadInput(
                f"{path} now ends with another certificate than the one that the farm's machines trust, "
                "so each would have to join again. Put back a chain that ends as before."
            )
        if certificates.describe(found, own=False) == self.served:
            raise BadInput(
                f"{path} still holds the certificate that is served. Have its issuer renew it first."
            )
