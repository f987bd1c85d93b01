"""The targets that runs should have had, and lacked because their workers were offline."""

from collections.abc import Iterator, Sequence, Set

from opfarm_results.judging.selectors import fits
from opfarm_results.matrix.merging import MergedCases
from opfarm_results.records.records import Run, Target
from opfarm_suites.tensor import Array


def absent_targets(
    runs: Sequence[Run], merged: MergedCases, answered: Set[tuple[int, str]], wanted: Array, on: Sequence[str]
) -> Iterator[Target]:
    """Yields the absent targets that `on` chooses, unless later runs gave them all that they missed.

    `runs` has the oldest first, and `answered` is as in `Overlay`.
    """
    took_part = [_took_part(number, run, answered) for number, run in enumerate(runs)]
    for number, run in enumerate(runs):
        for target in _lacked(run, took_part[number]):
            owed = wanted.copy()
            for later in range(number + 1, len(runs)):
                if any(_stands_for(other, target) for other in took_part[later]):
                    owed[merged.places[later]] = False
            if fits(target, on) and owed[merged.places[number]].any():
                yield target


def _took_part(number: int, run: Run, answered: Set[tuple[int, str]]) -> list[Target]:
    """The targets that answered in a run. A pool's results do not speak for its absent members."""
    members = (each for t in run.targets if (number, t.id) in answered for each in run.members(t))
    return [member for member in members if member.worker not in run.absent]


def _lacked(run: Run, took_part: Sequence[Target]) -> list[Target]:
    """The targets that a run lacked. A worker that it waited for counts once it has delivered anything."""
    came, known = {target.worker_id for target in took_part}, {target.worker for target in run.offline}
    unknown = [Target.unknown(name) for name in run.absent if name not in known]
    return [target for target in run.offline if target.worker_id not in came] + unknown


def _stands_for(other: Target, absent: Target) -> bool:
    return other.id == absent.id if absent.id else other.worker == absent.worker
