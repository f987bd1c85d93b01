"""A worker claims its identity at each start, so that a copy of its home cannot work under the same name.

The home keeps the ids of its claims. A copy lacks those that the original has made since.
"""

import logging
import secrets
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from opfarm_suites.record import Record
from opfarm_worker.machine.place import Place, place_of
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.uplink import Dismissed

log = logging.getLogger(__name__)

CLAIM_HEADER = "Opfarm-Claim"
PULSE_HEADER = "Opfarm-Pulse"
"""The ids of the last heartbeat that was answered, and of this one. They expose a clone of a running VM."""
UNCLAIMED_STATUS = 409
_KEPT = 200

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Claim(Record):
    id: Id
    earlier: tuple[Id, ...] = Field(default=(), max_length=_KEPT)
    place: Place
    starting: bool = True
    """False if the process was already working when the coordinator stopped knowing it."""
    working: bool = True
    """False if it only enrolls, and no heartbeat will follow."""


class Ruling(Record):
    objection: str | None = None
    """Why this home is taken for a copy. None if the claim is granted."""


class Copied(Dismissed):
    def __init__(self, name: str, objection: str) -> None:
        super().__init__(
            f"this home is a copy of the worker {name}'s: {objection}. To enroll it as a worker of its own, "
            "get an invite with `opfarm invite`, and run `opfarm join INVITE --name NEW_NAME` here."
        )


class _History(Record):
    worker: str
    place: Place
    claims: tuple[Id, ...] = ()
    objection: str | None = None


class Claims:
    """One home's claims to one worker's identity. The caller holds the home's lock."""

    def __init__(self, home: Path, worker_id: str, name: str) -> None:
        self._home = home
        self._path = home / "claims.json"
        self._name = name
        self._history = self._read(worker_id) or _History(worker=worker_id, place=place_of(home, worker_id))

    @property
    def moved(self) -> bool:
        """Whether the home is elsewhere than when it enrolled, or last had a claim granted."""
        return not self._place().is_same(self._history.place)

    @property
    def refused(self) -> bool:
        return self._history.objection is not None

    def make(self, *, starting: bool = True, working: bool = True) -> Claim:
        """It is on disk before it is sent, so that a crash in between cannot make the home look stale."""
        if self._history.objection:
            raise Copied(self._name, self._history.objection)
        earlier = self._history.claims[-_KEPT:]
        claim = Claim(
            id=secrets.token_hex(8), earlier=earlier, place=self._place(), starting=starting, working=working
        )
        self.save(claims=(*earlier, claim.id))
        return claim

    def accept(self, claim: Claim, ruling: Ruling) -> None:
        """A copy stays one, or it would slip in while the original is switched off."""
        if ruling.objection:
            self.save(objection=ruling.objection)
            raise Copied(self._name, ruling.objection)
        if claim.place != self._history.place:
            self.save(place=claim.place)

    def save(self, **changes: object) -> None:
        self._history = self._history.model_copy(update=changes)
        try:
            write_private(self._path, self._history.model_dump_json().encode())
        except OSError as error:
            # A home that lacks its last claim is still taken in the place where it made that claim.
            log.warning("cannot keep this worker's claim", extra={"cause": str(error)})

    def _place(self) -> Place:
        return place_of(self._home, self._history.worker)

    def _read(self, worker_id: str) -> _History | None:
        try:
            history = _History.model_validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return None
        return history if history.worker == worker_id else None
