"""Measures a piece of an exhaustive case, a block at a time.

Most outputs equal the reference. Only those that differ get allowances and the full measuring, which gives
the same figures as measuring them all.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import xxhash

from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.merge import UNUSED, identical, merge, numbered
from opfarm_results.records.measurement import Measurement
from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import bits_of, is_float
from opfarm_suites.graph import Graph
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.reference.reference import evaluate, expect
from opfarm_suites.tensor import Array, TensorType

BLOCK = 2**20
"""The elements that a backend is given at once."""


class PieceGauge:
    """For each of `blocks`, call `expect` while the backend works, and then `add` its outputs."""

    def __init__(self, case: Case) -> None:
        self._case = case
        ((self._input, self._tensor),) = case.inputs.items()
        self._bits = self._tensor.dtype.bits
        self._first = case.first_bits
        self._graphs: dict[int, Graph] = {}
        self._equal = 0
        self._differing: Measurement | None = None

    def blocks(self) -> Iterator[tuple[Graph, dict[str, Array]]]:
        size = self._tensor.size
        offsets = np.arange(min(BLOCK, size), dtype=self._bits)
        for start in range(0, size, BLOCK):
            x = (offsets[: size - start] + (self._first + start)).view(self._tensor.dtype.numpy)
            yield self._graph(x.size), {self._input: x}

    def expect(self, graph: Graph, inputs: Mapping[str, Array]) -> Array:
        """The right values, or a single one where the whole block has it."""
        x = inputs[self._input]
        ends = x[[0, -1]]
        one_side = np.isfinite(ends).all() and (ends.min() > 0 or ends.max() < 0)
        if one_side and definition_of(graph.steps[0]).monotonic:
            (values,) = evaluate(self._graph(2), {self._input: ends}).values()
            if values[:1].tobytes() == values[1:].tobytes():
                return values[:1]
        (values,) = evaluate(graph, inputs).values()
        return values

    def add(self, inputs: Mapping[str, Array], expected: Array, outputs: Mapping[str, Array]) -> None:
        x, (name,) = inputs[self._input], self._case.outputs
        actual = outputs.get(name)
        if actual is None or (actual.dtype, actual.shape) != (expected.dtype, x.shape):
            self._take(self._measured(x, outputs))
            return
        differs = bits_of(actual) != bits_of(expected)
        if np.count_nonzero(differs) and is_float(expected) and (nan := np.isnan(expected)).any():
            differs &= ~(nan & np.isnan(actual))
        offsets = differs.nonzero()[0]
        self._equal += x.size - offsets.size
        if offsets.size:
            self._take(self._measured(x.take(offsets), {name: actual.take(offsets)}))

    def measurement(self) -> Measurement:
        """The hash covers the outputs that differ and their inputs, which tells all the others too."""
        usage = dict.fromkeys((Allowance.DEFAULT, Allowance.WEBNN, Allowance.WGSL), UNUSED)
        equal = identical(self._equal, xxhash.xxh3_64_hexdigest(self._case.digest.encode()), usage, {})
        return numbered(merge(equal, self._differing), self._first) if self._differing else equal

    def _measured(self, x: Array, outputs: Mapping[str, Array]) -> Measurement:
        found = measure(expect(self._case, self._resolved(x.size), {self._input: x}), outputs)
        placed = xxhash.xxh3_64_hexdigest(bits_of(x).data, seed=int(found.output_hash, 16))
        return found.model_copy(update={"output_hash": placed})

    def _take(self, found: Measurement) -> None:
        self._differing = merge(self._differing, found) if self._differing else found

    def _graph(self, size: int) -> Graph:
        if size not in self._graphs:
            self._graphs[size] = self._resolved(size)
        return self._graphs[size]

    def _resolved(self, size: int) -> Graph:
        x = TensorType(dtype=self._tensor.dtype, shape=(size,))
        return resolve_steps({self._input: x}, self._case.steps, self._case.outputs)
