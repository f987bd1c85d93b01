"""A case's inputs and right answers, in a bounded cache that a slot's targets share."""

import hashlib
from contextlib import suppress

from cachetools import LRUCache, cached

from opfarm_suites.cases.case import Case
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
    def __init__(self, case: Case) -> None:
        self.graph = resolve(case)
        self.inputs = case.make_inputs()
        outputs = sum(self.graph.types[name].size for name in self.graph.outputs)
        self.nbytes = _OVERHEAD + sum(a.nbytes for a in self.inputs.values()) + outputs * _BYTES_PER_OUTPUT
        self._case = case
        self._expected: dict[bool, tuple[Expected, ...]] = {}

    def expected(self, computed_as: str | None = None) -> tuple[Expected, ...]:
        """A target that does not say how it computes float16 is taken to add it up in float16."""
        wide_sums = computed_as in _WIDE_SUMS and has_float16_sums(self.graph)
        if wide_sums not in self._expected:
            self._expected[wide_sums] = expect(self._case, self.graph, self.inputs, wide_sums)
        return self._expected[wide_sums]

    def anticipate(self, computed_as: str | None) -> None:
        """Computes the reference while the backend works. Any exception is left for `expected` to raise."""
        with suppress(Exception):
            self.expected(computed_as)


def _key(case: Case) -> bytes:
    """The key ignores what the case is called, as its digest does, which costs several times as much."""
    return hashlib.sha256(case.model_dump_json(exclude=_NAMES).encode()).digest()


class References:
    def __init__(self, limit: int) -> None:
        recent = LRUCache[bytes, Prepared](limit, getsizeof=lambda prepared: prepared.nbytes)
        self._prepare = cached(recent, key=_key)(lambda case: Prepared(case))

    def prepare(self, case: Case) -> Prepared:
        return self._prepare(case)
