"""Short ways to build a case from arrays, and to ask the reference about it."""

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import output_count, resolve
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.reference.reference import expect
from opfarm_suites.tensor import DType

PREVIOUS = object()
"""As an operand: the first output of the call before."""


def op(operator, *operands, **options):
    return operator, operands, options


def case_of(*calls, **fields):
    """The outputs are those of the last call."""
    inputs, steps = {}, []

    def name(operand):
        if operand is PREVIOUS:
            return steps[-1].outputs[0]
        inputs[f"x{len(inputs)}"] = Tensor.of(np.asarray(operand))
        return f"x{len(inputs) - 1}"

    for operator, operands, options in calls:
        step = Step(
            operator=operator,
            inputs=tuple(map(name, operands)),
            named={key: name(value) for key, value in options.items() if isinstance(value, np.ndarray)},
            options={key: value for key, value in options.items() if not isinstance(value, np.ndarray)},
            outputs=(),
        )
        outputs = tuple(f"y{len(steps)}.{i}" for i in range(output_count(step)))
        steps.append(step.model_copy(update={"outputs": outputs}))
    names = {"id": "test", "operator": operator, "row": operator, "dtype": DType.FLOAT32}
    return Case(**names, inputs=inputs, steps=tuple(steps), outputs=outputs, **fields)


def expect_case(case):
    return expect(case, resolve(case), case.make_inputs())


def expected(*calls, **fields):
    return expect_case(case_of(*calls, **fields))[0]


def results(operator, *operands, **options):
    return [one.values for one in expect_case(case_of(op(operator, *operands, **options)))]


def result(operator, *operands, **options):
    (values,) = results(operator, *operands, **options)
    return values


def f32(*values):
    return np.array(values, np.float32)


def f16(*values):
    return np.array(values, np.float16)


def uniform(seed, *shape, low=-1.0, high=1.0, dtype=np.float32):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def small_integers(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def ulps(a, b):
    """The number of steps between floats, or the difference between integers."""
    if a.dtype.kind != "f":
        return np.asarray(abs(a.astype(object) - b.astype(object)), float)
    bits = [x.view(f"i{x.itemsize}").astype(np.int64) for x in (a, b)]
    ranks = [np.where(x < 0, -(x & (2 ** (8 * a.itemsize - 1) - 1)), x) for x in bits]
    return np.where(np.isnan(a) & np.isnan(b), 0, abs(ranks[0] - ranks[1]))


def outside(wanted, actual, allowance=Allowance.DEFAULT):
    """Where a result breaks one of the limits."""
    limit = wanted.limits[allowance]
    with np.errstate(all="ignore"):
        actual = np.asarray(actual, wanted.values.dtype)
        near = abs(actual.astype(float) - wanted.values.astype(float)) <= limit.absolute
    return ~((ulps(actual, wanted.values) <= limit.ulp) | near | np.isinf(limit.absolute))


def open_places(wanted):
    return [] if wanted.unspecified is None else np.flatnonzero(wanted.unspecified).tolist()
