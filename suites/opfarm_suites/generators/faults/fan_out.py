"""`fanout`: a tensor is fused away or overwritten, although a second step or the caller still reads it."""

from collections.abc import Iterator
from dataclasses import replace

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.grids import Grid
from opfarm_suites.generators.notation.groups import CONVOLUTIONS, PRODUCTS, names, typed
from opfarm_suites.generators.notation.sampling import exact_data, typical
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.samples import F32, WEBNN_FLOATS, between
from opfarm_suites.tensor import DType

_SHAPE = (5, 5)
_TERMS = 80
_WEIGHTED = (*PRODUCTS, *CONVOLUTIONS)
_PRODUCERS = (*_WEIGHTED, *names("add batchNormalization layerNormalization mul sub"))


def results() -> Iterator[Case]:
    """The step that could be fused into the operator is not the only one that wants its result."""
    for operator, dtype in typed(_PRODUCERS, WEBNN_FLOATS):
        data = replace(exact_data(operator, dtype, _TERMS), constant=True)
        y = typical(operator, dtype, _SHAPE, data)
        relu = call("relu", y)
        biased = call("add", y, data.other(2, 1, 1) if operator in CONVOLUTIONS else data.other(_SHAPE[1]))
        graphs: dict[str, tuple[Call, ...]] = {
            "output-and-relu": (relu, y),
            "output-and-bias": (biased, y),
            "bias-output-and-relu": (call("relu", biased), biased),
            "two-activations": (relu, call("clamp", y, minValue=-2, maxValue=1)),
            "rejoined": (call("add", relu, y),),
            "output-and-identity": (call("neg", call("identity", y)), y),
        }
        for name, (last, *others) in graphs.items():
            yield case(f"fanout-{name}", dtype, last, operator=operator, also=others)


def operands() -> Iterator[Case]:
    """A view or a constant that is folded into one reader must stay as it is for the other."""
    for operator, dtype in typed(_WEIGHTED, WEBNN_FLOATS):
        data = replace(exact_data(operator, dtype, _TERMS), constant=True)
        y = typical(operator, dtype, _SHAPE, data)
        x = y.inputs[0]
        assert isinstance(x, Operand)
        rank, twin = len(x.shape), typical(operator, dtype, _SHAPE, data)
        swapped = call("transpose", x, permutation=(*range(rank - 2), rank - 1, rank - 2))
        margin = (0,) * (rank - 2) + (1, 1)
        inner = replace(x, shape=(*x.shape[:-2], _SHAPE[0] - 2, _SHAPE[1] - 2))
        padded = call("pad", inner, beginningPadding=margin, endingPadding=margin)
        factor = data.other(2, 1, 1) if operator in CONVOLUTIONS else data.other(1)
        graphs: dict[str, tuple[Call, ...]] = {
            "input": (y, twin.on(x)),
            "weights": (call("mul", y, factor), y.on(twin.inputs[0])),
            "transpose": (y.on(swapped), call("neg", swapped)),
            "transpose-output": (y.on(swapped), swapped),
            "pad": (y.on(padded), call("neg", padded)),
        }
        for name, (last, *others) in graphs.items():
            yield case(f"fanout-shared-{name}", dtype, last, operator=operator, also=others)


def near_duplicates() -> Iterator[Case]:
    """Two steps on the same operands differ in one option, and so are no common subexpression."""
    for operator, _ in typed(OPERATORS, [F32]):
        y = typical(operator, F32, _SHAPE, exact_data(operator, F32, _TERMS))
        for option, value in OPERATORS[operator].samples.twins.items():
            yield case(f"fanout-twins-{option}", F32, y, also=[y.but(**{option: value})])


def quantized() -> Iterator[Case]:
    """An integer kernel has no float result for a second reader, and only one grid."""
    for operator in names("add conv2d matmul maxPool2d transpose"):
        plain = typical(operator, F32, _SHAPE, between(-1, 1))
        rank = 4 if operator.endswith("2d") else 2
        first, fine, coarse = (
            Grid.of(F32, [scale], DType.UINT8, [zero_point], rank)
            for scale, zero_point in ((0.0171, 121), (0.0293, 133), (0.0719, 90))
        )
        x, *others = (first.snapped(operand) for operand in plain.inputs)
        y = plain.on(x, *others).but(bias=None)
        graphs = {"float": y, "two-grids": coarse.snapped(y), "integers": fine.quantized(y), "input": x}
        for name, other in graphs.items():
            yield case(f"fanout-quantized-{name}", F32, fine.snapped(y), operator=operator, also=[other])
