"""A case's inputs and right answers, in a bounded cache that a slot's targets share."""

import hashlib
from contextlib import suppress

from cachetools import LRUCache, cached

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.parts import native_graph
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.models.expectation import expect_model
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.evaluation import has_float16_sums
from opfarm_suites.reference.expected import Expected
from opfarm_suites.reference.reference import expect
from opfarm_worker.backend import Float16Mode

_BYTES_PER_OUTPUT = 32  # the value, and a float64 for each allowance
_OVERHEAD = 8 * 2**10
_WIDE_SUMS = (Float16Mode.FLOAT32, Float16Mode.MIXED)
_NAMES = {"id", "row", "sequence", "sweep"}


class Prepared:
    """A model's case is prepared in its own nodes if `onnx` is set, and must otherwise have steps."""

    def __init__(self, case: Case, shelf: Shelf | None = None, onnx: bool = False) -> None:
        self.graph = native_graph(case) if case.model and onnx else resolve(case)
        self._all_inputs = case.make_inputs(shelf)
        self.inputs = {name: self._all_inputs[name] for name in self.graph.inputs}
        outputs = sum(self.graph.types[name].size for name in self.graph.outputs)
        self.nbytes = _OVERHEAD + sum(a.nbytes for a in self.inputs.values()) + outputs * _BYTES_PER_OUTPUT
        self._case, self._shelf = case, shelf
        self._expected: dict[bool, tuple[Expected, ...]] = {}

    def expected(self, computed_as: str | None = None) -> tuple[Expected, ...]:
        """A target that does not say how it computes a 16-bit float is taken to add it up in that type."""
        case = self._case
        wide_sums = computed_as in _WIDE_SUMS and (_has_float16(case) or has_float16_sums(self.graph))
        if wide_sums not in self._expected:
            if case.model:
                self._expected[wide_sums] = expect_model(case, self._all_inputs, self._shelf, wide_sums)
            else:
                self._expected[wide_sums] = expect(case, self.graph, self.inputs, wide_sums)
        return self._expected[wide_sums]

    def anticipate(self, computed_as: str | None) -> None:
        """Computes the reference while the backend works. Any exception is left for `expected` to raise."""
        with suppress(Exception):
            self.expected(computed_as)


def _has_float16(case: Case) -> bool:
    """Whether it is a model's case with any float16 or bfloat16 tensor."""
    return any(tensor.dtype in FLOATS_16 for tensor in case.model_tensors)


def _key(case: Case, onnx: bool) -> tuple[bytes, bool]:
    """The key ignores what the case is called, as its digest does, which costs several times as much."""
    return hashlib.sha256(case.model_dump_json(exclude=_NAMES).encode()).digest(), onnx and bool(case.model)


class References:
    def __init__(self, limit: int, shelf: Shelf | None = None) -> None:
        recent = LRUCache[object, Prepared](limit, getsizeof=lambda prepared: prepared.nbytes)
        self._prepare = cached(recent, key=_key)(lambda case, onnx: Prepared(case, shelf, onnx))

    def prepare(self, case: Case, onnx: bool = False) -> Prepared:
        return self._prepare(case, onnx)
