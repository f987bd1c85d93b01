"""Quantisation to uint8 over the input's own range, widened to hold 0. It also gives scale and zero point."""

import numpy as np

from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Floats
from opfarm_suites.operators.calls import Call, Named, call, reshape
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator
from opfarm_suites.operators.samples import Group, Samples, between
from opfarm_suites.tensor import Array, DType

_STEPS = 255


def _byte(x: Floats) -> Floats:
    return np.nan_to_num(x).clip(0, _STEPS)


def _quantized(x: Floats) -> list[Array]:
    """The integers are those of the scale as it is handed on, and of quotients in float32, as in ONNX."""
    lowest, highest = x.min(initial=0), x.max(initial=0)
    scale = np.array((highest - lowest) / _STEPS or 1.0)
    steps, below = (np.rint(np.divide(each, scale, dtype=np.float32)) for each in (x, -lowest))
    return [_byte(steps + _byte(below)), scale, _byte(below)]


def _formula(x: Approx) -> list[Approx]:
    lowest = x.through(lambda values: values.min(initial=0))
    width = x.through(lambda values: values.max(initial=0)) - lowest
    scale = width / _STEPS if width.value else x.lift(1.0)
    zero_point, steps = (-lowest / scale).through(np.rint), (x / scale).through(np.rint)
    # Both may be tipped the same way, so their errors add up in full.
    errors = [each.error for each in (steps, zero_point) if each.error is not None]
    result = Approx(steps.value + zero_point.value, np.asarray(sum(errors, 0.0)), x.arithmetic)
    return [result, scale, zero_point]


def _unspecified(x: Floats) -> list[Array]:
    """ONNX's formula gives nothing for a range that is not finite, and any scale fits an input of zeros."""
    no_range = ~np.isfinite(np.float32(x.max(initial=0) - x.min(initial=0)))
    return [np.asarray(each) for each in (no_range, no_range | ~x.any(), no_range)]


def _in_parts(x: Named) -> list[Call]:
    below = call("relu", call("neg", call("reduceMin", x)))
    width = call("add", call("relu", call("reduceMax", x)), below)
    # `linear` would multiply by the rounded reciprocal.
    steps = call("clamp", width, minValue=_STEPS, maxValue=_STEPS)
    scale = call(
        "where", call("equal", width, call("neg", width)), call("sign", steps), call("div", width, steps)
    )
    zero_point = call("cast", call("roundEven", call("div", below, scale)), dataType="uint8")
    ones = (1,) * len(x.shape)
    return [call("quantizeLinear", x, reshape(scale, *ones), reshape(zero_point, *ones)), scale, zero_point]


FAMILY = (
    Operator(
        "dynamicQuantizeLinear",
        _quantized,
        Kind.COMPOSITE,
        Budget(lambda x: 2),
        (DType.FLOAT32,),
        shape=lambda x: [x.shape, (), ()],
        result=lambda x: [DType.UINT8, x.dtype, DType.UINT8],
        count=lambda _: 3,
        decomposition=_in_parts,
        formula=_formula,
        unspecified=_unspecified,
        # The scale is 2, and the zero point 5.
        examples=(Example((np.array([-10, 0, 3, 5, 500], "f"),), np.array([0, 5, 7, 7, 255], "B")),),
        samples=Samples(between(-2, 5), Group.FINITE_ONLY, decisive=9),
    ),
)
