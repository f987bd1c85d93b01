"""`bounds` and `moved`: what no tolerance excuses. Bounds hold, and moved data keeps every bit."""

from collections.abc import Collection, Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import MOVES, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.samples import (
    Data,
    is_signed,
    largest,
    magnitudes,
    spell,
    uniform,
    whole,
)
from opfarm_suites.tensor import DType


def bounds(dtypes: Collection[DType]) -> Iterator[Case]:
    """Values on either side of round bounds, and of bounds that no shorter mantissa holds."""
    for dtype in (each for each in dtypes if each.is_float):
        for low, high in ((0, 1), (0, 6), (0.1, 0.3), (-0.7, 1000.5)):
            span = high - low
            x = Operand((1024,), uniform(low - span, high + span))
            floor, ceiling = Operand((), filled(dtype, low)), Operand((), filled(dtype, high))
            variant = spell("bounds", low, "to", high)
            yield case(variant, dtype, call("clamp", x, minValue=low, maxValue=high))
            yield case(variant, dtype, call("max", x, floor))
            yield case(variant, dtype, call("min", x, ceiling))
            yield case(f"{variant}-after-max", dtype, call("min", call("max", x, floor), ceiling))


def moved(dtypes: Collection[DType]) -> Iterator[Case]:
    """Counting numbers, which are easy to read in a report, then values that use the type's every bit."""
    for operator, dtype in typed(MOVES, dtypes):
        if dtype.is_float:
            counting = Data.all(Ramp(start=1))
            yield case("moved-counting", dtype, typical(operator, dtype, (4, 6), counting), exact=True)
        top = int(largest(dtype))
        full = magnitudes(4 / top, top) if dtype.is_float else whole(-top - 1 if is_signed(dtype) else 0, top)
        yield case("moved-every-bit", dtype, typical(operator, dtype, (16, 30), Data.all(full)), exact=True)
