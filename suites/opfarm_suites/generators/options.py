"""`options`: each option of each operator, in every type that the operator allows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import permutations, product
from typing import TypeAlias

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.faults.window_geometry import FILTER_LAYOUTS
from opfarm_suites.generators.notation import calls
from opfarm_suites.generators.notation.calls import arranged, descending, typical
from opfarm_suites.generators.notation.data import SIGNED, Data, integers, is_signed, probing_data
from opfarm_suites.generators.notation.draft import Call, Operand, call, case, spell
from opfarm_suites.generators.notation.groups import (
    BINARY,
    CONVOLUTIONS,
    EVERY,
    FLOATS,
    I32,
    POOLS,
    RECURRENT,
    REDUCTIONS,
    SEARCHES,
    UNARY,
    main_type,
    typed,
)
from opfarm_suites.graph import Option
from opfarm_suites.tensor import DType, Shape

Settings: TypeAlias = tuple[Mapping[str, Option], ...]
Calls: TypeAlias = Iterator[tuple[str, Call]]

_TERMS = 41
_BLOCK = (2, 4, 5)
_PLANES = (2, 3, 7, 8)
_POOL: Settings = (
    {},
    {"layout": "nhwc"},
    {"windowDimensions": (3, 2), "padding": (1, 2, 0, 1), "strides": (2, 3), "dilations": (2, 1)},
    {"windowDimensions": (2, 3), "strides": (2, 2), "outputShapeRounding": "ceil"},
    {"windowDimensions": (2, 3), "strides": (2, 2), "outputSizes": (4, 4)},
)
# Operators whose only operand keeps its shape whatever the options are.
_ONE_OPERAND: dict[str, tuple[Shape, Settings]] = {
    **dict.fromkeys(
        REDUCTIONS,
        (_BLOCK, ({}, {"axes": ()}, {"axes": (2, 0)}, {"axes": (1,), "keepDimensions": True})),
    ),
    **dict.fromkeys(
        SEARCHES,
        (_BLOCK, ({"axis": 0}, {"axis": 1, "keepDimensions": True}, {"axis": 2, "outputDataType": "int64"})),
    ),
    **dict.fromkeys(POOLS, (_PLANES, _POOL)),
    "cast": (_BLOCK, tuple({"dataType": str(dtype)} for dtype in DType)),
    "clamp": (_BLOCK, ({}, {"minValue": 2}, {"maxValue": 3}, {"minValue": 1, "maxValue": 1})),
    "cumulativeSum": (
        _BLOCK,
        (
            {"axis": 0},
            {"axis": 1, "exclusive": True},
            {"axis": 1, "reversed": True},
            {"axis": 2, "exclusive": True, "reversed": True},
        ),
    ),
    "elu": (_BLOCK, ({"alpha": 0.3}, {"alpha": -2.0})),
    "hardSigmoid": (_BLOCK, ({"alpha": 0.125}, {"beta": 0.75}, {"alpha": -0.1, "beta": 0.6})),
    "leakyRelu": (_BLOCK, ({"alpha": 0.3}, {"alpha": 2.5}, {"alpha": -1.5})),
    "linear": (_BLOCK, ({}, {"alpha": -0.3}, {"beta": 0.7})),
    "pad": (
        _BLOCK,
        tuple(
            {"beginningPadding": (1, 0, 4), "endingPadding": (0, 3, 2), **rest}
            for rest in ({"value": 9}, {"mode": "edge"}, {"mode": "reflection"})
        ),
    ),
    "resample2d": (
        _PLANES,
        tuple(
            {"mode": mode, **rest}
            for mode in ("nearest-neighbor", "linear")
            for rest in (
                {},
                {"scales": (2.0, 0.5)},
                {"sizes": (9, 5)},
                {"sizes": (5, 9), "axes": (1, 2)},
                {"scales": (2.0, 3.0), "axes": (3, 0)},
            )
        ),
    ),
    "reshape": (_BLOCK, ({"newShape": (40,)}, {"newShape": (1, 5, 2, 2, 2)})),
    "reverse": (_BLOCK, ({"axes": ()}, {"axes": (1,)}, {"axes": (2, 0)})),
    "slice": (
        _BLOCK,
        (
            {"starts": (1, 1, 2), "sizes": (1, 2, 3)},
            {"starts": (0, 1, 0), "sizes": (2, 3, 5), "strides": (1, 2, 3)},
        ),
    ),
    "softmax": (_BLOCK, ({"axis": 0}, {"axis": 1}, {"axis": 2})),
    "split": (_BLOCK, ({"splits": 2}, {"splits": 4, "axis": 1}, {"splits": (1, 3, 1), "axis": 2})),
    "tile": (_BLOCK, ({"repetitions": (2, 1, 3)},)),
    "transpose": (_BLOCK, tuple({"permutation": order} for order in permutations(range(3)))),
    "triangular": (
        _BLOCK,
        ({"upper": False}, {"diagonal": 2}, {"upper": False, "diagonal": -1}, {"diagonal": -9}),
    ),
}


def every_option() -> Iterator[Case]:
    for operator, dtype in typed(EVERY):
        # Gates need inputs of both signs to tell the activations apart.
        data = SIGNED if operator in RECURRENT else probing_data(operator, dtype, _TERMS)
        for name, result in _calls(operator, dtype, data):
            yield case(
                f"options-{name or 'default'}", dtype, result, ordinary=data != SIGNED, exact=data.exact
            )


def constant_operands() -> Iterator[Case]:
    for operator, dtype in typed(EVERY):
        data = replace(probing_data(operator, dtype, _TERMS), constant=True)
        result = typical(operator, dtype, (4, 5), data)
        if dtype in (*FLOATS, main_type(operator)) and len(result.inputs) + len(result.named) > 1:
            first, *rest = result.inputs
            baked = [replace(operand, constant=True) for operand in rest if isinstance(operand, Operand)]
            result = result.on(first, *baked).but(
                **{n: replace(o, constant=True) for n, o in result.named.items()}
            )
            yield case("options-constants", dtype, result, ordinary=True, exact=data.exact)


def ranks() -> Iterator[Case]:
    """Scalars, and the highest rank that WebNN requires."""
    for operator in (*UNARY, *BINARY, *REDUCTIONS, "reverse", "transpose"):
        dtype = main_type(operator)
        data = probing_data(operator, dtype, 72)
        for shape in ((), (2, 3, 2, 2, 3)):
            operands = [data.x(*shape), *([data.other(*shape)] if operator in BINARY else [])]
            yield case(
                f"options-rank-{len(shape)}",
                dtype,
                call(operator, *operands),
                ordinary=True,
                exact=data.exact,
            )


def _calls(operator: str, dtype: DType, data: Data) -> Calls:
    if operator in _ONE_OPERAND:
        shape, settings = _ONE_OPERAND[operator]
        yield from ((spell(**options), call(operator, data.x(*shape), **options)) for options in settings)
    elif operator in _SEVERAL_OPERANDS:
        yield from _SEVERAL_OPERANDS[operator](operator, dtype, data)


def _concat(operator: str, dtype: DType, data: Data) -> Calls:
    for axis, lengths in enumerate(((2,), (1, 3, 2), (1, 2, 3, 1, 2, 3, 1, 2, 3))):
        parts = [
            Operand((*_BLOCK[:axis], length, *_BLOCK[axis + 1 :]), integers(1, 127)) for length in lengths
        ]
        yield spell(axis=axis, parts=len(parts)), call(operator, *parts, axis=axis)


def _indexed(operator: str, dtype: DType, data: Data) -> Calls:
    """Each type of index, on another axis or at another depth. Negative indices count from the end."""
    x = data.x(*_BLOCK)
    for axis, index_type in enumerate((DType.UINT32, DType.INT64, I32)):
        length = _BLOCK[axis]
        low = -length if is_signed(index_type) else 0
        lane = (*_BLOCK[:axis], 1, *_BLOCK[axis + 1 :])
        anywhere = integers(low, length - 1)
        match operator:
            case "gather":
                result = call(operator, x, Operand((3, 2)[:axis], anywhere, index_type), axis=axis)
            case "gatherElements":
                result = call(operator, x, Operand(_BLOCK, anywhere, index_type), axis=axis)
            case "scatterElements":
                result = call(operator, x, Operand(lane, anywhere, index_type), data.other(*lane), axis=axis)
            case "gatherND":
                result = call(operator, x, Operand((3, 2, axis + 1), integers(max(low, -2), 1), index_type))
            case _:
                indices = descending((1, axis + 1), 2, dtype=index_type)
                result = call(operator, x, indices, data.other(1, *_BLOCK[axis + 1 :]))
        yield spell(index_type, "indices"), result


def _quantization(operator: str, dtype: DType, data: Data) -> Calls:
    others = (DType.INT8, DType.UINT8, I32, DType.UINT32) if operator == "quantizeLinear" else FLOATS
    for other, blocks in product(others, ((1, 1), (4, 1), (2, 3), (4, 6))):
        yield spell(other, blocks=blocks), calls.quantization(operator, data.x(4, 6), blocks, other)


def _gemm(operator: str, dtype: DType, data: Data) -> Calls:
    for flip_a, flip_b, scaled, has_c in product((False, True), repeat=4):
        a, b = data.x(*((4, 3) if flip_a else (3, 4))), data.other(*((5, 4) if flip_b else (4, 5)))
        chosen = {"aTranspose": flip_a, "bTranspose": flip_b, "scaled": scaled, "c": has_c}
        result = call(
            operator, a, b, c=data.other(3, 5) if has_c else None, aTranspose=flip_a, bTranspose=flip_b
        )
        name = spell(*(word for word, is_on in chosen.items() if is_on))
        yield name, result.but(alpha=-2.0, beta=3.0) if scaled else result


def _convolution(operator: str, dtype: DType, data: Data) -> Calls:
    for layout, filters in product(("nchw", "nhwc"), FILTER_LAYOUTS[operator]):
        result = calls.convolution(
            operator,
            data,
            plane=(6, 7),
            window=(3, 2),
            channels=(2, 3),
            groups=2,
            bias=True,
            input_layout=layout,
            filter_layout=filters,
        )
        yield spell(layout, filters), result.but(padding=(1, 2, 0, 1), strides=(2, 3), dilations=(1, 2))
    if operator == "convTranspose2d":
        plain = calls.convolution(operator, data, plane=(3, 4), window=(3, 2), channels=(2, 3)).but(
            strides=(2, 3)
        )
        yield "outputPadding", plain.but(outputPadding=(1, 2))
        yield "outputSizes", plain.but(outputSizes=(8, 12))


def _normalization(operator: str, dtype: DType, data: Data) -> Calls:
    x = data.x(2, 3, 4, 5)
    placed: dict[str, tuple[Call, Shape]] = {}
    if operator == "batchNormalization":
        for axis, size in enumerate(x.shape):
            placed[spell(axis=axis)] = (
                call(operator, x, data.other(size), calls.variances(size), axis=axis),
                (size,),
            )
    elif operator == "instanceNormalization":
        for layout in ("nchw", "nhwc"):
            placed[layout] = (
                call(operator, data.x(*arranged(layout, n=2, c=3, h=4, w=5)), layout=layout),
                (3,),
            )
    else:
        placed["default"] = call(operator, x), x.shape[1:]
        for axes in ((), (1,), (3, 1), (0, 1, 2, 3)):
            placed[spell(axes=axes)] = call(operator, x, axes=axes), tuple(x.shape[axis] for axis in axes)
    for name, (result, shape) in placed.items():
        bias = calls.offsets(*shape)
        yield f"{name}-bias", result.but(bias=bias)
        yield f"{name}-scale-bias-epsilon", result.but(scale=data.other(*shape), bias=bias, epsilon=0.25)


def _recurrent(operator: str, dtype: DType, data: Data) -> Calls:
    def sized(direction: str | None = None) -> Call:
        return calls.recurrent(operator, data, batch=2, width=3, hidden=4, steps=2, direction=direction)

    full = sized()
    yield "bare", full.but(**dict.fromkeys(full.named))
    yield from ((f"without-{name}", full.but(**{name: None})) for name in full.named)
    is_lstm = operator.startswith("lstm")
    settings: Settings = (
        (
            {"layout": "ifgo"},
            {"activations": ("tanh", "relu", "sigmoid")},
            {"activations": ("relu", "sigmoid", "relu")},
        )
        if is_lstm
        else (
            {"layout": "rzn"},
            {"resetAfter": False},
            {"activations": ("tanh", "relu")},
            {"activations": ("relu", "sigmoid")},
        )
    )
    yield from ((spell(**options), full.but(**options)) for options in settings)
    if not operator.endswith("Cell"):
        for direction, whole in product(("forward", "backward", "both"), (False, True)):
            yield spell(direction, returnSequence=whole), sized(direction).but(returnSequence=whole)


_SEVERAL_OPERANDS: dict[str, Callable[[str, DType, Data], Calls]] = {
    "concat": _concat,
    **dict.fromkeys(("gather", "gatherElements", "gatherND", "scatterElements", "scatterND"), _indexed),
    **dict.fromkeys(("quantizeLinear", "dequantizeLinear"), _quantization),
    "gemm": _gemm,
    **dict.fromkeys(CONVOLUTIONS, _convolution),
    **dict.fromkeys(("batchNormalization", "instanceNormalization", "layerNormalization"), _normalization),
    **dict.fromkeys(RECURRENT, _recurrent),
}
