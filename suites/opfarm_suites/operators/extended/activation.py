"""The activation of a language model's feed-forward layers, and the logarithm of its probabilities."""

import math
from functools import partial

import numpy as np

from opfarm_suites.numerics.formulas import Floats, plain
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, call
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator, per_type, within
from opfarm_suites.operators.samples import Group, Samples, between, settings
from opfarm_suites.operators.shapes import HAS_AN_AXIS
from opfarm_suites.operators.webnn.activation import gated_side, sigmoid
from opfarm_suites.operators.webnn.reduction import log_sum_exp, total


def _log_softmax(x: Floats, axis: int) -> Floats:
    shifted: Floats = x - x.max(axis, keepdims=True)
    return shifted - log_sum_exp(shifted, (axis,))


def _log_softmax_formula(x: Floats, axis: int) -> Floats:
    shifted: Floats = x - plain(x).max(axis, keepdims=True)
    excess: Floats = np.log(total(np.exp(shifted), (axis,)))
    return shifted - excess


def _log_softmax_in_parts(x: Named, axis: int) -> Call:
    shifted = call("sub", x, call("reduceMax", x, axes=(axis,), keepDimensions=True))
    return call("sub", shifted, call("reduceLogSumExp", shifted, axes=(axis,), keepDimensions=True))


FAMILY = (
    Operator(
        "silu",
        lambda x: x * sigmoid(x),
        Kind.COMPOSITE,
        Budget(per_type(35, 11)),
        elementwise=True,
        decomposition=lambda x: call("mul", x, call("sigmoid", x)),
        unspecified=lambda x: x == -math.inf,
        precise=lambda mp, x: x / (1 + mp.exp(-x)),
        side=partial(gated_side, lambda mp, x: x * mp.sigmoid(x)),
        samples=Samples(between(-3, 3), Group.ACTIVATION | Group.OPEN_AT_EXTREMES),
        spellings=("onnx.Swish",),
    ),
    Operator(
        "logSoftmax",
        _log_softmax,
        Kind.COMPOSITE,
        Budget(lambda x, axis: 2 * x.shape[axis] + 20),
        arguments=("input", "axis"),
        parameters={"axis": parameters.axis()},
        ranks=HAS_AN_AXIS,
        decomposition=_log_softmax_in_parts,
        formula=_log_softmax_formula,
        # A row that is masked throughout, or that holds infinity, takes one limit from another.
        unspecified=lambda x, axis: np.broadcast_to(np.isinf(x.max(axis, keepdims=True)), x.shape),
        bounds=within(-math.inf, 0),
        examples=(Example((np.array([7, 7], "f"),), np.array([-0.69314718] * 2, "f"), {"axis": 0}),),
        samples=Samples(
            between(-1, 1),
            Group.AXIAL,
            decisive=2,
            variants=settings({"axis": 0}, {"axis": 1}, {"axis": 2}),
            twins={"axis": 0},
        ),
    ),
)
