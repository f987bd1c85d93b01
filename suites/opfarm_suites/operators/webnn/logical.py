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
    _comparison("equal", np.equal, spellings=("torch.eq",)),
    _comparison("notEqual", np.not_equal, spellings=("torch.ne",)),
    _comparison("greater", np.greater, spellings=("torch.gt",)),
    _comparison("greaterOrEqual", np.greater_equal, spellings=("torch.ge", "torch.greater_equal")),
    _comparison("lesser", np.less, spellings=("onnx.Less", "torch.lt", "torch.less")),
    _comparison(
        "lesserOrEqual", np.less_equal, spellings=("onnx.LessOrEqual", "torch.le", "torch.less_equal")
    ),
    _connective("logicalAnd", np.logical_and, spellings=("onnx.And",)),
    _connective("logicalOr", np.logical_or, spellings=("onnx.Or",)),
    _connective("logicalXor", np.logical_xor, spellings=("onnx.Xor",)),
    _test("logicalNot", np.logical_not, dtypes=(DType.UINT8,), samples=_few(), spellings=("onnx.Not",)),
    _test("isNaN", np.isnan, samples=_SOME_NOT_FINITE),
    _test("isInfinite", np.isinf, samples=_SOME_NOT_FINITE, spellings=("onnx.IsInf", "torch.isinf")),
)
