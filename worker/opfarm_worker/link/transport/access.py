"""Where the broker is, and what a worker's queue is called there."""

import re
import uuid
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from opfarm_suites.errors import BadInput, OpfarmError
from opfarm_suites.record import Record

# Kombu puts this between a queue's name and a priority. Its default cannot be written in an ACL rule.
PRIORITY_SEPARATOR = "|"


class BrokerDown(OpfarmError):
    """The broker cannot be reached, or refuses us."""


class BrokerAccess(Record):
    """A broker's address, with the credentials beside it so that the address is safe to show."""

    model_config = ConfigDict(hide_input_in_errors=True)

    url: str
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    trust_pem: str | None = Field(default=None, repr=False)
    server_name: str | None = None
    """The name that the certificate must hold, where that is not the URL's host."""

    @field_validator("url")
    @classmethod
    def _is_plain_address(cls, url: str) -> str:
        if not re.fullmatch(r"memory://\w*|rediss?://[^\s@/?#]+(/[0-9]*)?", url):
            raise ValueError("expected redis://HOST[:PORT][/DB] or the same with rediss, without credentials")
        try:
            parts = urlsplit(url)
            usable = parts.scheme == "memory" or (parts.hostname and parts.port != 0)
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("expected a host, and a port from 1 to 65535")
        return url

    @property
    def in_memory(self) -> bool:
        return self.url.startswith("memory:")

    @property
    def tls(self) -> bool:
        return self.url.startswith("rediss:")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 6379

    @property
    def database(self) -> int:
        return int(urlsplit(self.url).path.strip("/") or 0)


def private_memory() -> BrokerAccess:
    """An in-memory broker with queues of its own, for when one process uses a worker id twice at once."""
    return BrokerAccess(url=f"memory://{uuid.uuid4().hex}")


def queue_name(worker_id: str) -> str:
    # The name goes into ACL patterns, where a glob character would reach a peer's queue.
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", worker_id):
        raise BadInput(f"the worker id {worker_id!r} may hold only letters, digits, '_', '.' and '-'.")
    return f"jobs:{worker_id}"
