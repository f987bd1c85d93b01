"""The matrix of a run with 1,000,000 results, against one with 100,000: 10,000 cases on 100 and 10 targets.

The results are those that 1,000 cases of `standard` gave on this machine's CPU backends, repeated under new
names and on made-up machines. Each figure is the median of new processes. The time and the memory are those
of the whole `opfarm report`. The ratio is of loading, judging and the table alone, since Python's start would
flatter it.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.commands import OPFARM, timed
from benchmarks.figures import Figure

CASES = 10_000
TARGETS = (10, 100)
TRIES = 3


def store_runs(home: Path) -> list[str]:
    from benchmarks.large_runs import enlarge, measure, sample_of_standard
    from opfarm_results.store import Store

    real = measure(home, sample_of_standard(5), ["numpy", "wasmtime", "onnxruntime"])
    with closing(Store(home)) as store:
        return [enlarge(store, real, store, CASES, targets).id for targets in TARGETS]


def time_matrix(home: Path, run_id: str, targets: int) -> float:
    from opfarm_results import reports
    from opfarm_results.matrix.matrix import Matrix
    from opfarm_results.reports.formats import Format
    from opfarm_results.store import Store

    with closing(Store(home)) as store:
        started = time.perf_counter()
        matrix = Matrix.load(store, [store.run(run_id)])
        reports.render(matrix, Format("table"))
        seconds = time.perf_counter() - started
    if not matrix.complete or matrix.grid.size != CASES * targets:
        raise RuntimeError(f"the matrix of {run_id} lacks results")
    return seconds


def time_command(home: Path, run_id: str) -> tuple[float, float]:
    """Seconds, and the peak of resident megabytes."""
    report = timed([*OPFARM, "report", "--local", run_id], OPFARM_HOME=str(home))
    if f"{CASES}/{CASES}".encode() not in (table := report.output):
        raise RuntimeError(f"`opfarm report` shows no target that passed all:\n{table[-2000:].decode()}")
    return report.seconds, report.megabytes


def run() -> Iterator[Figure]:
    # This process stays small, since Linux counts its size towards the peak of any that it starts.
    apart = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, apart:
        home = Path(folder)
        ids = apart.submit(store_runs, home).result()
        small, large = (
            median(apart.submit(time_matrix, home, id, targets).result() for _ in range(TRIES))
            for id, targets in zip(ids, TARGETS, strict=True)
        )
        (small_seconds, small_size), (seconds, size) = (
            map(median, zip(*(time_command(home, id) for _ in range(TRIES)), strict=True)) for id in ids
        )
    what = "opfarm report, 1,000,000 results"
    yield Figure(f"{what}: time", seconds, "s", at_most=3, basis=f"{small_seconds:.2f} s for 100,000")
    yield Figure(f"{what}: peak memory", size, "MB", at_most=500, basis=f"{small_size:.0f} MB for 100,000")
    basis = f"{large:.2f} against {small:.2f} s"
    yield Figure("its matrix and table, against 100,000 results", large / small, "x", at_most=12, basis=basis)
