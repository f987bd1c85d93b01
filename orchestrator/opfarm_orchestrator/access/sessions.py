"""Browsers' sessions, and the links that start one. Each stands for a member, and ends when that does."""

import secrets
import time
from contextlib import suppress
from importlib.resources import files

from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.access.roster import Denied, Roster, digest
from opfarm_results.store.database import StorageError, statements

SESSION_SECONDS = 30 * 86400
LINK_SECONDS = 300
LINK_PREFIX = "opfarm-link-"

_SQL = statements(files(__package__) / "sessions.sql")


class Sessions:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._links: dict[str, tuple[str, float]] = {}
        self._unstored: dict[str, tuple[str, float]] = {}
        """The member and the end of each session that was opened or closed while the disk was full."""

    def open(self, member: Member) -> str:
        secret, now = secrets.token_urlsafe(32), time.time()
        hashed, expires, database = digest(secret), now + SESSION_SECONDS, self._roster.database
        database.write_when_possible("forget sessions", _SQL["forget"], (now,))
        if not database.write_when_possible(hashed, _SQL["put"], (hashed, member.id, expires)):
            self._unstored[hashed] = member.id, expires
        return secret

    def member(self, secret: str) -> Member:
        hashed, now = digest(secret), time.time()
        if hashed in self._unstored:
            member_id, expires = self._unstored[hashed]
            if expires > now:
                return self._standing(member_id)
        else:
            with self._roster.database.reading() as c:
                if row := c.execute(_SQL["member"], (hashed, now)).fetchone():
                    return self._standing(row["member"])
        raise Denied("this session has ended. Log in again.")

    def close(self, secret: str) -> None:
        hashed, database = digest(secret), self._roster.database
        # This comes first, since it also keeps a session that still waits for room from being stored.
        if not (deleted := database.write_when_possible(hashed, _SQL["delete"], (hashed,))):
            with suppress(StorageError):  # With the reserve spent, the session still ends in memory.
                database.write_now(_SQL["delete"], (hashed,))
        if hashed in self._unstored or not deleted:
            self._unstored[hashed] = "", 0.0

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
