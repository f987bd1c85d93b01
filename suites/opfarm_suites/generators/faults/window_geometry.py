"""`window`: padding, stride, dilation, groups, layout and rounding interact.

Sides, strides, dilations and the four pads all differ, so that no two can be confused unnoticed.
"""

from collections.abc import Iterator
from itertools import product

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.covering import three_way
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import POOLS
from opfarm_suites.generators.notation.sampling import exact_data
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.samples import BF16, F32, spell
from opfarm_suites.operators.webnn.convolution import FILTER_LAYOUTS, convolution
from opfarm_suites.operators.windows import arranged

_PLANE = (9, 12)
_WINDOWS = ((1, 1), (3, 3), (1, 4), (3, 2), (4, 5))
_PADDINGS = ((0, 0, 0, 0), (1, 1, 1, 1), (0, 1, 0, 1), (1, 2, 3, 0))
_STEPS = ((1, 1), (2, 2), (2, 3), (3, 1))
_DILATIONS = ((1, 1), (2, 2), (1, 2))
_LAYOUTS = ("nchw", "nhwc")
# Groups, and a group's channels in and out: dense, grouped, depthwise, and depthwise with a multiplier.
_GROUPINGS = ((1, (3, 2)), (2, (2, 3)), (4, (1, 1)), (3, (1, 2)))


def convolutions() -> Iterator[Case]:
    for operator, filters in FILTER_LAYOUTS.items():
        factors = (_WINDOWS, _PADDINGS, _STEPS, _DILATIONS, _GROUPINGS, _LAYOUTS, filters)
        rows = list(three_way(*map(len, factors), 2))
        # Geometry is seldom written anew for a type, so bfloat16 gets a sample.
        for dtype, (w, p, s, d, g, i, f, bias) in (*product([F32], rows), *product([BF16], rows[::8])):
            data = exact_data(operator, dtype, 4 * 5 * 3 + 1)
            groups, channels = _GROUPINGS[g]
            result = convolution(
                operator,
                data,
                plane=_PLANE,
                window=_WINDOWS[w],
                channels=channels,
                batch=2,
                groups=groups,
                bias=bool(bias),
                input_layout=_LAYOUTS[i],
                filter_layout=filters[f],
            ).but(padding=_PADDINGS[p], strides=_STEPS[s], dilations=_DILATIONS[d])
            geometry = spell(_WINDOWS[w], p=_PADDINGS[p], s=_STEPS[s], d=_DILATIONS[d], g=groups)
            variant = spell("window", geometry, _LAYOUTS[i], filters[f], *["bias"] * bias)
            yield case(variant, dtype, result, ordinary=True, exact=data.exact)


def pools() -> Iterator[Case]:
    roundings = ("floor", "ceil")
    for operator in POOLS:
        data = exact_data(operator, F32)
        # Libraries refuse a pad as wide as the window, which would leave a window with nothing in it.
        windows = ((2, 4), (3, 3), (1, 4), (3, 2), (4, 5))
        calls = {}
        for w, p, s, d, i, r in three_way(
            *map(len, (windows, _PADDINGS, _STEPS, _DILATIONS, _LAYOUTS, roundings))
        ):
            padding = tuple(min(pad, windows[w][side // 2] - 1) for side, pad in enumerate(_PADDINGS[p]))
            geometry = spell(windows[w], p=padding, s=_STEPS[s], d=_DILATIONS[d])
            calls[spell("window", geometry, _LAYOUTS[i], roundings[r])] = call(
                operator,
                data.x(*arranged((2, 3, *_PLANE), "nchw", _LAYOUTS[i])),
                windowDimensions=windows[w],
                padding=padding,
                strides=_STEPS[s],
                dilations=_DILATIONS[d],
                layout=_LAYOUTS[i],
                outputShapeRounding=roundings[r],
            )
        yield from (case(variant, F32, result, ordinary=True) for variant, result in calls.items())
