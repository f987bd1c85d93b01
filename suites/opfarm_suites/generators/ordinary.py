"""Thousands of ordinary values for each operator and type: the source of a cell's headline figure."""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import LogUniform, Recipe
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import EVERY, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.samples import F16, F32, I32, SIGNED_TERMS, WEBNN_FLOATS, uniform, whole
from opfarm_suites.tensor import DType

TABLE_TYPES = (F32, F16, I32)
TABLE_ROWS = (
    *("abs", "ceil", "cos", "exp", "floor", "log", "neg", "sin", "tan"),
    *("add", "sub", "mul", "div", "max", "min", "pow 0.5", "pow 30", "pow 50"),
    *("batchNormalization", "clamp", "conv2d", "conv2d+sigmoid", "sigmoid", "relu", "matmul", "hardSwish"),
    *("averagePool2d", "l2Pool2d", "maxPool2d", "gemm", "gruCell", "gru", "instanceNormalization"),
    *("leakyRelu", "pad", "reduceL1", "reduceL2", "reduceLogSumExp", "reduceMax", "reduceMean", "reduceMin"),
    *("reduceProduct", "reduceSum", "tanh", "concat", "reshape", "resample2d", "slice", "split", "squeeze"),
    "transpose",
)
"""The rows of the table that the WebNN working group collected in 2021, in its order."""
MODEL_ROWS = ("softmax", "gelu", "layerNormalization", "erf", "sqrt", "gather")
"""What transformers are made of, and that table lacks."""

# Bases whose power is a normal number of the type.
_BASES: dict[float, dict[DType, Recipe]] = {
    0.5: dict.fromkeys(WEBNN_FLOATS, LogUniform(low=0.01, high=100)),
    30: {F32: uniform(0.1, 2), F16: uniform(0.75, 1.4), I32: whole(-2, 2)},
    50: {F32: uniform(0.2, 2), F16: uniform(0.85, 1.24), I32: whole(-1, 1)},
}


def table() -> Iterator[Case]:
    compound = [*_powers(), *_fused_sigmoid(), *_squeezes()]
    for row in TABLE_ROWS:
        if row in EVERY:
            yield from (_ordinary(operator, dtype) for operator, dtype in typed([row], TABLE_TYPES))
        else:
            yield from (member for member in compound if member.row == row)


def of_models() -> Iterator[Case]:
    return (_ordinary(operator, dtype) for operator, dtype in typed(MODEL_ROWS, TABLE_TYPES))


def every_operator() -> Iterator[Case]:
    return (_ordinary(operator, dtype) for operator, dtype in typed(EVERY))


def _ordinary(operator: str, dtype: DType) -> Case:
    shape = OPERATORS[operator].samples.ordinary_shape
    return case(
        "ordinary", dtype, typical(operator, dtype, shape, ordinary_data(operator, dtype)), ordinary=True
    )


def _powers() -> Iterator[Case]:
    for exponent, bases in _BASES.items():
        for dtype, recipe in bases.items():
            power = call("pow", Operand((64, 64), recipe), Operand((), filled(dtype, exponent)))
            yield case(f"ordinary-{exponent}", dtype, power, row=f"pow {exponent}", ordinary=True)


def _fused_sigmoid() -> Iterator[Case]:
    for dtype in WEBNN_FLOATS:
        result = call("sigmoid", typical("conv2d", dtype, (48, 48), SIGNED_TERMS))
        yield case("ordinary-sigmoid", dtype, result, operator="conv2d", row="conv2d+sigmoid", ordinary=True)


def _squeezes() -> Iterator[Case]:
    for dtype in TABLE_TYPES:
        result = call("reshape", ordinary_data("reshape", dtype).x(1, 64, 1, 64), newShape=(64, 64))
        yield case("ordinary-squeeze", dtype, result, row="squeeze", ordinary=True)
