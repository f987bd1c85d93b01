"""`stale` and `aliased`: a reused buffer's old contents leak, or two bindings of one buffer clash."""

import math
from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Recipe
from opfarm_suites.generators.notation.draft import case, filled, in_sequence
from opfarm_suites.generators.notation.groups import (
    BINARY,
    OPEN_AT_NAN,
    PRODUCTS,
    TAKING_NAN,
    main_type,
    typed,
)
from opfarm_suites.generators.notation.sampling import exact_data, shape_case, typical
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import F32, I32, Data, whole
from opfarm_suites.operators.webnn.indexing import condition


def after_nan() -> Iterator[Case]:
    """NaN survives a product with zero, so it shows in any element that is padded, skipped or accumulated."""
    shape = (5, 7)
    for operator, dtype in typed(TAKING_NAN, [F32]):
        nan: Recipe = filled(dtype, math.nan)
        if operator in OPEN_AT_NAN:
            # The last row and the corner above it are numbers, so that this case too can fail.
            nan = Planted(base=nan, at=tuple(range(26, 35)), values=(1.5, 2, 1) * 3, every=35)
        poison = typical(operator, dtype, shape, Data.all(nan))
        yield from in_sequence(
            case("stale-1-nan", dtype, poison),
            shape_case("stale-2-clean", operator, dtype, shape, ordinary=False),
        )


def same_operand_twice() -> Iterator[Case]:
    for operator, dtype in typed(BINARY):
        if dtype in (*FLOATS, I32, main_type(operator)):
            x = Operand(
                (5, 7), whole(1, 4) if operator in ("div", "pow") else exact_data(operator, dtype).first
            )
            yield case("aliased", dtype, call(operator, x, x), ordinary=True)
    for operator, dtype in typed((*PRODUCTS, "conv2d", "concat", "where"), FLOATS):
        data = exact_data(operator, dtype, 18)
        x, image = data.x(7, 7), data.x(2, 2, 3, 3)
        calls = {
            "matmul": call("matmul", x, x),
            "gemm": call("gemm", x, x, c=x, bTranspose=True),
            "conv2d": call("conv2d", image, image, padding=(1, 1, 1, 1)),
            "concat": call("concat", x, x, x, axis=1),
            "where": call("where", condition(7, 7), x, x),
        }
        yield case("aliased", dtype, calls[operator], ordinary=True, exact=data.exact)


def read_after_use() -> Iterator[Case]:
    """An operator that works in place destroys an input that a later step still needs."""
    for operator in ("abs", "neg", "relu", "reverse", "transpose"):
        x = exact_data("sub", F32).x(7, 7)
        result = call("sub", call(operator, x), x)
        yield case("aliased-in-place", F32, result, operator=operator, ordinary=True, exact=True)
