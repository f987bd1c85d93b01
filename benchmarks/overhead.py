"""What the farm adds: `standard` through Redis, HTTPS and the store, against a bare loop.

Both sides resolve each case, make its inputs, have one child process compute it, compute its reference and
measure the difference. On both, the suite has been generated and the child has opened its backend before
the clock starts, no reference is cached, and every core may be used.

The farm's time runs from asking for the run until it is seen to be complete. It adds planning, packing and
storing the cases, Celery messages, fetching and parsing shards, the spool, and sending and storing results.
Failures are not confirmed, since that is further runs.
"""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from benchmarks.farm import served_farm
from benchmarks.figures import Figure
from opfarm_orchestrator.planning.shards import cut
from opfarm_orchestrator.protocol import ReportRequest, RunRequest, SuiteSource
from opfarm_results.measuring.measure import measure
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Outcome
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import expect
from opfarm_worker.backend import Setup
from opfarm_worker.process.frames import Compute, Frame, Open, Reset, Survey
from opfarm_worker.process.supervisor import Child

BACKEND = "numpy"
_TIMEOUT = 120


def _opened_child() -> Child:
    child = Child()
    device = child.ask(Survey(backend=BACKEND), _TIMEOUT).devices[0]
    setup = Setup(device=device, options={name: values[0] for name, values in device.options.items()})
    child.ask(Open(backend=BACKEND, setup=setup), _TIMEOUT)
    return child


def _bare_loop(child: Child, cases: Sequence[Case]) -> Iterator[Measurement | None]:
    """A shard's cases are sent ahead, so that the child works while the references are computed."""
    for shard in cut(cases):
        child.ask(Reset(), _TIMEOUT)
        sent = []
        for case in shard:
            graph, inputs = resolve(case), case.make_inputs()
            child.send(Frame(Compute(graph=graph), inputs))
            sent.append((case, graph, inputs))
        for case, graph, inputs in sent:
            expected = expect(case, graph, inputs)
            answer, frame = child.receive(_TIMEOUT)
            yield measure(expected, frame.arrays) if answer.outcome is Outcome.MEASURED else None


def _bare(warm_up: Sequence[Case], cases: Sequence[Case]) -> tuple[list[str | None], float]:
    with closing(_opened_child()) as child:
        list(_bare_loop(child, warm_up))
        gc.freeze()  # A worker does not have the whole suite on its heap either.
        started = time.perf_counter()
        measured = list(map(_essence, _bare_loop(child, cases)))
        return measured, time.perf_counter() - started


def _through_farm(warm_up: Sequence[Case], globs: tuple[str, ...]) -> tuple[list[str | None], float]:
    def request(cases: tuple[str, ...]) -> RunRequest:
        return RunRequest(suites=(SuiteSource(name="standard"),), cases=cases, confirm=False)

    with served_farm() as farm:
        farm.join("worker", "--backend", BACKEND)
        farm.complete(request(tuple(case.id for case in warm_up)))
        run_id, seconds = farm.complete(request(globs), poll=0.25)
        with farm.api.matrix(ReportRequest(runs=(run_id,))) as matrix:
            results = [entry.result for entry in matrix.entries(0)]
    return [_essence(result.measurement) if result else None for result in results], seconds


def _essence(measurement: Measurement | None) -> str | None:
    """Enough to tell that both sides did the same work. Whole records would burden the collector."""
    return f"{measurement.output_hash} {measurement.max_ulp} {measurement.histogram}" if measurement else None


def run(globs: tuple[str, ...] = ()) -> Iterator[Figure]:
    """`globs` narrow the suite, for profiling."""
    standard = built_in("standard").cases
    warm_up, cases = standard[:1], select(standard, globs)
    farm_results, farm = _through_farm(warm_up, globs)
    bare_results, bare = _bare(warm_up, cases)
    if farm_results != bare_results or not any(bare_results):
        raise RuntimeError("the farm and the bare loop did not measure the same")
    basis = f"{farm:.1f} against {bare:.1f} s, for {len(cases):,} cases on {BACKEND}"
    yield Figure(
        "standard through the farm, against a bare loop", farm / bare, "x", at_most=1.15, basis=basis
    )
