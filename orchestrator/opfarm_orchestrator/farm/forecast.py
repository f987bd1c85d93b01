"""How long a run's exhaustive cases will take, found by timing a thin sample of them on its targets."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.planning.kernel_cases import scopes_of
from opfarm_orchestrator.planning.plan import Plan
from opfarm_results.records.records import Batch, Outcome, Run
from opfarm_results.store import Store
from opfarm_results.text import duration, plural
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Bits

SAMPLE_SECONDS = 60.0
BLOCK = 2**18
"""A quarter of what a backend usually gets at once, so that the estimate errs on the long side."""
_BLOCKS = 16
"""Of each exhaustive case. Time depends on the input: a block that is all right costs a tenth of others."""
_BLOCKS_IN_A_JOB = 8
_TIMED = (Outcome.MEASURED, Outcome.UNSUPPORTED)
"""A crash or a hang is stored with 0 seconds, and would make the slowest target look the fastest."""


@dataclass(frozen=True)
class Sample:
    jobs: list[tuple[Case, ...]]
    weights: list[float]
    """For each position, how many blocks of the run it stands for. A job's first only warms up, and has 0."""


def forecast(planned: Plan, slots: Mapping[str, int], store: Store, coordinator: Coordinator) -> str | None:
    """Words for the user, or None without exhaustive cases. `slots` are by worker id."""
    pieces = [case for shard in planned.shards for case in shard if case.piece]
    if not pieces:
        return None
    sample = sample_of(pieces)
    trial = _trial(planned.run, sample)
    timings = _timed(trial, sample, store, coordinator)
    scoped = trial.scoped()
    work = {
        target: seconds
        for target, each in timings.items()
        if (seconds := work_of(sample, each, scoped.get(target))) is not None
    }
    inputs = f"{sum(piece.size for piece in pieces):,} inputs on {plural(len(trial.targets), 'target')}"
    if not work:
        return f"Expected duration: unknown, for {inputs}. No target answered a sample in time."
    untimed = len(trial.targets) - len(work)
    but = f", of which {untimed:,} did not answer a sample in time" if untimed else ""
    seconds = wall_seconds(planned.run, work, slots)
    return f"Expected duration: {'at least' if untimed else 'about'} {duration(seconds)}, for {inputs}{but}."


def sample_of(pieces: Sequence[Case]) -> Sample:
    wholes = defaultdict(list)
    for piece in pieces:
        wholes[piece.piece].append(piece)
    jobs, weights = [], []
    for group in wholes.values():
        blocks = list(_spread(group))
        weight = sum(piece.size for piece in group) / sum(block.size for block in blocks)
        for start in range(0, len(blocks), _BLOCKS_IN_A_JOB):
            timed = blocks[start : start + _BLOCKS_IN_A_JOB]
            jobs.append((timed[0], *timed))
            weights += [0.0, *[weight] * len(timed)]
    return Sample(jobs, weights)


def work_of(sample: Sample, seconds: Mapping[int, float], scope: Sequence[int] | None = None) -> float | None:
    """One slot's seconds for one target, from those of the sample's positions. The mean fills gaps.

    `scope` holds the positions that the target answers, where those are not all.
    """
    known = [each for position, each in seconds.items() if sample.weights[position]]
    if not known:
        return None
    mean = fmean(known)
    positions = range(len(sample.weights)) if scope is None else scope
    return sum(sample.weights[position] * seconds.get(position, mean) for position in positions)


def wall_seconds(run: Run, work: Mapping[str, float], slots: Mapping[str, int]) -> float:
    """Until the busiest worker is done. A pool's members share its work by their slots."""
    busy: Counter[str] = Counter()
    for target in run.targets:
        workers = [member.worker_id for member in run.members(target)]
        share = work.get(target.id, 0) / sum(slots[worker] for worker in workers)
        busy.update(dict.fromkeys(workers, share))
    return max(busy.values())


def _spread(pieces: Sequence[Case]) -> Iterator[Case]:
    """Single blocks. The golden ratio spaces them evenly, and differently over the two signs."""
    for number in range(_BLOCKS):
        place = (number + 0.5) * 0.6180339887 % 1 * len(pieces)
        piece = pieces[int(place)]
        ((name, x),) = piece.inputs.items()
        size = min(BLOCK, x.size)
        start = piece.first_bits + int(place % 1 * (x.size // size)) * size
        block = x.model_copy(update={"shape": (size,), "recipe": Bits(start=start)})
        yield piece.but(inputs={name: block}, piece=piece.piece)


def _trial(run: Run, sample: Sample) -> Run:
    """A kernel that none of the pieces calls is not in it."""
    scopes = scopes_of([case for job in sample.jobs for case in job], run.targets)
    idle = {target for scope in scopes if not scope.cases for target in scope.targets}
    changes = {
        "id": run.id + secrets.token_hex(3),
        "label": None,
        "listed": False,
        "confirm": False,
        "targets": tuple(target for target in run.targets if target.id not in idle),
        "scopes": tuple(scope for scope in scopes if scope.cases),
    }
    return run.model_copy(update=changes)


def _timed(trial: Run, sample: Sample, store: Store, coordinator: Coordinator) -> dict[str, dict[int, float]]:
    """By target and position. The processes that this starts stay warm for the run."""
    coordinator.start(Plan(trial, sample.jobs, ()))
    try:
        deadline = time.monotonic() + SAMPLE_SECONDS
        while time.monotonic() < deadline and _moves(coordinator, trial):
            time.sleep(0.05)
    finally:
        coordinator.cancel(trial.id)
    return timings_of(store.batches(trial.id))


def timings_of(batches: Iterable[Batch]) -> dict[str, dict[int, float]]:
    timings: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for batch in batches:
        timings[batch.target] |= {r.case: r.seconds for r in batch.results if r.outcome in _TIMED}
    return timings


def _moves(coordinator: Coordinator, trial: Run) -> bool:
    workers = coordinator.progress(trial.id) or ()
    return any(worker.done < worker.total and not worker.waiting_for for worker in workers)
