"""Three operators that opfarm lacks. `test_one_file.py` drops this file into a copy of the package."""

import numpy as np

from opfarm_suites.numerics.formulas import Floats
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, call
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator, per_type
from opfarm_suites.operators.samples import Group, Samples, between, settings
from opfarm_suites.operators.shapes import HAS_AN_AXIS
from opfarm_suites.operators.webnn.reduction import Axes, softmax, total


def _softmin(x: Floats, axis: int) -> Floats:
    return softmax(-x, axis)


def _l2(x: Floats, axes: Axes, epsilon: float) -> Floats:
    return x / np.sqrt(total(x * x, axes) + epsilon)


def _l2_in_parts(x: Named, axes: Axes, epsilon: float) -> Call:
    squares = call("reduceSumSquare", x, axes=axes, keepDimensions=True)
    return call("div", x, call("sqrt", call("linear", squares, beta=epsilon)))


FAMILY = (
    Operator(
        "mish",
        lambda x: x * np.tanh(np.log1p(np.exp(x))),
        Kind.COMPOSITE,
        Budget(per_type(35, 35)),
        elementwise=True,
        decomposition=lambda x: call("mul", x, call("tanh", call("softplus", x))),
        unspecified=lambda x: x == -np.inf,
        precise=lambda mp, x: x * mp.tanh(mp.log1p(mp.exp(x))),
        samples=Samples(groups=Group.ACTIVATION | Group.OPEN_AT_EXTREMES),
    ),
    Operator(
        "softmin",
        _softmin,
        Kind.COMPOSITE,
        Budget(lambda x, axis: 3 * x.shape[axis] + 3),
        arguments=("input", "axis"),
        parameters={"axis": parameters.axis()},
        ranks=HAS_AN_AXIS,
        decomposition=lambda x, axis: call("softmax", call("neg", x), axis=axis),
        examples=(Example((np.float32([7, 7]),), np.float32([0.5, 0.5]), {"axis": 0}),),
        samples=Samples(
            between(-3, 3), Group.AXIAL, decisive=-6, variants=settings({"axis": 0}), twins={"axis": 0}
        ),
    ),
    Operator(
        "l2Normalization",
        _l2,
        Kind.COMPOSITE,
        Budget(per_type(14, 30)),
        parameters={"axes": parameters.axes(parameters.every_axis), "epsilon": parameters.double(1e-5)},
        decomposition=_l2_in_parts,
        examples=(Example((np.float32([2, -3]),), np.float32([0.5, -0.75]), {"epsilon": 3}),),
        samples=Samples(
            groups=Group.AXIAL | Group.NORMALIZATION,
            variants=settings({"axes": (2, 0)}, {"epsilon": 0.25}),
            twins={"epsilon": 0.5},
        ),
    ),
)
