"""Operators, grouped by the inputs that suit them."""

from collections.abc import Collection, Iterable, Iterator

from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import DType

F32, F16, I32 = DType.FLOAT32, DType.FLOAT16, DType.INT32
FLOATS = (F32, F16)
INTEGERS = tuple(dtype for dtype in DType if not dtype.is_float)


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TRIGONOMETRY = names("cos sin tan")
ROUNDING = names("ceil floor roundEven")
ACTIVATIONS = names("elu gelu hardSigmoid hardSwish leakyRelu relu sigmoid softplus softsign tanh")
UNARY = (
    *names("abs clamp erf exp identity isInfinite isNaN linear log logicalNot neg reciprocal sign sqrt"),
    *TRIGONOMETRY,
    *ROUNDING,
    *ACTIVATIONS,
)
ARITHMETIC = names("add sub mul div max min pow prelu")
COMPARISONS = names("equal notEqual greater greaterOrEqual lesser lesserOrEqual")
LOGIC = names("logicalAnd logicalOr logicalXor")
BINARY = (*ARITHMETIC, *COMPARISONS, *LOGIC)

REDUCTIONS = names(
    "reduceL1 reduceL2 reduceLogSum reduceLogSumExp reduceMax reduceMean reduceMin reduceProduct "
    "reduceSum reduceSumSquare"
)
SEARCHES = names("argMax argMin")
AXIAL = (*REDUCTIONS, *SEARCHES, *names("cumulativeSum softmax layerNormalization"))
"""Operators that combine the elements along any one axis."""
NORMALIZATIONS = names("batchNormalization instanceNormalization layerNormalization")

PRODUCTS = names("matmul gemm")
CONVOLUTIONS = names("conv2d convTranspose2d")
POOLS = names("averagePool2d l2Pool2d maxPool2d")
RECURRENT = names("gru gruCell lstm lstmCell")
MOVES = names(
    "concat expand gather gatherElements gatherND identity pad reshape reverse scatterElements scatterND "
    "slice split tile transpose triangular where"
)
KERNELS = names(
    "add argMax concat conv2d cumulativeSum gather gemm layerNormalization matmul maxPool2d reduceMax "
    "reduceSum relu softmax transpose"
)
"""One operator for each usual kind of kernel, for families too large to run on all."""
EVERY = tuple(sorted(OPERATORS))


def typed(operators: Iterable[str], dtypes: Collection[DType] = tuple(DType)) -> Iterator[tuple[str, DType]]:
    """Each operator with each of these types that it allows."""
    for operator in operators:
        yield from ((operator, dtype) for dtype in dtypes if dtype in OPERATORS[operator].dtypes)


def main_type(operator: str) -> DType:
    """The one type to use where the type matters little: float32, or else the first allowed."""
    return next(typed([operator]))[1]
