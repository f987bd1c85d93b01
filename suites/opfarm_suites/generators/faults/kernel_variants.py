"""`variants`: one specialised path among many is faulty, and only certain shapes take it."""

import zlib
from collections.abc import Iterator
from itertools import product

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Integers
from opfarm_suites.generators.notation import groups
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import main_type, names, typed
from opfarm_suites.generators.notation.sampling import along, exact_data, ordinary_data, shape_case
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import F32, I32, spell
from opfarm_suites.operators.webnn.convolution import convolution
from opfarm_suites.operators.webnn.normalization import offsets
from opfarm_suites.operators.webnn.recurrent import recurrent

# Rows, depth and columns.
_MODEL_PRODUCTS = {
    "bert-projection": (16, 768, 768),
    "attention-scores": (128, 64, 128),
    "vit-attention": (197, 197, 64),
    "resnet-classifier": (1, 2048, 1000),
    "decoder-step": (1, 4096, 128),
}
# Side of the plane, side of the window, stride, groups, and a group's channels in and out.
_MODEL_CONVOLUTIONS = {
    "resnet-stem": (56, 7, 2, 1, (3, 64)),
    "resnet-block": (14, 3, 1, 1, (64, 64)),
    "mobilenet-depthwise": (28, 3, 1, 96, (1, 1)),
    "mobilenet-reduction": (28, 3, 2, 96, (1, 1)),
    "mobilenet-pointwise": (14, 1, 1, 1, (96, 24)),
    "vit-patches": (64, 16, 16, 1, (3, 48)),
}
_MODEL_ROWS = {
    "softmax": ((197, 197), (1, 1000), (1, 50257)),
    "layerNormalization": ((16, 768), (4, 4096)),
    "argMax": ((1, 1000), (1, 50257)),
    "reduceMean": ((1280, 49),),
}


def dense_lengths() -> Iterator[Case]:
    """Kernels for rows are often chosen by length. These go on from where the tails family stops."""
    for operator in names("matmul reduceSum softmax"):
        for length in (*range(71, 200), *range(200, 512, 8), *range(512, 2049, 64)):
            yield shape_case(spell("variants-length", length), operator, F32, (2, length))


def seeded_shapes() -> Iterator[Case]:
    for operator in groups.EVERY:
        sides = Integers(low=1, high=96, seed=zlib.crc32(operator.encode())).make(I32, 6).reshape(3, 2)
        # The last shape fills whole tiles, as the fastest paths demand.
        for shape in dict.fromkeys([*((int(rows), int(columns)) for rows, columns in sides), (32, 64)]):
            yield shape_case(spell("variants", shape), operator, main_type(operator), shape)


def tiled_products() -> Iterator[Case]:
    """Options and batches, at sizes where a tiled kernel takes over: of whole tiles, and ragged."""
    for dtype, (m, k, n) in product(FLOATS, ((64, 32, 128), (67, 41, 35))):
        data = exact_data("matmul", dtype, k + 1)
        calls = {
            spell(left=left, right=right): call("matmul", data.x(*left, m, k), data.other(*right, k, n))
            for left, right in (((3,), (3,)), ((3,), ()), ((), (3,)), ((2, 1), (3,)))
        }
        for flip_a, flip_b in product((0, 1), repeat=2):
            a, b = data.x(*((k, m) if flip_a else (m, k))), data.other(*((n, k) if flip_b else (k, n)))
            calls[spell(aTranspose=flip_a, bTranspose=flip_b)] = call(
                "gemm", a, b, c=data.other(n), aTranspose=bool(flip_a), bTranspose=bool(flip_b)
            )
        for name, result in calls.items():
            yield case(
                spell("variants-tiled", (m, k, n), name), dtype, result, ordinary=True, exact=data.exact
            )


def deep_convolutions() -> Iterator[Case]:
    """The usual windows and strides, with channels enough for a kernel of their own."""
    shapes = (((8, 8), (32, 16)), ((7, 9), (16, 32)), ((9, 6), (19, 21)))
    for operator, layout, side, stride, (plane, channels) in product(
        groups.CONVOLUTIONS, ("nchw", "nhwc"), (1, 3, 5), (1, 2), shapes
    ):
        data = exact_data(operator, F32, side * side * channels[0] + 1)
        result = convolution(
            operator,
            data,
            plane=plane,
            window=(side, side),
            channels=channels,
            batch=2,
            bias=True,
            input_layout=layout,
        ).but(strides=(stride, stride), padding=(side // 2,) * 4)
        variant = spell("variants-deep", plane, layout, w=side, s=stride)
        yield case(variant, F32, result, ordinary=True, exact=data.exact)


def outer_axes() -> Iterator[Case]:
    """An axis that has many elements inside it is folded a whole row at a time, by another kernel."""
    shapes = ((0, (64, 128)), (0, (37, 67)), (1, (3, 35, 41)), (1, (2, 260, 32)))
    for (operator, _), (axis, shape) in product(typed(groups.AXIAL, [F32]), shapes):
        data = exact_data(operator, F32, shape[axis] + 1)
        result = along(operator, data, data.x(*shape), axis)
        if "bias" in OPERATORS[operator].named:
            result = result.but(bias=offsets(shape[axis]))
        yield case(spell("variants-outer", shape), F32, result, ordinary=True, exact=data.exact)


def recurrent_sizes() -> Iterator[Case]:
    for operator in groups.RECURRENT:
        for hidden, steps in ((1, 1), (3, 8), (16, 2), (17, 5), (33, 2), (64, 4)):
            result = recurrent(
                operator, ordinary_data(operator, F32), batch=2, width=5, hidden=hidden, steps=steps
            )
            yield case(spell("variants", hidden=hidden), F32, result)


def model_shapes() -> Iterator[Case]:
    for dtype in FLOATS:
        for name, (rows, depth, columns) in _MODEL_PRODUCTS.items():
            data = exact_data("matmul", dtype, depth)
            result = call("matmul", data.x(rows, depth), Operand((depth, columns), data.rest, constant=True))
            yield case(f"variants-{name}", dtype, result, ordinary=True, exact=data.exact)
        for name, (side, window, stride, count, channels) in _MODEL_CONVOLUTIONS.items():
            data = exact_data("conv2d", dtype, window * window * channels[0])
            result = convolution(
                "conv2d", data, plane=(side, side), window=(window, window), channels=channels, groups=count
            ).but(strides=(stride, stride), padding=(window // 2 * (window % 2),) * 4)
            yield case(f"variants-{name}", dtype, result, ordinary=True, exact=data.exact)
    for operator, dtype in typed(_MODEL_ROWS, FLOATS):
        for shape in _MODEL_ROWS[operator]:
            yield shape_case(spell("variants-model", shape), operator, dtype, shape)
