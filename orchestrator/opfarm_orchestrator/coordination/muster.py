"""Which of a lane's members can work, and what a run's progress therefore looks like."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opfarm_orchestrator.coordination.active_run import ActiveRun
from opfarm_orchestrator.coordination.fleet import Obstacle, Presence
from opfarm_orchestrator.coordination.schedule import Lane
from opfarm_orchestrator.protocol import WorkerProgress
from opfarm_results.records.records import Target

_RANKS = {obstacle: rank for rank, obstacle in enumerate(Obstacle)}


@dataclass(frozen=True)
class Stall:
    """Why no member can work: the obstacle of the one that is likeliest to come back."""

    member: Target
    obstacle: Obstacle


def muster(lane: Lane, fleet: Mapping[str, Presence], now: float) -> Stall | None:
    """Tells the lane whom it can count on. If that is nobody, returns why."""
    able: dict[str, int] = {}
    stalls = []
    for worker_id, member in lane.members.items():
        if (presence := fleet.get(worker_id)) is None:
            stalls.append(Stall(member, Obstacle.REMOVED))
        elif lane.deaths and lane.shuns(worker_id):
            stalls.append(Stall(member, Obstacle.DIES))
        elif obstacle := presence.barrier(member, now) or presence.trouble:
            stalls.append(Stall(member, obstacle))
        elif presence.beat:
            able[worker_id] = presence.beat.slots
    lane.count_on(able)
    absent = (fleet.get(stall.member.worker_id) for stall in stalls)
    lane.gathering = len(lane.members) > 1 and any(each and each.expected(now) for each in absent)
    return None if able else min(stalls, key=lambda stall: _RANKS[stall.obstacle])


def progress_of(
    active: ActiveRun, lanes: Iterable[Lane], fleet: Mapping[str, Presence], now: float, *, confirming: bool
) -> tuple[WorkerProgress, ...]:
    """Pools count as one worker, since no member owes any part of their work."""
    total = active.run.totals(active.starts[-1])
    left: Counter[str] = Counter()
    waits = dict.fromkeys(total, "failures are being confirmed" if confirming else "")
    for lane in lanes:
        left[lane.target.worker] += lane.left
        if stall := muster(lane, fleet, now):
            who = "" if stall.member is lane.target else f"no member can work; {stall.member.worker}: "
            waits[lane.target.worker] = who + stall.obstacle
    return tuple(
        WorkerProgress(worker=name, done=count - left[name], total=count, waiting_for=waits[name])
        for name, count in total.items()
    )
