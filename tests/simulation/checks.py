"""What must hold, judged from what really happened and from the coordinator's SQLite file."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Outcome, RunState
from tests.simulation.scenario import COORDINATOR
from tests.simulation.world import Violation

# These restate the manual, and do not come from the code that they check.
_DEATHS_TO_GIVE_UP = 3
_SILENCE_SECONDS = 20

_HARMLESS = {
    "worker": {"full disk", "nearly full disk", "clock back", "duplicated request"},
    COORDINATOR: {"full disk", "nearly full disk", "clock back", "clock forward", "nap", "pause"},
}
"""These faults give no reason to run a case twice, or to leave a failure unconfirmed."""


@dataclass
class Facts:
    """What really happened. A cell is a run's id, a target's id and a case's position."""

    produced: dict = field(default_factory=lambda: defaultdict(list))
    """Each result that was measured for a cell, with the id of the member that measured it."""
    lost_with_slot: set = field(default_factory=set)
    """The cells that were being measured when their slot's process was killed."""
    deaths: dict = field(default_factory=lambda: defaultdict(list))
    """The times at which each worker died."""
    heard: dict = field(default_factory=lambda: defaultdict(list))
    """The times at which the coordinator answered each worker's heartbeats."""
    first_sent: dict = field(default_factory=dict)
    """When a shard first went to a worker, by run, target, shard and worker."""
    acknowledged: list = field(default_factory=list)


def require(holds, complaint):
    if not holds:
        raise Violation(complaint)


def check_acknowledged(store, batch):
    """A worker deletes its copy of a batch on the coordinator's word."""
    owed = store.pending(batch.run).get((batch.target, batch.shard), ())
    require(not set(owed) & set(batch.cases), f"job {batch.id[:6]} was acknowledged, and is not stored")


def check_leases(state):
    """Each shard that is owed is either free or leased, and each lease is in its one worker's hands."""
    backlogs = [backlog for run in state.active for backlog in state.schedule.backlogs(run)]
    for backlog in backlogs:
        require(
            sorted([*backlog.free, *backlog.leases]) == sorted(backlog.owed),
            f"{backlog.target.id} owes the shards {list(backlog.owed)}, but {list(backlog.free)} are free "
            f"and {list(backlog.leases)} leased",
        )
    given = sorted(lease.ticket.id for backlog in backlogs for lease in backlog.leases.values())
    held = sorted(lease.ticket.id for worker in state.fleet for lease in state.schedule.leases(worker))
    require(given == held, "the leases of the backlogs are not those of the workers")


def check_results(store, launch, facts, faults, now):
    run, errors = store.run(launch.name), 0
    stored = defaultdict(list)
    for batch in store.batches(run.id):
        for result in batch.results:
            stored[batch.target, result.case].append((batch, result))
    for target in run.targets:
        for position in range(sum(launch.shards)):
            cell, results = (run.id, target.id, position), stored.pop((target.id, position), [])
            require(results, f"{cell} has no result")
            # A result replaces an error, and nothing else.
            require(all(r.outcome is Outcome.ERROR for _, r in results[:-1]), f"{cell} has several results")
            batch, result = results[-1]
            if result.outcome is Outcome.ERROR:
                errors += 1
                excused = _is_excused(run, target, batch, result, facts, faults, now)
                require(excused, f"{cell} is an error by no rule: {result.detail}")
            else:
                made = (batch.member or target.id, result) in facts.produced[cell]
                require(made, f"{cell} has a result that its target never measured: {result.detail}")
    require(not stored, f"{run.id} has results that it did not ask for")
    summary = store.summary(run.id)
    total, state = len(run.targets) * sum(launch.shards), RunState.INCOMPLETE if errors else RunState.COMPLETE
    found = summary.state, summary.done, summary.errors
    require(
        found == (state, total, errors), f"{run.id} counts {found}, and holds {total} with {errors} errors"
    )


def check_thrift(store, launches, facts, faults):
    """Where nothing worse than a full disk has happened, all work was done, and done once."""
    harmful = (f.kind not in _HARMLESS[COORDINATOR if f.host == COORDINATOR else "worker"] for f in faults)
    if any(harmful) or any(facts.deaths.values()):
        return
    for cell, results in facts.produced.items():
        require(len(results) <= 1, f"{cell} was measured {len(results)} times, for no reason")
    for launch in launches:
        if launch.failing is not None:
            found = sorted((each.target, each.case, each.nature) for each in store.confirmations(launch.name))
            due = sorted((each.id, launch.failing, Nature.STEADY) for each in store.run(launch.name).targets)
            require(found == due, f"the failures of {launch.name} were not all confirmed")


def _is_excused(run, target, batch, result, facts, faults, now):
    if "lost its measuring process" in result.detail:
        return (run.id, target.id, result.case) in facts.lost_with_slot
    if not result.detail.startswith("given up"):
        return False
    for member in run.members(target):
        since = facts.first_sent.get((run.id, target.id, batch.shard, member.worker), now)
        deaths = sum(time >= since - _SILENCE_SECONDS for time in facts.deaths[member.worker])
        if target.id in run.pools:
            deaths += _silences(member.worker, since, facts, faults)
        if deaths < _DEATHS_TO_GIVE_UP:
            return False
    return True


def _silences(worker, since, facts, faults):
    """A pool takes a silent member for dead, but not if it was the coordinator that did not listen."""
    deaf = [(f.at, f.at + f.seconds) for f in faults if f.host == COORDINATOR and f.kind in ("nap", "pause")]
    count = 0
    for last, again in pairwise(facts.heard[worker]):
        unheard = sum(max(0, min(again, end) - max(last, start)) for start, end in deaf)
        count += again > since and again - last - unheard >= _SILENCE_SECONDS - 2
    return count
