"""A case's inputs and right answers, in a bounded cache that a machine's targets share."""

import hashlib
import threading
from collections import OrderedDict

from opfarm_suites.cases.case import Case
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.evaluation import has_float16_sums
from opfarm_suites.reference.expected import Expected
from opfarm_suites.reference.reference import expect
from opfarm_worker.backend import Float16Mode

CACHE_BYTES = 384 * 2**20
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
        self._lock = threading.Lock()
        self._expected: dict[bool, tuple[Expected, ...]] = {}

    def expected(self, computed_as: str | None = None) -> tuple[Expected, ...]:
        """Computed on first use, so that the reference runs while the backend does.

        A target that does not say how it computes float16 is taken to add it up in float16.
        """
        wide_sums = computed_as in _WIDE_SUMS and has_float16_sums(self.graph)
        with self._lock:
            if wide_sums not in self._expected:
                self._expected[wide_sums] = expect(self._case, self.graph, self.inputs, wide_sums)
            return self._expected[wide_sums]


def _key(case: Case) -> bytes:
    """Whatever the case is called, as with its digest, which costs several times as much to normalise."""
    return hashlib.sha256(case.model_dump_json(exclude=_NAMES).encode()).digest()


class References:
    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._recent: OrderedDict[bytes, Prepared] = OrderedDict()
        self._nbytes = 0

    def prepare(self, case: Case) -> Prepared:
        key = _key(case)
        with self._lock:
            if prepared := self._recent.get(key):
                self._recent.move_to_end(key)
                return prepared
        prepared = Prepared(case)
        if prepared.nbytes > self._limit:
            return prepared
        with self._lock:
            if earlier := self._recent.get(key):
                return earlier
            self._recent[key] = prepared
            self._nbytes += prepared.nbytes
            while self._nbytes > self._limit:
                self._nbytes -= self._recent.popitem(last=False)[1].nbytes
        return prepared

    def clear(self) -> None:
        with self._lock:
            self._recent.clear()
            self._nbytes = 0
