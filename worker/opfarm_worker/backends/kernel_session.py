"""A session in which one operator is a user's kernel, and every other is the backend's own."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from opfarm_results.records.kernel_time import Clock, KernelTime
from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Float16Mode, Kernel, Outputs, Session, Unsupported
from opfarm_worker.lowering.session import computed_as
from opfarm_worker.protocol.kernel_calls import why_unserved

BLOCK = 2**20
"""The most elements that a kernel is given at once."""


class CompiledKernel(Protocol):
    def apply(self, operands: Sequence[Array], out: Array) -> None:
        """All are flat, contiguous float32 arrays of one size, up to BLOCK."""

    def reset(self) -> None: ...

    def close(self) -> None: ...


class SubstitutingSession(ABC):
    """`float16` is how the whole graph computes that type, where that is known."""

    def __init__(self, stock: Session, operator: str, float16: Float16Mode | None) -> None:
        self._stock = stock
        self._operator = operator
        self._mode = float16

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        if all(step.operator != self._operator for step in graph.steps):
            return self._stock.run(graph, inputs)
        arrays, decomposed, times = dict(inputs), list[str](), []
        for index, step in enumerate(graph.steps):
            if step.operator == self._operator:
                results, taken = self._call(graph, step, arrays)
                arrays |= results
                times.append(taken)
            else:
                outputs = self._stock.run(_alone(graph, index), arrays)
                arrays |= outputs.arrays
                decomposed += outputs.decomposed
        return Outputs(
            {name: arrays[name] for name in graph.outputs},
            self._mode and computed_as(graph, self._mode),
            tuple(dict.fromkeys(decomposed)),
            KernelTime.total(times),
        )

    def reset(self) -> None:
        self._stock.reset()

    def close(self) -> None:
        self._stock.close()

    @abstractmethod
    def _call(
        self, graph: Graph, step: Step, arrays: Mapping[str, Array]
    ) -> tuple[dict[str, Array], KernelTime]:
        """The step's outputs, as the user's kernel computes them."""


class KernelSession(SubstitutingSession):
    """The kernel is a function `op` of one or two floats.

    16-bit floats are widened for it, and its result is rounded once. Its time includes the copies in and out.
    """

    def __init__(
        self, stock: Session, kernel: Kernel, compiled: CompiledKernel, float16: Float16Mode
    ) -> None:
        super().__init__(stock, kernel.call.operator, float16)
        self._kernel = kernel
        self._compiled = compiled
        self._float16 = float16

    def reset(self) -> None:
        self._compiled.reset()
        super().reset()

    def close(self) -> None:
        self._compiled.close()
        super().close()

    def _call(
        self, graph: Graph, step: Step, arrays: Mapping[str, Array]
    ) -> tuple[dict[str, Array], KernelTime]:
        started = time.perf_counter()
        results = {step.outputs[0]: self._apply(graph, step, arrays)}
        return results, KernelTime(seconds=time.perf_counter() - started, clock=Clock.HOST)

    def _apply(self, graph: Graph, step: Step, arrays: Mapping[str, Array]) -> Array:
        result = graph.types[step.outputs[0]]
        if reason := why_unserved(self._kernel.call, step, graph, self._float16):
            raise Unsupported(f"{self._kernel.name} {reason}")
        operands = [np.broadcast_to(arrays[name], result.shape).ravel() for name in step.inputs]
        out = np.empty(result.size, np.float32)
        with np.errstate(all="ignore"):
            for start in range(0, result.size, BLOCK):
                block = slice(start, start + BLOCK)
                self._compiled.apply([x[block].astype(np.float32, copy=False) for x in operands], out[block])
            return out.astype(result.dtype.numpy, copy=False).reshape(result.shape)


def _alone(graph: Graph, index: int) -> Graph:
    step = graph.steps[index]
    inputs = tuple(dict.fromkeys(step.operands))
    types = {name: graph.types[name] for name in (*inputs, *step.outputs)}
    own = {0: graph.decompositions[index]} if index in graph.decompositions else {}
    placements = {name: each for name, each in graph.placements.items() if name in inputs}
    return Graph(
        inputs=inputs,
        placements=placements,
        steps=(step,),
        outputs=step.outputs,
        types=types,
        decompositions=own,
    )
