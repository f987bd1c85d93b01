"""Which results show the errors of float16 arithmetic. Those of float32 arithmetic, rounded once, do not."""

import numpy as np

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_results.records.traits import MultiplyAdd, Traits
from opfarm_suites.dtypes import float_format
from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import Array, DType

_MIXED, _NATIVE = float16.code("mixed"), float16.code("native")


class Float16Evidence:
    def __init__(self, matrix: Matrix) -> None:
        self._reads_float16, self._elementwise = np.zeros((2, len(matrix.cases)), bool)
        answered = matrix.grid["serial"] > 0
        for index in np.flatnonzero(answered.any(axis=0)).tolist():
            case = matrix.stored_case(int(answered[:, index].argmax()), index)
            self._reads_float16[index] = any(x.dtype is DType.FLOAT16 for x in case.inputs.values())
            self._elementwise[index] = all(OPERATORS[step.operator].elementwise for step in case.steps)
        columns = zip(matrix.float16_modes, matrix.traits, strict=True)
        usual = np.array([float16.code(mode) or _mode_in(traits) for mode, traits in columns])
        told = matrix.grid["computed_as"]
        self._modes = np.where(told > 0, told, usual[:, np.newaxis])

    def concerns(self, cases: Array) -> bool:
        """Whether these cases' results depend on how float16 is computed."""
        return bool(self._reads_float16[cases].any())

    def shown(self, cases: Array) -> Array:
        """Columns by these cases. The mode `mixed` sums in float32, so it says nothing of a sum."""
        modes, concerned = self._modes[:, cases], self._reads_float16[cases]
        without_sums = self._elementwise[cases][concerned].all()
        shown: Array = ((modes == _NATIVE) | (modes == _MIXED) & without_sums) & concerned
        return shown


def _mode_in(traits: Traits) -> int:
    """The mode of a backend that does not tell it. It is 0 unless the traits show float16 arithmetic."""
    seen = traits.float16
    if seen.accumulator_bits == float_format(DType.FLOAT16.numpy).mantissa:
        return _NATIVE
    return _MIXED if seen.multiply_add is MultiplyAdd.SEPARATE else 0
