"""A Redis connection that trusts only the farm's certificate, and whose failures name their cause."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis

from opfarm_worker.link.transport.access import BrokerAccess, BrokerDown
from opfarm_worker.link.trust import client_context, wrong_date
from opfarm_worker.machine.macos import blocked_network

TIMEOUTS = {"socket_timeout": 4, "socket_connect_timeout": 3}


class PinnedConnection(redis.SSLConnection):
    """redis-py can only add an anchor to the system's authorities. Here it replaces them."""

    def __init__(self, *, access: BrokerAccess, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._access = access

    def _wrap_socket_with_ssl(self, sock: socket.socket) -> ssl.SSLSocket:
        trust_pem = self._access.trust_pem
        context = client_context(trust_pem) if trust_pem else ssl.create_default_context()
        return context.wrap_socket(sock, server_hostname=self._access.server_name or self.host)


@contextmanager
def connected(access: BrokerAccess) -> Iterator[redis.Redis]:
    """A client for the length of the block. Any failure of Redis leaves it as a BrokerDown."""
    options: dict[str, Any] = {**TIMEOUTS, "access": access} if access.tls else TIMEOUTS
    pool = redis.ConnectionPool(
        connection_class=PinnedConnection if access.tls else redis.Connection,
        host=access.host,
        port=access.port,
        db=access.database,
        username=access.username,
        password=access.password,
        decode_responses=True,
        protocol=2,
        **options,
    )
    try:
        yield redis.Redis(connection_pool=pool)
    except (redis.RedisError, OSError) as error:
        raise broker_down(access, error) from None
    finally:
        pool.disconnect()


def broker_down(access: BrokerAccess, error: BaseException) -> BrokerDown:
    cause = _cause(error)
    if access.password:
        # A server that does not know a command quotes its arguments.
        cause = cause.replace(access.password, "***")
    return BrokerDown(f"cannot use the broker at {access.host} port {access.port}: {cause}")


def _cause(error: BaseException) -> str:
    link: BaseException | None = error
    while link:
        match link:
            case ssl.SSLCertVerificationError():
                return (
                    wrong_date(link) or f"its certificate is not trusted ({link.verify_message.rstrip('.')})"
                )
            case redis.AuthenticationError():
                return "it refused the user name or password"
            case ConnectionRefusedError():
                return "the connection was refused"
            case socket.gaierror():
                return "the host name does not resolve"
            case TimeoutError() | redis.TimeoutError():
                return "no answer in time, as when a firewall blocks the port"
            case OSError() if advice := blocked_network(link):
                return advice
        link = link.__cause__ or link.__context__
    return str(error).rstrip(".") or type(error).__name__
