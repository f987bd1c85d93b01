"""Drawing the cases of `explore`, against running them.

Both are CPU time in this one process, over the same cases, after others have warmed both up. Running is only
resolving a case, making its inputs, computing it on the control, computing its reference and measuring the
difference. A farm adds messages, a child process and the store to that.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

from benchmarks.figures import Figure
from opfarm_results.measuring.measure import measure
from opfarm_suites.cases.case import Case
from opfarm_suites.exploring.stream import units
from opfarm_worker.backend import Session, Setup
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared

CASES = 5000
_WARM_UP = 500


def _drawn(seed: int, count: int) -> list[Case]:
    return list(islice(chain.from_iterable(units(seed, [])), count))


def _run(session: Session, cases: Sequence[Case]) -> None:
    for case in cases:
        prepared = Prepared(case)
        outputs = session.run(prepared.graph, prepared.inputs)
        measure(prepared.expected(outputs.computed_as), outputs.arrays)


def run() -> Iterator[Figure]:
    device = next(device for device in wasmtime.BACKEND.devices() if device.variant == "simd")
    with closing(wasmtime.BACKEND.open(Setup(device=device, options={}))) as session:
        _run(session, _drawn(0, _WARM_UP))
        started = time.process_time()
        cases = _drawn(1, CASES)
        drawn = time.process_time()
        _run(session, cases)
        drawing, running = drawn - started, time.process_time() - drawn
    basis = f"{1000 * drawing / CASES:.2f} against {1000 * running / CASES:.1f} ms a case, over {CASES:,}"
    yield Figure(
        "Drawing a case of explore, against running it", drawing / running, "x", at_most=0.1, basis=basis
    )
