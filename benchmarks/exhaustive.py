"""All 2^32 inputs of exp on the numpy target: against a plain loop, on two cores, and on a pool of two.

Each worker is pinned, with all of its processes, so that it stands for a machine with just those cores.
"""

import json
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.farm import ServedFarm, served_farm, two_cores
from benchmarks.figures import Figure
from opfarm_orchestrator.protocol import ReportRequest, RunRequest, SuiteSource
from opfarm_results.reports.formats import Format

INPUTS = 2**32
CHUNK = 2**24


def plain_loop() -> tuple[int, list[int]]:
    """Max ULP and the histogram. exp is never negative, so the difference of the bits is the distance."""
    worst, histogram = 0, np.zeros(33, np.int64)
    with np.errstate(all="ignore"):
        for start in range(0, INPUTS, CHUNK):
            x = (np.arange(CHUNK, dtype=np.uint32) + start).view(np.float32)
            actual = np.exp(x)
            right = np.exp(x.astype(np.float64)).astype(np.float32)
            steps = np.abs(actual.view(np.int32).astype(np.int64) - right.view(np.int32))
            steps[np.isnan(actual) & np.isnan(right)] = 0
            worst = max(worst, int(steps.max()))
            histogram += np.bincount(np.frexp(steps)[1], minlength=histogram.size)
    return worst, np.trim_zeros(histogram, "b").tolist()


def _timed(farm: ServedFarm, workers: str, wanted: tuple[int, list[int]]) -> float:
    """From the launch, with the start of the processes, until the run is complete."""
    request = RunRequest(
        suites=(SuiteSource(name="exhaustive"),), cases=("exp/*",), on=(f"worker={workers}",), pool=True
    )
    run_id, seconds = farm.complete(request, poll=0.25)
    report = farm.api.report(ReportRequest(runs=(run_id,), format=Format.JSON))
    (result,) = json.loads(report.content)["results"]
    assert (result["max_ulp"], result["histogram"]) == wanted, (result, wanted)
    return seconds


def run() -> Iterator[Figure]:
    cores = two_cores()
    started = time.perf_counter()
    wanted = plain_loop()
    plain = time.perf_counter() - started
    with served_farm() as farm:
        for name, its in {"single-a": cores[:1], "single-b": cores[1:], "double": cores}.items():
            farm.join(name, "--backend", "numpy", "--slots", str(len(its)), cores=its)
        one = _timed(farm, "single-a", wanted)
        basis = f"{one:.1f} against {plain:.1f} s"
        yield Figure("Exhaustive exp on one core, against a plain loop", plain / one, "x", 2.5, basis=basis)
        for what, workers in {"two cores": "double", "two pooled workers": "single-*"}.items():
            two = _timed(farm, workers, wanted)
            basis = f"{two:.1f} against {one:.1f} s"
            yield Figure(f"Exhaustive exp on {what}, against one", one / two, "x", 1.7, basis=basis)
