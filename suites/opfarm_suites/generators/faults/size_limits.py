"""`limits`: an axis outgrows a 16-bit counter, a texture, a dispatch, or an index held in a float."""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Ramp
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import AXIAL, EVERY, KERNELS, RECURRENT, main_type, names, typed
from opfarm_suites.generators.notation.sampling import exact_data, shape_case
from opfarm_suites.operators import EXTENSIONS
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.samples import F32, I32, spell, whole_limit
from opfarm_suites.operators.webnn.indexing import descending
from opfarm_suites.tensor import DType

_PAST_WORKGROUPS_OF_64 = 65535 * 64 + 3
_PAST_FLOAT32_INDICES = 2**24 + 4
"""Also past 65,535 workgroups of 256. The last index is odd, so float32 does not hold it."""


def long_axes() -> Iterator[Case]:
    for operator in EVERY:
        for length in _lengths(operator):
            yield from _each_axis(operator, main_type(operator), length)
    for operator, dtype in typed(
        names("argMax argMin gather gatherElements gatherND scatterElements"), FLOATS_16
    ):
        yield from _each_axis(operator, dtype, whole_limit(dtype) + 4)


def _lengths(operator: str) -> tuple[int, ...]:
    if operator in KERNELS:
        return 2051, 16387, 32771, 65539
    if operator in EXTENSIONS:
        return (65539,)
    # A cell has the same kernels as its network, and costs a fraction of it.
    return (2051,) if operator in ("gru", "lstm") else (2051, 65539)


def _each_axis(operator: str, dtype: DType, length: int) -> Iterator[Case]:
    axis = 0 if operator in AXIAL else 1
    yield shape_case(spell("limits-rows", length), operator, dtype, (length, 2), axis, ordinary=False)
    if operator in AXIAL:
        yield shape_case(spell("limits-lanes", length), operator, dtype, (length, 2), ordinary=False)
    if operator not in RECURRENT:  # So wide an input would saturate every gate.
        yield shape_case(spell("limits-columns", length), operator, dtype, (2, length), ordinary=False)


def long_batches() -> Iterator[Case]:
    """A batch or a channel often takes one workgroup, along a dispatch's second or third dimension."""
    data = exact_data("matmul", F32, 2)
    for length in (2051, 65539):
        calls = [
            ("batch", call("matmul", data.x(length, 2, 2), data.other(length, 2, 2))),
            ("outputs", call("matmul", data.x(2, 2), data.other(2, length))),
            ("batch", call("conv2d", data.x(length, 1, 2, 2), data.other(1, 1, 1, 2))),
            ("channels", call("conv2d", data.x(1, length, 2, 2), data.other(length, 1, 1, 2), groups=length)),
            ("batch", call("maxPool2d", data.x(length, 1, 2, 2))),
            ("channels", call("maxPool2d", data.x(1, length, 2, 2))),
        ]
        for name, result in calls:
            yield case(spell("limits", name, length), F32, result, exact=True)


def millions() -> Iterator[Case]:
    """So large that each usual kind of kernel gets one case."""
    length = _PAST_WORKGROUPS_OF_64
    for operator in names("abs reverse reduceMax"):
        yield shape_case(spell("limits-columns", length), operator, F32, (1, length), ordinary=False)
    yield shape_case(spell("limits-columns", length), "cumulativeSum", I32, (1, length), ordinary=False)
    yield shape_case(spell("limits-rows", length), "matmul", F32, (length, 1), ordinary=False)

    length = _PAST_FLOAT32_INDICES
    variant = spell("limits-columns", length)
    x = Operand((length,), Ramp(start=1, period=113))
    peak = Operand((length,), Planted(base=x.recipe, at=(length - 1,), values=(127,)))
    yield case(variant, F32, call("add", x, Operand((), filled(F32, 3))), exact=True)
    yield case(variant, I32, call("reduceSum", x), exact=True)
    yield case(variant, F32, call("argMax", peak, axis=0))
    yield case(variant, F32, call("gather", x, descending((8,), length)), exact=True)
