"""A broker that the operator runs."""

import secrets
from urllib.parse import unquote

from pydantic import ValidationError
from redis import ResponseError

from opfarm_orchestrator.serving.broker.openness import opening
from opfarm_orchestrator.serving.broker.users import OLDEST_VERSION, Broker, create_user, drop_user
from opfarm_suites.errors import BadInput
from opfarm_worker.link.transport import BrokerAccess, BrokerDown
from opfarm_worker.link.transport.redis_client import connected

RIGHTS = "~jobs:* +ping +select +info +acl|setuser +acl|deluser +lpush +del +multi +exec"
"""All that the coordinator's account needs, as Redis's ACL rules."""


class ExternalBroker(Broker):
    """Workers reach it at the URL's host. Without `trust_pem`, rediss uses the system's authorities."""

    def __init__(self, url: str, *, trust_pem: str | None = None) -> None:
        admin = _parse(url, trust_pem)
        super().__init__(admin, BrokerAccess(url=admin.url, trust_pem=trust_pem))

    def start(self) -> None:
        """Raises BrokerDown if the server is unreachable, and BadInput if it will not do."""
        server = f"the broker at {self.admin.host} port {self.admin.port}"
        if advice := opening(self.admin):
            raise BadInput(advice)
        with connected(self.admin) as client:
            try:
                client.ping()
                version = str(client.info("server")["redis_version"])
                if int(version.partition(".")[0]) < OLDEST_VERSION:
                    raise BadInput(
                        f"{server} is Redis {version}; it must be {OLDEST_VERSION} or later, or Valkey."
                    )
                trial = f"trial-{secrets.token_hex(8)}"
                create_user(client, trial, secrets.token_hex(32), self.admin.database)
                drop_user(client, trial)
            except ResponseError as error:
                raise BadInput(
                    f"cannot make users on {server}, and each worker needs its own. Use an account "
                    f"with the rights {RIGHTS}. The server said: {error}"
                ) from None
        super().start()

    def _check_server(self) -> None:
        """A restart opens a server again that was closed only in its memory."""
        if advice := opening(self.admin):
            raise BrokerDown(advice)


def _parse(url: str, trust_pem: str | None) -> BrokerAccess:
    scheme, _, rest = url.strip().partition("://")
    credentials, _, address = rest.rpartition("@")
    username, _, password = credentials.partition(":")
    usage = BadInput(
        "the broker's URL must be rediss://[USER:PASSWORD@]HOST[:PORT][/DB], or redis:// for no TLS."
    )
    if scheme.lower() not in ("redis", "rediss") or (credentials and not password):
        raise usage
    try:
        access = BrokerAccess(
            url=f"{scheme.lower()}://{address}",
            username=unquote(username) or None,
            password=unquote(password) or None,
            trust_pem=trust_pem,
        )
    except ValidationError:
        raise usage from None
    if trust_pem and not access.tls:
        raise BadInput("a certificate to trust was given, but the broker's URL is redis://. Use rediss://.")
    return access
