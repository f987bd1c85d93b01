"""What is said and kept about invites and members."""

import operator
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from opfarm_orchestrator.access.roles import Role
from opfarm_suites.record import Record
from opfarm_worker.link.https import Login
from opfarm_worker.link.transport import BrokerAccess
from opfarm_worker.protocol.environments import Permission
from opfarm_worker.protocol.inventory import Inventory


def _plain(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("a name has no control characters, and no space at either end")
    return name


Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_plain)]


class Health(Record):
    certificate: str
    """The anchor that clients trust once it matches the fingerprint in their invite."""
    detail: str = Field(default="", exclude_if=operator.not_)
    """What keeps runs from going on, if anything does."""


class CertificateView(Record):
    names: tuple[str, ...]
    serial: str
    issuer: str
    expires: datetime
    """The earliest end in its chain."""
    fingerprint: str
    """The SHA-256 of the anchor that machines trust, which a renewal keeps."""
    own: bool
    """Whether the farm's own authority issued it, and not the operator's."""


class InviteRequest(Record):
    role: Role = Role.WORKER
    uses: int = Field(default=1, ge=1, le=10_000)
    seconds: float = Field(default=3600, gt=0, le=30 * 86400)


class OpenInvite(Record):
    id: str
    role: Role
    uses: int
    """Those that are left."""
    expires: datetime


class Invite(OpenInvite):
    code: str = Field(repr=False)
    """Shown this once: the coordinator keeps only its hash."""


class Welcome(Record):
    """What an invite is for. Asking does not spend it."""

    role: Role
    broker: BrokerAccess


class Application(Record):
    name: Name
    insist: bool = False
    """Refuse a name that is taken, and do not number it."""
    inventory: Inventory | None = None


class TokenRequest(Record):
    name: Name
    role: Literal[Role.OPERATOR, Role.LAUNCHER, Role.VIEWER] = Role.OPERATOR


class Member(Record):
    """A worker, or a login of a person or of CI."""

    id: str
    name: str
    role: Role
    created: datetime


class Admission(Record):
    member: Member
    token: str = Field(repr=False)
    """Shown this once: the coordinator keeps only its hash."""


class LoginLink(Record):
    path: str = Field(repr=False)
    """Its code is in the fragment, which no server or proxy logs."""
    seconds: int


class SavedLogin(Record):
    format: Literal[1] = 1
    login: Login


class SavedWorker(SavedLogin):
    id: str
    name: str
    backends: tuple[str, ...] = ()
    tags: dict[str, str] = Field(default_factory=dict)
    slots: int | None = None
    allows: tuple[Permission, ...] = ()
