"""Which results show the errors of 16-bit arithmetic. Those of float32 arithmetic, rounded once, do not."""

import numpy as np

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_results.records.traits import MultiplyAdd, Traits
from opfarm_suites.dtypes import FLOATS_16, float_format
from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import Array, DType

_MIXED, _NATIVE = float16.code("mixed"), float16.code("native")


class Float16Evidence:
    def __init__(self, matrix: Matrix) -> None:
        self._reads = {dtype: np.zeros(len(matrix.cases), bool) for dtype in FLOATS_16}
        self._elementwise = np.zeros(len(matrix.cases), bool)
        answered = matrix.grid["serial"] > 0
        for index in np.flatnonzero(answered.any(axis=0)).tolist():
            case = matrix.stored_case(int(answered[:, index].argmax()), index)
            for dtype, reads in self._reads.items():
                reads[index] = any(x.dtype is dtype for x in case.inputs.values())
            self._elementwise[index] = all(OPERATORS[step.operator].elementwise for step in case.steps)
        stated = np.array([float16.code(mode) for mode in matrix.float16_modes])[:, np.newaxis]
        seen = np.array([_mode_in(traits) for traits in matrix.traits])[:, np.newaxis]
        # Traits are found in float16, and say nothing of bfloat16.
        usual = np.where(stated > 0, stated, seen * self._reads[DType.FLOAT16])
        told = matrix.grid["computed_as"]
        self._modes = np.where(told > 0, told, usual)

    def concern(self, cases: Array, tested: DType) -> DType | None:
        """The 16-bit type on whose arithmetic these cases' results depend. The tested type comes first."""
        read = [dtype for dtype, reads in self._reads.items() if reads[cases].any()]
        return tested if tested in read else next(iter(read), None)

    def shown(self, cases: Array, dtype: DType) -> Array:
        """Columns by these cases. The mode `mixed` sums in float32, so it says nothing of a sum."""
        modes, concerned = self._modes[:, cases], self._reads[dtype][cases]
        without_sums = self._elementwise[cases][concerned].all()
        shown: Array = ((modes == _NATIVE) | (modes == _MIXED) & without_sums) & concerned
        return shown


def _mode_in(traits: Traits) -> int:
    """The mode of a backend that does not tell it. It is 0 unless the traits show float16 arithmetic."""
    seen = traits.float16
    if seen.accumulator_bits == float_format(DType.FLOAT16.numpy).mantissa:
        return _NATIVE
    return _MIXED if seen.multiply_add is MultiplyAdd.SEPARATE else 0
