"""Which process holds each worker's identity. A restart takes it over, and a copy of the home does not."""

import asyncio
import logging
import math
import threading
import time
from dataclasses import dataclass
from importlib.resources import files

from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.access.roster_database import RosterDatabase
from opfarm_orchestrator.coordination.fleet import OFFLINE_SECONDS
from opfarm_results.store.database import statements
from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import Record
from opfarm_worker.link.claims import Claim, Ruling
from opfarm_worker.machine.place import Place

log = logging.getLogger(__name__)

_SQL = statements(files(__package__) / "holders.sql")
_POLL_SECONDS = 0.1


class Unclaimed(OpfarmError):
    """The request is not from the process that holds the identity. Its sender may make a new claim."""


class _Grant(Record):
    claim: str
    place: Place
    left: bool


@dataclass
class _Holder:
    grant: _Grant
    heard: float = -math.inf
    pulse: str | None = None
    pulse_came: float = -math.inf
    alive: float = -math.inf
    """It was running at this time, since it has heard an answer that was given then."""


class Holders:
    """This guards against a mistake and not an attack: a copy has the worker's secret, and could lie."""

    def __init__(self, database: RosterDatabase, *, patience: float = OFFLINE_SECONDS) -> None:
        """`patience` is how long a holder must have been silent before it is taken for dead."""
        self._db = database
        self._patience = patience
        self._writing = threading.Lock()
        with database.reading() as c:
            rows = c.execute(_SQL["holders"]).fetchall()
        now = time.monotonic()  # Any of them may have gone on working while the coordinator was away.
        self._holders = {row["id"]: _Holder(_Grant.model_validate_json(row["holder"]), now) for row in rows}

    def objection(self, worker_id: str, claim: Claim) -> str | None:
        """What shows the claimant to be a copy, whether or not the holder is running."""
        if (holder := self._holders.get(worker_id)) is None or holder.grant.claim == claim.id:
            return None
        if claim.place.is_other_machine(holder.grant.place):
            return "that worker is another machine"
        # In the very same place, a home that has fallen behind was restored from a backup or a snapshot.
        if holder.grant.claim not in claim.earlier and not claim.place.is_same(holder.grant.place):
            return "that worker has been started elsewhere since the copy was made"
        return None

    async def rule(self, worker: Member, claim: Claim) -> Ruling:
        """Where the holder may still be running, this waits for its silence, or for two more heartbeats.

        One would prove nothing: the network may bring the last one of a process that has died.
        """
        asked = time.monotonic()
        while not (objection := self.objection(worker.id, claim)):
            holder = self._holders.get(worker.id)
            if holder is None or self._gives_way(holder, claim):
                grant = _Grant(claim=claim.id, place=claim.place, left=not claim.working)
                self._holders[worker.id] = _Holder(grant)
                await asyncio.to_thread(self._store, worker.id)
                return Ruling()
            if holder.alive > asked:
                objection = "that worker is running elsewhere"
                break
            await asyncio.sleep(_POLL_SECONDS)
        log.warning("refused a copy of a worker's home", extra={"worker": worker.name, "cause": objection})
        return Ruling(objection=objection)

    async def hear(self, worker_id: str, claim_id: str, pulse: str, *, leaving: bool) -> None:
        """A heartbeat. One that got no answer is repeated with the same pulse."""
        holder = self.check(worker_id, claim_id)
        answered, _, this = pulse.partition(" ")
        if holder.pulse not in (None, answered, this):
            raise Unclaimed("another process sends this worker's heartbeats")
        holder.heard = time.monotonic()
        if this != holder.pulse:
            holder.alive, holder.pulse_came, holder.pulse = holder.pulse_came, holder.heard, this
        if leaving:
            holder.grant = holder.grant.model_copy(update={"left": True})
            await asyncio.to_thread(self._store, worker_id)

    def _gives_way(self, holder: _Holder, claim: Claim) -> bool:
        grant = holder.grant
        # A new process that has the lock which the holder had proves that the holder has ended.
        ended = grant.left or (claim.starting and claim.place.shares_lock(grant.place))
        return ended or grant.claim == claim.id or time.monotonic() - holder.heard >= self._patience

    def check(self, worker_id: str, claim_id: str) -> _Holder:
        """Raises Unclaimed unless that claim holds the worker's identity."""
        holder = self._holders.get(worker_id)
        if holder is None or holder.grant.claim != claim_id:
            raise Unclaimed("another start of this worker holds its identity")
        return holder

    def _store(self, worker_id: str) -> None:
        """Should a grant be lost, its worker claims again, and shows the claims that went before."""
        with self._writing:
            row = self._holders[worker_id].grant.model_dump_json(), worker_id
            self._db.write_when_possible(("holder", worker_id), _SQL["put"], row)
