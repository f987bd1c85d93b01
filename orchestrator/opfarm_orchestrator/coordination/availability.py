"""Which of a backlog's members can work, and what a run's progress therefore looks like."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opfarm_orchestrator.coordination.active_run import ActiveRun
from opfarm_orchestrator.coordination.fleet import Obstacle, Presence
from opfarm_orchestrator.coordination.schedule import Backlog
from opfarm_orchestrator.protocol import WorkerProgress
from opfarm_results.records.records import Target

_RANKS = {obstacle: rank for rank, obstacle in enumerate(Obstacle)}


@dataclass(frozen=True)
class Stall:
    """Why no member can work: the obstacle of the one that is likeliest to come back."""

    member: Target
    obstacle: Obstacle


def check_members(backlog: Backlog, fleet: Mapping[str, Presence], now: float) -> Stall | None:
    """Tells the backlog whom it can count on. If that is nobody, returns why."""
    able: dict[str, int] = {}
    stalls = []
    for worker_id, member in backlog.members.items():
        if (presence := fleet.get(worker_id)) is None:
            stalls.append(Stall(member, Obstacle.REMOVED))
        elif backlog.deaths and backlog.shuns(worker_id):
            stalls.append(Stall(member, Obstacle.DIES))
        elif obstacle := presence.barrier(member, now) or presence.trouble:
            stalls.append(Stall(member, obstacle))
        elif presence.beat:
            able[worker_id] = presence.beat.slots
    backlog.count_on(able)
    absent = (fleet.get(stall.member.worker_id) for stall in stalls)
    backlog.gathering = len(backlog.members) > 1 and any(each and each.expected(now) for each in absent)
    return None if able else min(stalls, key=lambda stall: _RANKS[stall.obstacle])


def progress_of(
    active: ActiveRun,
    backlogs: Iterable[Backlog],
    fleet: Mapping[str, Presence],
    now: float,
    *,
    confirming: bool,
) -> tuple[WorkerProgress, ...]:
    """Pools count as one worker, since no member owes any part of their work."""
    total = active.run.totals(active.starts[-1])
    left: Counter[str] = Counter()
    waits = dict.fromkeys(total, "failures are being confirmed" if confirming else "")
    for backlog in backlogs:
        left[backlog.target.worker] += backlog.left
        if stall := check_members(backlog, fleet, now):
            who = "" if stall.member is backlog.target else f"no member can work; {stall.member.worker}: "
            waits[backlog.target.worker] = who + stall.obstacle
    return tuple(
        WorkerProgress(worker=name, done=count - left[name], total=count, waiting_for=waits[name])
        for name, count in total.items()
    )
