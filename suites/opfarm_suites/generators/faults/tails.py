"""`tails`: the remainder after whole vectors or tiles is dropped, or read from the wrong place."""

from collections.abc import Iterator
from itertools import product

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import (
    AXIAL,
    CONVOLUTIONS,
    EVERY,
    KERNELS,
    POOLS,
    main_type,
    names,
    typed,
)
from opfarm_suites.generators.notation.sampling import WINDOW_TERMS, exact_data, shape_case
from opfarm_suites.operators.calls import Call, call
from opfarm_suites.operators.samples import F32, Data, spell
from opfarm_suites.operators.webnn.convolution import convolution
from opfarm_suites.operators.webnn.normalization import offsets, variances
from opfarm_suites.operators.windows import arranged

_DENSE = (*range(1, 71), *(2**power + offset for power in range(7, 13) for offset in (-1, 0, 1)))
_SPARSE = (1, 2, 5, 7, 33, 63, 257)
_CHANNELS = (4, 7, 8, 9, 14, 16, 19, 33, 63)
_DENSE_ROWS = names("conv2d matmul reduceSum transpose")


def every_operator() -> Iterator[Case]:
    for operator, dtype in typed(EVERY):
        if dtype != main_type(operator):
            yield shape_case("tails-columns-67", operator, dtype, (3, 67))
            continue
        for length in _DENSE if operator in KERNELS else _SPARSE:
            yield shape_case(spell("tails-columns", length), operator, dtype, (3, length))
        for length in _DENSE if operator in _DENSE_ROWS else (17, 65):
            yield shape_case(
                spell("tails-rows", length), operator, dtype, (length, 3), 0 if operator in AXIAL else 1
            )


def inner_axes() -> Iterator[Case]:
    """The axes that a typical call keeps short."""
    for length in _DENSE:
        data = exact_data("matmul", F32, 5)
        result = call("matmul", data.x(3, 5), data.other(5, length))
        yield case(spell("tails-outputs", length), F32, result, ordinary=True, exact=data.exact)
        data = exact_data("conv2d", F32, 4 * max(length, 3))
        for name, channels in {"inputs": (length, 3), "outputs": (3, length)}.items():
            result = convolution("conv2d", data, plane=(3, 3), window=(2, 2), channels=channels)
            yield case(spell("tails", name, length), F32, result, ordinary=True, exact=data.exact)


def channels() -> Iterator[Case]:
    """Kernels that treat each channel alike run their vectors across channels, most of all in nhwc."""
    operators = (*CONVOLUTIONS, *POOLS, *names("batchNormalization instanceNormalization resample2d"))
    for operator, layout, count in product(operators, ("nchw", "nhwc"), _CHANNELS):
        data = exact_data(operator, F32, WINDOW_TERMS)
        result = _per_channel(operator, data, layout, count)
        yield case(spell("tails-channels", count, layout), F32, result, ordinary=True, exact=data.exact)


def _per_channel(operator: str, data: Data, layout: str, count: int) -> Call:
    x = data.x(*arranged((1, count, 4, 5), "nchw", layout))
    match operator:
        case _ if operator in POOLS:
            return call(operator, x, windowDimensions=(3, 3), layout=layout)
        case "batchNormalization":
            return call(operator, x, data.other(count), variances(count), axis=layout.index("c"))
        case "instanceNormalization":
            return call(operator, x, scale=data.other(count), bias=offsets(count), layout=layout)
        case "resample2d":
            return call(operator, x, mode="linear", scales=(2.0, 2.0), axes=tuple(map(layout.index, "hw")))
    return convolution(
        operator,
        data,
        plane=(4, 5),
        window=(3, 3),
        channels=(1, 1),
        groups=count,
        bias=True,
        input_layout=layout,
    )
