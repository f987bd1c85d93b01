"""The case that tests whether an operator copes with a shape."""

from dataclasses import replace

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted
from opfarm_suites.generators.notation.calls import WINDOW_TERMS, typical
from opfarm_suites.generators.notation.data import Data, is_signed, probing_data, whole_limit
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import CONVOLUTIONS, RECURRENT
from opfarm_suites.tensor import DType


def probe(
    variant: str,
    operator: str,
    dtype: DType,
    shape: tuple[int, int],
    axis: int = 1,
    *,
    ordinary: bool = True,
    same_inputs: str | None = None,
) -> Case:
    terms = WINDOW_TERMS if operator in CONVOLUTIONS else shape[axis] + 1
    data = _decided_last(probing_data(operator, dtype, terms), operator, dtype, shape, axis)
    result = typical(operator, dtype, shape, data, axis)
    # A wide input saturates the gates, where 1 - z cancels.
    ordinary &= operator not in RECURRENT or shape[1] <= 16
    return case(variant, dtype, result, ordinary=ordinary, exact=data.exact, same_inputs=same_inputs)


def _decided_last(data: Data, operator: str, dtype: DType, shape: tuple[int, int], axis: int) -> Data:
    """Ends the first and the last lane with a value that the answer depends on, if it might not otherwise."""
    top = min(whole_limit(dtype), 1000)
    match operator:
        case "argMax" | "reduceMax":
            value = top
        case "argMin" | "reduceMin":
            value = -top if is_signed(dtype) else 0
        case "reduceL2" | "reduceLogSum" | "reduceMean":
            value = 64
        case "reduceLogSumExp" | "softmax":
            value = 6
        case "reduceProduct":
            value = 5
        case _:
            return data
    rows, columns = shape
    ends = (columns - 1 if axis == 1 else (rows - 1) * columns, rows * columns - 1)
    return replace(data, first=Planted(base=data.first, at=ends, values=(value,)))
