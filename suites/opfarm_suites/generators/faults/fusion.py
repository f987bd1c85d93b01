"""`fusion`: a view before an operator, or a step after it, is folded into it and changes the meaning.

Shapes are square, so that a wrong fold still has the right shape. The other steps are exact, so that a
failure belongs to the operator under test.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import CONVOLUTIONS, PRODUCTS, names, typed
from opfarm_suites.generators.notation.sampling import exact_data, typical
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import BF16, F32, Data, spell

_SIDE = 5
_TERMS = 40
_SUFFIXES = ("", "-right")
_CONSUMERS = (
    *PRODUCTS,
    *CONVOLUTIONS,
    *names("add argMax averagePool2d concat cumulativeSum gather layerNormalization maxPool2d reduceMax"),
    *names("reduceSum relu reshape slice softmax sub transpose"),
)


def _views(x: Operand) -> dict[str, Call]:
    """Ways to make a tensor of x's shape out of another."""
    *lead, rows, columns = x.shape
    zeros, ones, axes = (0,) * len(lead), (1,) * len(lead), range(len(lead))

    def source(height: int, width: int) -> Operand:
        return replace(x, shape=(*lead, height, width))

    return {
        "transpose": call("transpose", source(columns, rows), permutation=(*axes, len(lead) + 1, len(lead))),
        "slice": call("slice", source(rows + 1, columns + 3), starts=(*zeros, 1, 2), sizes=x.shape),
        "strided-slice": call(
            "slice",
            source(rows, 2 * columns),
            starts=(*zeros, 0, 1),
            sizes=(*lead, rows, 2 * columns - 1),
            strides=(*ones, 1, 2),
        ),
        "expand": call("expand", source(rows, 1), newShape=x.shape),
        "reverse": call("reverse", x),
        **{
            name: call(
                "pad",
                source(rows - 1, columns - 2),
                beginningPadding=(*zeros, 1, 0),
                endingPadding=(*zeros, 0, 2),
                mode=mode,
            )
            for name, mode in {"pad": "constant", "reflection": "reflection"}.items()
        },
    }


def views_before() -> Iterator[Case]:
    for operator, dtype in typed(_CONSUMERS, FLOATS):
        data = exact_data(operator, dtype, _TERMS)
        result = typical(operator, dtype, (_SIDE, _SIDE), data)
        for position in range(2 if operator in (*PRODUCTS, "sub") else 1):
            operand = result.inputs[position]
            assert isinstance(operand, Operand)
            for name, view in _views(operand).items():
                fused = result.on(*result.inputs[:position], view)
                if (operator, name) == ("argMax", "expand"):
                    fused = fused.but(axis=0)  # Along the expanded axis all elements tie.
                if (operator, name, dtype) == ("layerNormalization", "expand", BF16):
                    fused = fused.but(axes=(0,))  # Along it, one ULP in the mean outweighs the result.
                yield case(f"fusion-after-{name}{_SUFFIXES[position]}", dtype, fused, exact=data.exact)


def permutations_before() -> Iterator[Case]:
    """Not every transpose swaps the last two axes."""
    for operator, order in product(names("matmul sub reduceSum softmax"), permutations(range(3))):
        data = exact_data(operator, F32, _TERMS)
        result = typical(operator, F32, (_SIDE, _SIDE), data)
        cubes = [data.x(*[_SIDE] * 3) for _ in result.inputs]
        for position, cube in enumerate(cubes):
            fused = result.on(*cubes).on(*cubes[:position], call("transpose", cube, permutation=order))
            variant = spell("fusion-after-permutation", order) + _SUFFIXES[position]
            yield case(variant, F32, fused, exact=data.exact)


def _followers(result: Call, data: Data) -> dict[str, Call]:
    is_image = result.operator in CONVOLUTIONS
    biased = call("add", result, data.other(2, 1, 1) if is_image else data.other(_SIDE))
    return {
        "bias": biased,
        "bias-across": call("add", result, data.other(_SIDE) if is_image else data.other(_SIDE, 1)),
        "bias-relu": call("relu", biased),
        "relu-bias": biased.on(call("relu", result)),
        "relu": call("relu", result),
        "clamp": call("clamp", result, minValue=-2, maxValue=6),
        "leakyRelu": call("leakyRelu", result, alpha=0.5),
        "subtracted": call("sub", data.other(_SIDE), result),
        "transpose": call("transpose", result),
    }


def steps_after() -> Iterator[Case]:
    for operator, dtype in typed((*PRODUCTS, *CONVOLUTIONS, "add", "mul"), FLOATS):
        data = replace(exact_data(operator, dtype, _TERMS), constant=True)
        for name, fused in _followers(typical(operator, dtype, (_SIDE, _SIDE), data), data).items():
            yield case(f"fusion-then-{name}", dtype, fused, operator=operator, exact=data.exact)
