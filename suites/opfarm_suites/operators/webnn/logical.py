"""Comparisons, tests and logic. Each gives uint8 0 or 1, and reads any other value as true."""

import math
from functools import partial

import numpy as np

from opfarm_suites.cases.recipes import Planted
from opfarm_suites.operators.definition import ANY, Kind, Operator
from opfarm_suites.operators.samples import Data, Group, Samples, uniform, up_to, whole
from opfarm_suites.operators.shapes import broadcast_operands
from opfarm_suites.tensor import DType

_test = partial(
    Operator,
    kind=Kind.EXACT,
    arguments=("a",),
    elementwise=True,
    shape=broadcast_operands,
    result=lambda *_: DType.UINT8,
)
_few = partial(Samples, Data.all(whole(-2, 2)), integers=partial(up_to, 2))
_comparison = partial(_test, dtypes=ANY, arguments=("a", "b"), samples=_few(Group.COMPARISON))
_connective = partial(_test, dtypes=(DType.UINT8,), arguments=("a", "b"), samples=_few(Group.LOGIC))
_SOME_NOT_FINITE = Samples(
    Data.all(Planted(base=uniform(-5, 5), at=(0, 2, 5), values=(math.nan, math.inf, -math.inf), every=7))
)

FAMILY = (
    _comparison("equal", np.equal),
    _comparison("notEqual", np.not_equal),
    _comparison("greater", np.greater),
    _comparison("greaterOrEqual", np.greater_equal),
    _comparison("lesser", np.less),
    _comparison("lesserOrEqual", np.less_equal),
    _connective("logicalAnd", np.logical_and),
    _connective("logicalOr", np.logical_or),
    _connective("logicalXor", np.logical_xor),
    _test("logicalNot", np.logical_not, dtypes=(DType.UINT8,), samples=_few()),
    _test("isNaN", np.isnan, samples=_SOME_NOT_FINITE),
    _test("isInfinite", np.isinf, samples=_SOME_NOT_FINITE),
)
