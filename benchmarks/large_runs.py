"""Real results, and copies of them in the numbers that only a large farm would produce."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.planning.shards import MAX_CASES, MAX_ELEMENTS
from opfarm_orchestrator.protocol import RunRequest, SuiteSource
from opfarm_results.records.records import Batch, Result, Run, RunState, Target
from opfarm_results.store import Store
from opfarm_suites.cases import packing
from opfarm_suites.cases.case import Case
from opfarm_suites.generators.catalog import built_in

ROW_COPIES = 5
"""Each row also appears under further names, as a large suite has more rows."""


def sample_of_standard(jobs: int) -> SuiteSource:
    """Evenly spaced cases of `standard`, in sequences that make each shard a full one."""
    small = [case for case in built_in("standard").cases if case.size <= MAX_ELEMENTS // MAX_CASES]
    count = jobs * MAX_CASES
    cases = [
        small[index * len(small) // count].but(sequence=f"job-{index % jobs}")
        for job in range(jobs)
        for index in range(job, count, jobs)
    ]
    return SuiteSource(name="sample", cases=packing.pack(cases))


def measure(home: Path, suite: SuiteSource, backends: Sequence[str]) -> Run:
    """Runs the suite on this machine, into the store of `home`."""
    with closing(LocalFarm(home)) as farm:
        run_id = farm.launch(RunRequest(suites=(suite,), backends=tuple(backends), confirm=False)).run
        while (state := farm.progress(run_id).state) is RunState.RUNNING:
            time.sleep(0.1)
        if state is not RunState.COMPLETE:
            raise RuntimeError(f"the real run ended as {state}")
        return farm.store.run(run_id)


def copied_case(case: Case, copy: int) -> Case:
    row = f"{case.row} v{copy % ROW_COPIES}" if copy % ROW_COPIES else case.row
    return case.but(
        id=f"{case.id}-{copy}", row=row, sequence=None, sweep=case.sweep and f"{case.sweep}-{copy}"
    )


def copied_target(target: Target, machine: int) -> Target:
    """Machines come in identical pairs."""
    name, system = f"lab-{machine + 1}", ("linux", "macos", "windows", "android")[machine // 2 % 4]
    dimensions = target.dimensions | {"os": system, "os_version": str(12 + machine // 2)}
    changes = {"id": f"{name}/{target.id}", "worker": name, "worker_id": name, "dimensions": dimensions}
    return target.model_copy(update=changes)


def enlarge(
    source: Store,
    run: Run,
    store: Store,
    cases: int,
    targets: int,
    vary: Callable[[Result], Result] | None = None,
) -> Run:
    """Stores a run whose cases repeat under new names, and whose targets repeat on made-up machines."""
    real = [case for index in range(len(source.shard_sizes(run.id))) for case in source.shard(run.id, index)]
    measured = {(batch.target, each.case): each for batch in source.batches(run.id) for each in batch.results}
    copies = [copied_case(real[index % len(real)], index // len(real)) for index in range(cases)]
    models = [run.targets[index % len(run.targets)] for index in range(targets)]
    columns = [copied_target(model, index // len(run.targets)) for index, model in enumerate(models)]
    large = run.model_copy(
        update={"id": f"{cases}-on-{targets}", "targets": tuple(columns), "confirm": False}
    )
    starts = range(0, cases, MAX_CASES)
    store.create_run(large, [copies[start : start + MAX_CASES] for start in starts])
    traits = source.traits(run.id)
    for shard, start in enumerate(starts):
        moved = {
            model.id: tuple(
                measured[model.id, position % len(real)].model_copy(
                    update={"case": position, "previous": None}
                )
                for position in range(start, min(start + MAX_CASES, cases))
            )
            for model in run.targets
        }
        for model, column in zip(models, columns, strict=True):
            results = tuple(map(vary, moved[model.id])) if vary else moved[model.id]
            where = {"id": f"{large.id}/{column.id}/{shard}", "run": large.id, "target": column.id}
            store.add(Batch(**where, shard=shard, results=results, traits=traits.get(model.id)))
    store.set_state(large.id, RunState.COMPLETE)
    return large
