"""Whether an operator's server lets in callers who know no password, and what would close it."""

import secrets
import shlex
from urllib.parse import urlsplit

from redis import AuthenticationError, ResponseError

from opfarm_worker.link.transport import BrokerAccess
from opfarm_worker.link.transport.redis_client import connected

_DEFAULT = "default"


def opening(admin: BrokerAccess) -> str | None:
    """None for a server that is closed. Raises BrokerDown if it is unreachable."""
    account = admin.username or _DEFAULT
    # Database 0, since a user with few rights may not select another.
    stranger = BrokerAccess(url=urlsplit(admin.url)._replace(path="").geturl(), trust_pem=admin.trust_pem)
    login: list[str] = []
    with connected(stranger) as client:
        try:
            client.acl_users()
        except AuthenticationError:
            return _open_account(admin, stranger) if account != _DEFAULT else None
        except ResponseError:  # It let the stranger in, but not as an administrator.
            if account != _DEFAULT:
                if _default_is_powerless(admin):
                    return _open_account(admin, stranger)
                login = ["--user", account, "--askpass"]
    if account == _DEFAULT:
        return _advice(admin, _DEFAULT, ["resetpass", ">NEW_PASSWORD"], login)
    return _advice(admin, _DEFAULT, ["off"], login)


def _open_account(admin: BrokerAccess, stranger: BrokerAccess) -> str | None:
    """A `nopass` user takes any password, so the URL's own would seem to protect it."""
    with connected(stranger) as client:
        try:
            client.auth(secrets.token_hex(16), admin.username)
        except (AuthenticationError, ResponseError):
            return None
    account = str(admin.username)
    return _advice(admin, account, ["resetpass", ">NEW_PASSWORD"], ["--user", account, "--askpass"])


def _default_is_powerless(admin: BrokerAccess) -> bool:
    with connected(admin) as client:
        try:
            users = client.acl_list()
        except ResponseError:
            return False
    [rules] = (str(line).split() for line in users if str(line).startswith(f"user {_DEFAULT} "))
    return not any(rule.lstrip("(").startswith("+") for rule in rules)


def _advice(admin: BrokerAccess, user: str, rules: list[str], login: list[str]) -> str:
    client = ["redis-cli", *(["--tls"] if admin.tls else []), "-h", admin.host, "-p", str(admin.port)]
    command = shlex.join([*client, *login, "ACL", "SETUSER", user, *rules])
    if admin.trust_pem:
        command = command.replace("--tls", "--tls --cacert BROKER_CA_FILE", 1)
    then = "" if rules == ["off"] else ", and put that password into the broker's URL"
    return (
        f"the broker at {admin.host} port {admin.port} is open: its {user} user needs no password, so anyone "
        f"who reaches it can read and forge jobs. Close it with `{command}`{then}. "
        "Make that last with CONFIG REWRITE, or ACL SAVE if the server has an ACL file."
    )
