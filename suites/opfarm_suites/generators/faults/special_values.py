"""`special`: NaN, infinities, signed zeros or subnormals are dropped, or spread to their neighbours."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted
from opfarm_suites.dtypes import float_format
from opfarm_suites.generators.notation import groups
from opfarm_suites.generators.notation.draft import both_signs, case, crossed, filled, literal
from opfarm_suites.generators.notation.groups import names, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical, unary
from opfarm_suites.numerics.arithmetic import is_often_flushed
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import Data, largest, spell
from opfarm_suites.tensor import DType

_ORDINARY = (1.5, -0.75, 3.0)
_PASSING_ON = (
    *(operator for operator in groups.MOVES if operator not in groups.UNARY),
    *names("cast cumulativeSum maxPool2d reduceMax reduceMin reduceSum"),
)


def zeros_and_subnormals(dtypes: Collection[DType]) -> Iterator[Case]:
    for dtype in (each for each in dtypes if each.is_float):
        info = float_format(dtype.numpy)
        least, normal = info.smallest_subnormal, info.smallest_normal
        yield from _each_operator("special-zeros", dtype, both_signs([0.0]))
        subnormals = both_signs([least, 3 * least, normal / 2, normal - least, normal])
        sums = names("cumulativeSum reduceSum") if is_often_flushed(dtype) else ()
        yield from _each_operator("special-subnormals", dtype, subnormals, also_ordinary=sums)


def non_finite() -> Iterator[Case]:
    for dtype in FLOATS:
        values = [math.nan, *both_signs([math.inf, largest(dtype)])]
        yield from _each_operator("special-non-finite", dtype, values, also_ordinary=groups.OPEN_AT_EXTREMES)


def _each_operator(
    variant: str, dtype: DType, values: list[float], also_ordinary: Collection[str] = ()
) -> Iterator[Case]:
    """`also_ordinary` names the operators of which these values alone would ask too little."""
    for operator, _ in typed(groups.UNARY, [dtype]):
        x = [*values, *_ORDINARY] if operator in also_ordinary else values
        yield case(variant, dtype, unary(operator, dtype, literal(dtype, x)))
    partners = [*values, *both_signs([0.5, 2])]
    for operator, _ in typed(groups.BINARY, [dtype]):
        yield case(variant, dtype, call(operator, *crossed(dtype, partners, partners)))
    for operator, _ in typed(_PASSING_ON, [dtype]):
        rows, x = (10, [*np.resize(values, 21), *_ORDINARY * 3]) if operator in also_ordinary else (7, values)
        yield case(variant, dtype, typical(operator, dtype, (rows, 3), Data.all(literal(dtype, x).recipe)))


def through_lanes() -> Iterator[Case]:
    """One special value in every third row, a column further on each time. All else must stay clean."""
    columns = 16
    for operator, dtype in typed(groups.TAKING_NAN, FLOATS):
        data = ordinary_data(operator, dtype)
        for name, value in {"nan": math.nan, "infinity": math.inf, "minus-infinity": -math.inf}.items():
            planted = Planted(base=data.first, at=(0,), values=(value,), every=3 * columns + 1)
            result = typical(operator, dtype, (3 * columns, columns), data.led_by(planted))
            yield case(spell("special-lanes", name), dtype, result)


def across_rows() -> Iterator[Case]:
    """A row that ends inside a vector, and a special value just past that end or just before its start."""
    columns = 7
    for operator, dtype in typed(
        (*groups.AXIAL, *groups.PRODUCTS, *groups.CONVOLUTIONS, *groups.POOLS), FLOATS
    ):
        data = ordinary_data(operator, dtype)
        planted = Planted(base=data.first, at=(2 * columns, 6 * columns - 1), values=(math.nan,))
        yield case("special-row-ends", dtype, typical(operator, dtype, (9, columns), data.led_by(planted)))


def masked() -> Iterator[Case]:
    """Rows of -Infinity but for three values, as an attention mask leaves them."""
    for operator, dtype in typed(names("softmax reduceLogSumExp reduceMax argMax"), FLOATS):
        for length in (40, 300, 2100):
            for place, start in {"first": 0, "middle": length // 2, "last": length - 3}.items():
                at = (start, start + 1, start + 2)
                rows = Planted(base=filled(dtype, -math.inf), at=at, values=(0.5, 2, -1), every=length)
                result = typical(operator, dtype, (2, length), Data.all(rows))
                yield case(spell("special-masked", length, place), dtype, result)
