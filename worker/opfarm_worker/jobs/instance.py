"""A running instance of a target. It keeps a backend warm, and knows whether that is fit for work."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from opfarm_results.records.records import Outcome, Target
from opfarm_results.records.traits import Traits
from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import Array, DType, TensorType
from opfarm_worker.backend import Setup
from opfarm_worker.jobs.traits import measure_traits
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Answer, Compute, Open, Reset
from opfarm_worker.process.supervisor import Child

OPEN_TIMEOUT = 180.0
IDLE_SECONDS = 120.0
"""A process that has had no work for this long ends, and gives its memory and its GPU back."""
_TRAIT_TIMEOUT = 20.0
_REFUSAL_SECONDS = 60.0
"""How long a refused kernel is not compiled again, which spares each further job a new process."""

_VECTOR = TensorType(dtype=DType.FLOAT32, shape=(4,))


class Unhealthy(Exception):
    """The target cannot start, or cannot answer the simplest case. The message is the reason."""


class KernelRefused(Exception):
    """A target with a user's kernel cannot start. No wait will mend that, so it is not quarantined."""

    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome
        self.detail = detail
        self.until = time.monotonic() + _REFUSAL_SECONDS


class Instance:
    def __init__(self, target: Target, setup: Setup) -> None:
        self._opening = Open(backend=target.backend, setup=setup)
        self.device = setup.device
        self.last_used = time.monotonic()
        self._child: Child | None = None
        self._suspect = False
        self.traits: Traits | None = None
        self._refusal: KernelRefused | None = None
        self._replaced = setup.kernel.call.operator if setup.kernel else None
        """The operator that is a user's kernel, and so tells nothing about the device."""

    def ready(self, timeout: float, interrupted: Callable[[], bool] = bool) -> Child:
        """A child in a clean state: the warm one if it still answers, or else a new one."""
        if self._refusal and time.monotonic() < self._refusal.until:
            raise self._refusal
        child = self._child
        if child and child.idle and child.ask(Reset(), OPEN_TIMEOUT, interrupted).outcome is Outcome.MEASURED:
            return child
        self.close()
        self._child = child = Child(self._opening.setup.packages)
        self._require(child.ask(self._opening, OPEN_TIMEOUT, interrupted), "it did not start")
        if self._suspect:
            # Only whether it answers counts. A wrong value is for a run to measure.
            child.send(Frame(Compute(graph=self._health_check()), {"x": np.arange(4, dtype=np.float32)}))
            answer = child.receive(timeout, interrupted).body
            if answer.outcome is not Outcome.UNSUPPORTED:
                self._require(answer, "it cannot negate four numbers")
            self._require(child.ask(Reset(), OPEN_TIMEOUT, interrupted), "it cannot be reset")
            self._suspect = False
        return child

    def find_traits(self, timeout: float) -> None:
        """Finds `traits`, once. The next `ready` clears whatever that leaves, a dead child included."""
        if self.traits is None:
            # A target that has just fallen ill is for its next job to find.
            with contextlib.suppress(Unhealthy, KernelRefused):
                run = partial(_answers, self.ready(timeout), self._replaced, min(timeout, _TRAIT_TIMEOUT))
                self.traits = measure_traits(run)

    def distrust(self) -> None:
        """After a crash or a hang, the next child must pass a health check before it gets a case."""
        self._suspect = True

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.close()

    def _health_check(self) -> Graph:
        step = Step(operator="floor" if self._replaced == "neg" else "neg", inputs=("x",), outputs=("y",))
        return Graph(inputs=("x",), steps=(step,), outputs=("y",), types={"x": _VECTOR, "y": _VECTOR})

    def _require(self, answer: Answer, failure: str) -> None:
        if answer.outcome is not Outcome.MEASURED:
            self.distrust()
            self.close()
            if not self._replaced:
                raise Unhealthy(f"{failure}: {answer.detail}")
            if answer.outcome in (Outcome.ERROR, Outcome.UNSUPPORTED):
                self._refusal = KernelRefused(answer.outcome, answer.detail)
            else:
                self._refusal = KernelRefused(Outcome.ERROR, f"{failure}: {answer.detail}")
            raise self._refusal


def _answers(
    child: Child, skipped: str | None, timeout: float, calls: Sequence[tuple[Graph, Mapping[str, Array]]]
) -> Iterator[Mapping[str, Array]]:
    def is_stock(graph: Graph) -> bool:
        return all(step.operator != skipped for step in graph.steps)

    for graph, inputs in calls:
        if is_stock(graph):
            child.send(Frame(Compute(graph=graph), inputs))
    for graph, _ in calls:
        coming = child.alive and is_stock(graph)
        yield child.receive(timeout).arrays if coming else {}
