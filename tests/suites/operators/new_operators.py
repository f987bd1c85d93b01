"""Three operators that opfarm lacks. `test_one_file.py` drops this file into a copy of the package."""

import numpy as np

from opfarm_suites.numerics.formulas import Floats, plain
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, call
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator, per_type
from opfarm_suites.operators.samples import Group, Samples, between, settings
from opfarm_suites.operators.shapes import HAS_AN_AXIS
from opfarm_suites.operators.webnn.activation import sigmoid
from opfarm_suites.operators.webnn.reduction import Axes, mean, total


def _log_softmax(x: Floats, axis: int) -> Floats:
    shifted = x - plain(x).max(axis, keepdims=True)
    return shifted - np.log(total(np.exp(shifted), (axis,)))


def _log_softmax_in_parts(x: Named, axis: int) -> Call:
    shifted = call("sub", x, call("reduceMax", x, axes=(axis,), keepDimensions=True))
    return call("sub", shifted, call("reduceLogSum", call("exp", shifted), axes=(axis,), keepDimensions=True))


def _rms(x: Floats, axes: Axes, epsilon: float) -> Floats:
    return x / np.sqrt(mean(x * x, axes) + epsilon)


def _rms_in_parts(x: Named, axes: Axes, epsilon: float) -> Call:
    mean_square = call("reduceMean", call("mul", x, x), axes=axes, keepDimensions=True)
    return call("div", x, call("sqrt", call("linear", mean_square, beta=epsilon)))


FAMILY = (
    Operator(
        "silu",
        lambda x: x * sigmoid(x),
        Kind.COMPOSITE,
        Budget(per_type(35, 11)),
        elementwise=True,
        decomposition=lambda x: call("mul", x, call("sigmoid", x)),
        unspecified=lambda x: x == -np.inf,
        precise=lambda mp, x: x / (1 + mp.exp(-x)),
        samples=Samples(groups=Group.ACTIVATION | Group.OPEN_AT_EXTREMES),
    ),
    Operator(
        "logSoftmax",
        _log_softmax,
        Kind.COMPOSITE,
        Budget(lambda x, axis: x.shape[axis] + 20),
        arguments=("input", "axis"),
        parameters={"axis": parameters.axis()},
        ranks=HAS_AN_AXIS,
        decomposition=_log_softmax_in_parts,
        examples=(Example((np.float32([7, 7]),), np.float32([-0.69314718, -0.69314718]), {"axis": 0}),),
        samples=Samples(
            between(-3, 3), Group.AXIAL, decisive=6, variants=settings({"axis": 0}), twins={"axis": 0}
        ),
    ),
    Operator(
        "rmsNormalization",
        _rms,
        Kind.COMPOSITE,
        Budget(per_type(14, 30)),
        parameters={"axes": parameters.axes(parameters.every_axis), "epsilon": parameters.double(1e-5)},
        decomposition=_rms_in_parts,
        examples=(Example((np.float32([1, -5]),), np.float32([0.25, -1.25]), {"epsilon": 3}),),
        samples=Samples(
            groups=Group.AXIAL | Group.NORMALIZATION,
            variants=settings({"axes": (2, 0)}, {"epsilon": 0.25}),
            twins={"epsilon": 0.5},
        ),
    ),
)
