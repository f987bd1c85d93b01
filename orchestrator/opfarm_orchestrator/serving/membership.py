"""Joining and leaving a served farm: keeps the roster, the broker's users and the coordinator in step."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta

from opfarm_orchestrator.access.certificates import Identity
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.holders import Holders
from opfarm_orchestrator.access.records import Admission, Application, Invite, InviteRequest, Member
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Invitee, Roster, broker_password, digest, invite_id
from opfarm_orchestrator.capacity import most_workers
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.coordination.fleet import Presence, heartbeat_interval
from opfarm_orchestrator.serving.broker.users import Broker, username
from opfarm_orchestrator.serving.listening import ListeningClock
from opfarm_orchestrator.serving.renewal import Renewal
from opfarm_worker.link.transport import BrokerAccess
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import Heartbeat, Orders

log = logging.getLogger(__name__)

_CONTACT_SECONDS = 300.0
"""The last contact is exact in memory, and this fresh on disk, for after a restart."""


class Membership:
    def __init__(
        self,
        url: str,
        identity: Identity,
        roster: Roster,
        broker: Broker,
        coordinator: Coordinator,
        renewal: Renewal,
        clock: ListeningClock,
    ) -> None:
        self.url = url
        self.clock = clock
        self.identity = identity
        self.renewal = renewal
        self.roster = roster
        self.holders = Holders(roster.database)
        self._broker = broker
        self._coordinator = coordinator
        self._recorded: dict[str, float] = {}
        fleet = list(roster.fleet())
        for presence, broker_hash in fleet:
            presence.interval = heartbeat_interval(len(fleet))  # The last coordinator told it no more.
            broker.grant(presence.id, broker_hash)
            coordinator.enroll(presence)
        self._check_room()

    @property
    def broker_is_reachable(self) -> bool:
        return self._broker.reachable

    def invite(self, request: InviteRequest) -> Invite:
        expires = datetime.now(UTC) + timedelta(seconds=request.seconds)
        secret = self.roster.invite(request.role, request.uses, expires)
        code = Code("invite", self.url, self.identity.fingerprint, secret).encode()
        log.info(
            "invite made", extra={"invite": invite_id(secret), "role": request.role, "uses": request.uses}
        )
        return Invite(id=invite_id(secret), code=code, role=request.role, uses=request.uses, expires=expires)

    def revoke_invite(self, id: str) -> None:
        self.roster.revoke_invite(id)
        log.info("invite revoked", extra={"invite": id})

    def admit(self, role: Role, application: Application, invitee: Invitee | None = None) -> Admission:
        member, secret = self.roster.admit(role, application, invitee)
        if role is Role.WORKER:
            self._broker.grant(member.id, digest(broker_password(secret)))
            self._coordinator.enroll(Presence(member.id, member.name, application.inventory or Inventory()))
            self._check_room()
        log.info("admitted", extra={"member": member.name, "role": role})
        return Admission(
            member=member, token=Code("token", self.url, self.identity.fingerprint, secret).encode()
        )

    def remove(self, member: Member) -> None:
        self.roster.remove(member)
        if member.role is Role.WORKER:
            self._coordinator.dismiss(member.id)
            self._broker.revoke(member.id)
        log.info("removed", extra={"member": member.name, "role": member.role})

    def drain(self, worker: Member, drained: bool) -> None:
        self.roster.drain(worker, drained)
        self._coordinator.drain(worker.id, drained)

    def forget_losses(self, worker: Member) -> None:
        self._coordinator.forget_losses(worker.id)
        self.roster.record(worker.id, self._coordinator.inventory(worker.id))
        log.info("lost devices forgotten", extra={"worker": worker.name})

    def broker_for(self, worker: Member | None) -> BrokerAccess:
        """With no password: a worker derives its own."""
        return self._broker.public.model_copy(update={"username": worker and username(worker.id)})

    async def heartbeat(self, worker: Member, beat: Heartbeat) -> Orders:
        orders = self._coordinator.heartbeat(worker.id, beat)
        now = time.monotonic()
        if (
            beat.inventory
            or beat.leaving
            or now - self._recorded.setdefault(worker.id, now) > _CONTACT_SECONDS
        ):
            self._recorded[worker.id] = now
            inventory = self._coordinator.inventory(worker.id) if beat.inventory else None
            await asyncio.to_thread(self.roster.record, worker.id, inventory, datetime.now(UTC))
        return orders

    def _check_room(self) -> None:
        workers, most = len(self.roster.members(workers=True)), most_workers()
        if most is not None and workers > most:
            log.warning(
                "the limit on open files is too low for this farm; raise it (ulimit -Hn) and restart",
                extra={"workers": workers, "room_for": most},
            )
