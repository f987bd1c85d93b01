"""The farm's members and invites. Only the serving process opens it, so members are also kept in memory."""

import hashlib
import secrets
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from sqlite3 import Connection

from opfarm_orchestrator.access.records import Application, Member, OpenInvite
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster_database import Lender, RosterDatabase
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_results.store.database import statements
from opfarm_suites.errors import BadInput, OpfarmError, unknown
from opfarm_worker.protocol.inventory import Inventory

_SQL = statements(files(__package__) / "roster.sql")
_ID_LENGTH = 12
_REMEMBER_INVITES = 30 * 86400
"""For this long an expired invite is called expired, and not unknown."""


class Denied(OpfarmError):
    """The credential is no good."""


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def invite_id(secret: str) -> str:
    return digest(secret)[:_ID_LENGTH]


def broker_password(secret: str) -> str:
    """Derived one way, so that whoever runs the broker cannot use it at the API."""
    return digest(f"broker:{secret}")


@dataclass(frozen=True)
class Invitee:
    role: Role
    secret_hash: str


class Roster:
    def __init__(self, home: Path, lending_reserve: Lender = nullcontext) -> None:
        self.database = RosterDatabase(home, lending_reserve)
        """It also holds browsers' sessions."""
        self._lock = threading.Lock()
        self._members: dict[str, Member] = {}
        self._removed: dict[str, Member] = {}
        with self.database.transaction() as c:
            c.execute(_SQL["forget_invites"], (time.time() - _REMEMBER_INVITES,))
            for row in c.execute(_SQL["members"]):
                member = Member(
                    id=row["id"], name=row["name"], role=row["role"], created=_when(row["created"])
                )
                (self._removed if row["removed"] else self._members)[row["secret_hash"]] = member

    def close(self) -> None:
        self.database.close()

    def member(self, secret: str) -> Member:
        if member := self._members.get(hashed := digest(secret)):
            return member
        if (gone := self._removed.get(hashed)) is None:
            raise Denied(
                "the farm does not know this credential. Get an invite or a token from its operator."
            )
        if gone.role is Role.WORKER:
            raise Denied(
                f"the worker {gone.name} was removed from the farm. To come back, join with a new invite."
            )
        raise Denied(
            f"the login {gone.name} was revoked. Get a new invite or token from the farm's operator."
        )

    def invitee(self, secret: str) -> Invitee:
        with self.database.reading() as c:
            return Invitee(_open_invite(c, digest(secret)), digest(secret))

    def invite(self, role: Role, uses: int, expires: datetime) -> str:
        secret = secrets.token_urlsafe(32)
        with self.database.transaction() as c:
            c.execute(_SQL["put_invite"], (digest(secret), role.value, uses, expires.timestamp()))
        return secret

    def invites(self) -> list[OpenInvite]:
        with self.database.reading() as c:
            rows = c.execute(_SQL["open_invites"], (time.time(),)).fetchall()
        return [
            OpenInvite(
                id=row["secret_hash"][:_ID_LENGTH],
                role=row["role"],
                uses=row["uses_left"],
                expires=_when(row["expires"]),
            )
            for row in rows
        ]

    def revoke_invite(self, id: str) -> None:
        if not self.database.write_now(_SQL["revoke_invite"], (_ID_LENGTH, id)):
            raise unknown("invite", id, (invite.id for invite in self.invites()))

    def admit(
        self, role: Role, application: Application, invitee: Invitee | None = None
    ) -> tuple[Member, str]:
        """A new member and its secret. The invite is spent only if all goes well."""
        secret = secrets.token_urlsafe(32)
        inventory = application.inventory.model_dump_json() if application.inventory else None
        with self._lock:
            with self.database.transaction() as c:
                if invitee:
                    _open_invite(c, invitee.secret_hash)
                    c.execute(_SQL["spend_invite"], (invitee.secret_hash,))
                name = self._free_name(application, workers=role is Role.WORKER)
                member = Member(id=secrets.token_hex(8), name=name, role=role, created=datetime.now(UTC))
                hashes = digest(secret), digest(broker_password(secret))
                row = (member.id, name, role.value, member.created.timestamp(), *hashes, inventory)
                c.execute(_SQL["put_member"], row)
            self._members[digest(secret)] = member
        return member, secret

    def members(self, *, workers: bool) -> list[Member]:
        return [member for member in list(self._members.values()) if (member.role is Role.WORKER) == workers]

    def find(self, name: str, *, workers: bool) -> Member:
        members = self.members(workers=workers)
        for member in members:
            if name in (member.id, member.name):
                return member
        raise unknown("worker" if workers else "login", name, (member.name for member in members))

    def remove(self, member: Member) -> None:
        with self._lock:
            self.database.write_now(_SQL["remove"], (member.id,))
            for hashed in [hashed for hashed, other in self._members.items() if other.id == member.id]:
                self._removed[hashed] = self._members.pop(hashed)

    def drain(self, member: Member, drained: bool) -> None:
        self.database.write_now(_SQL["drain"], (drained, member.id))

    def is_drained(self, member: Member) -> bool | None:
        """None if it was removed."""
        with self.database.reading() as c:
            row = c.execute(_SQL["drained"], (member.id,)).fetchone()
        return bool(row["drained"]) if row else None

    def record(self, worker_id: str, inventory: Inventory | None, contact: datetime | None = None) -> None:
        """What is None stays as it was. Each worker tells it all again to a new coordinator."""
        row = contact and contact.timestamp(), inventory and inventory.model_dump_json(), worker_id
        key = "record", worker_id, inventory is None, contact is None
        self.database.write_when_possible(key, _SQL["record"], row)

    def fleet(self) -> list[tuple[Presence, str]]:
        """Each worker as it was last known, with the hash of its broker password."""
        with self.database.reading() as c:
            rows = c.execute(_SQL["members"]).fetchall()
        return [
            (
                Presence(
                    row["id"],
                    row["name"],
                    Inventory.model_validate_json(row["inventory"] or "{}"),
                    drained=bool(row["drained"]),
                    last_contact=row["last_contact"] and _when(row["last_contact"]),
                ),
                row["broker_hash"],
            )
            for row in rows
            if row["role"] == Role.WORKER and not row["removed"]
        ]

    def _free_name(self, application: Application, *, workers: bool) -> str:
        wanted = application.name
        taken = {member.name.casefold() for member in self.members(workers=workers)}
        if wanted.casefold() not in taken:
            return wanted
        if application.insist:
            raise BadInput(f"the farm already has a {'worker' if workers else 'login'} named {wanted!r}")
        return next(name for n in count(2) if (name := f"{wanted}-{n}").casefold() not in taken)


def _open_invite(c: Connection, secret_hash: str) -> Role:
    row = c.execute(_SQL["invite"], (secret_hash,)).fetchone()
    if row is None:
        problem = "the farm does not know this invite, or it was revoked"
    elif row["uses_left"] <= 0:
        problem = "this invite is spent: it has already been used"
    elif row["expires"] <= time.time():
        problem = f"this invite expired at {_when(row['expires']):%Y-%m-%d %H:%M} UTC"
    else:
        return Role(row["role"])
    raise Denied(f"{problem}. Ask the farm's operator for another from `opfarm invite`.")


def _when(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
