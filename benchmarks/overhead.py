"""`standard` on one target: through Redis, HTTPS and the store against a bare loop, and on two cores.

Both sides resolve each case, make its inputs, have a child process compute it, compute its reference and
measure the difference. On both, the suite has been generated and one child has opened its backend before
the clock starts, and no reference is cached. Every process is pinned, the coordinator and its broker too.

The farm's time runs from asking for the run until it is seen to be complete. It adds planning, packing and
storing the cases, Celery messages, fetching and parsing shards, the spool, and sending and storing results.
On two cores it also starts its second slot. Failures are not confirmed, since that is further runs.
"""

import gc
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

import psutil

from benchmarks.farm import served_farm, two_cores
from benchmarks.figures import Figure
from opfarm_orchestrator.planning.shards import cut
from opfarm_orchestrator.protocol import ReportRequest, RunRequest, SuiteSource
from opfarm_results.measuring.measure import measure
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Outcome
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from opfarm_worker.backend import Float16Mode, Setup
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Compute, Open, Reset, Survey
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
        sent = deque(map(Prepared, shard))
        for prepared in sent:
            child.send(Frame(Compute(graph=prepared.graph), prepared.inputs))
        while sent:
            expected = sent.popleft().expected(Float16Mode.FLOAT32)
            frame = child.receive(_TIMEOUT)
            yield measure(expected, frame.arrays) if frame.body.outcome is Outcome.MEASURED else None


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
    cores = two_cores()
    standard = built_in("standard").cases
    warm_up, cases = standard[:1], select(standard, globs)
    psutil.Process().cpu_affinity(cores)  # All that this process starts inherits its cores.
    two_results, two = _through_farm(warm_up, globs)
    bare_two_results, bare_two = _bare(warm_up, cases)
    psutil.Process().cpu_affinity(cores[:1])
    one_results, one = _through_farm(warm_up, globs)
    bare_one_results, bare_one = _bare(warm_up, cases)
    if not (two_results == bare_two_results == one_results == bare_one_results and any(one_results)):
        raise RuntimeError("the farm and the bare loop did not measure the same")
    basis = f"{two:.1f} against {bare_two:.1f} s, for {len(cases):,} cases on {BACKEND}"
    what = "standard through the farm, against a bare loop, on two cores"
    yield Figure(what, two / bare_two, "x", at_most=1.15, basis=basis)
    basis = f"{one:.1f} against {bare_one:.1f} s"
    yield Figure("the same on one core, where nothing overlaps", one / bare_one, "x", basis=basis)
    basis = f"{two:.1f} against {one:.1f} s"
    yield Figure("standard through the farm on two cores, against one", one / two, "x", 1.7, basis=basis)
