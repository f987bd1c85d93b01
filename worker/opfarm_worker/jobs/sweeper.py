"""The process that runs and measures pieces of exhaustive cases. One for each slot fills all cores.

It stands between the worker and a backend's child. All other requests pass through it unchanged.
An exception ends it, which the worker records as an `error`.
"""

import math
import time
from collections.abc import Iterator, Sequence

from opfarm_results.measuring.piece import PieceGauge
from opfarm_results.records.records import Outcome
from opfarm_worker.process.child import serve
from opfarm_worker.process.frames import Answer, Compute, Frame, Sweep
from opfarm_worker.process.supervisor import Child


def _sweep(child: Child, request: Sweep) -> Answer:
    started, gauge, computed_as = time.perf_counter(), PieceGauge(request.case), None
    for graph, inputs in gauge.blocks():
        child.send(Frame(Compute(graph=graph), inputs))
        expected = gauge.expect(graph, inputs)
        answer, frame = child.receive(request.block_timeout)
        if answer.outcome is not Outcome.MEASURED:
            return answer
        gauge.add(inputs, expected, frame.arrays)
        computed_as = answer.computed_as
    seconds = time.perf_counter() - started
    return Answer(measurement=gauge.measurement(), computed_as=computed_as, seconds=seconds)


def main() -> None:
    child = Child()

    def answers(requests: Sequence[Frame]) -> Iterator[Frame]:
        for request in requests:
            if isinstance(request.body, Sweep):
                yield Frame(_sweep(child, request.body))
            else:
                child.send(request)
                yield child.receive(math.inf)[1]  # The worker holds this deadline.

    serve(answers)


if __name__ == "__main__":
    main()
