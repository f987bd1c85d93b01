"""Browsers' sessions, and the links that start one. Each stands for a member, and ends when that does."""

import secrets
import time
from importlib.resources import files

from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.access.roster import Denied, Roster, digest
from opfarm_results.store.database import statements

SESSION_SECONDS = 30 * 86400
LINK_SECONDS = 300
LINK_PREFIX = "opfarm-link-"

_SQL = statements(files(__package__) / "sessions.sql")


class Sessions:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._links: dict[str, tuple[str, float]] = {}

    def open(self, member: Member) -> str:
        secret, now = secrets.token_urlsafe(32), time.time()
        with self._roster.database.transaction() as c:
            c.execute(_SQL["forget"], (now,))
            c.execute(_SQL["put"], (digest(secret), member.id, now + SESSION_SECONDS))
        return secret

    def member(self, secret: str) -> Member:
        with self._roster.database.reading() as c:
            row = c.execute(_SQL["member"], (digest(secret), time.time())).fetchone()
        if row is None:
            raise Denied("this session has ended. Log in again.")
        return self._standing(row["member"])

    def close(self, secret: str) -> None:
        with self._roster.database.transaction() as c:
            c.execute(_SQL["delete"], (digest(secret),))

    def link(self, member: Member) -> str:
        code, now = LINK_PREFIX + secrets.token_urlsafe(32), time.time()
        for hashed, (_, expires) in list(self._links.items()):
            if expires <= now:
                self._links.pop(hashed, None)
        self._links[digest(code)] = member.id, now + LINK_SECONDS
        return code

    def redeem(self, code: str) -> Member:
        member_id, expires = self._links.pop(digest(code), ("", 0.0))
        if expires <= time.time():
            raise Denied("this link has been used, or has expired. `opfarm open` prints another.")
        return self._standing(member_id)

    def _standing(self, member_id: str) -> Member:
        for member in self._roster.members(workers=False):
            if member.id == member_id:
                return member
        raise Denied("this login was revoked. Get a new invite or token from the farm's operator.")
