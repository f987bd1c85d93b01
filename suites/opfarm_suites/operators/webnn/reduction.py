"""Reductions, and the other operators that work along an axis."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opfarm_suites.cases.recipes import Planted
from opfarm_suites.dtypes import is_float
from opfarm_suites.numerics.approx import Approx, settled
from opfarm_suites.numerics.extremes import flush
from opfarm_suites.numerics.formulas import Floats, Value, norm, plain, summed
from opfarm_suites.numerics.summation import finite_part
from opfarm_suites.operators import parameters
from opfarm_suites.operators.definition import ANY, NOT_NEGATIVE, SUMMABLE, Budget, Kind, Operator, within
from opfarm_suites.operators.parameters import choice, every_axis, flag
from opfarm_suites.operators.samples import (
    POSITIVE_TERMS,
    Data,
    Group,
    Samples,
    between,
    is_signed,
    magnitudes,
    odd_terms,
    settings,
    whole,
)
from opfarm_suites.operators.shapes import HAS_AN_AXIS
from opfarm_suites.tensor import Array, DType, Shape, TensorType

Axes = tuple[int, ...]


def count(shape: Shape, axes: Axes) -> int:
    return math.prod(shape[axis] for axis in axes)


def sum_over(axes: Axes) -> Callable[[Array], Array]:
    return lambda x: x.sum(axes, keepdims=True)


def total(x: Value, axes: Axes) -> Value:
    return summed(sum_over(axes), x, terms=count(x.shape, axes))


def mean(x: Value, axes: Axes) -> Value:
    means: Value = total(x, axes) / count(x.shape, axes)
    return means


def _log_sum(x: Floats, axes: Axes) -> Floats:
    """Near 1 the logarithm is the sum's distance from 1, which the sum itself is too coarse to hold."""
    excess = summed(sum_over(axes), x, terms=count(x.shape, axes), plus=np.array(-1.0))
    return np.where(abs(excess) < 0.5, np.log1p(excess), np.log(total(x, axes)))


def _shift(x: Floats, axes: Axes) -> Floats:
    """What keeps exponentials in range: the largest element, where that is finite."""
    return finite_part(x.max(axes, keepdims=True))


def log_sum_exp(x: Floats, axes: Axes) -> Floats:
    shift = _shift(x, axes)
    largest = x == shift
    others = np.exp(np.where(largest, -math.inf, x - shift)).sum(axes, keepdims=True)
    excess: Floats = np.log1p(others + (largest.sum(axes, keepdims=True) - 1))
    return shift + excess


def _log_sum_exp_formula(x: Floats, axes: Axes) -> Floats:
    shift = _shift(plain(x), axes)
    excess: Floats = np.log(total(np.exp(x - shift), axes))
    return shift + excess


def _product(x: Array, axes: Axes) -> Array:
    product: Array = x.prod(axes, keepdims=True)
    if not is_float(x) or (in_range := (abs(product) > 1e-300) & (abs(product) < math.inf)).all():
        return product
    # Even float64 may have overflowed or underflowed on the way.
    size = np.exp2(np.log2(abs(x)).sum(axes, keepdims=True))
    return np.where(in_range, product, np.copysign(1, x).prod(axes, keepdims=True) * size)


def _product_formula(x: Approx, axes: Axes) -> Approx:
    arithmetic = x.arithmetic
    value, error = x.read()
    result = _product(value, axes)
    size = finite_part(abs(result))
    product = Approx(result, arithmetic.accumulation(size, count(x.shape, axes)), arithmetic)
    factors = finite_part(abs(value))
    if error is not None:
        product = product.loosened(settled(_product(factors + error, axes) - _product(factors, axes)))

    # In some order the large factors come first, or the small ones.
    large = np.maximum(factors, 1).prod(axes, keepdims=True)
    small = np.where(factors > 0, np.minimum(factors, 1), 1).prod(axes, keepdims=True)
    least, most = arithmetic.accumulator
    comes_back = (large > 1) | np.isinf(result)
    return product.opened((large > most) | ((small < least) & comes_back))


def softmax(x: Floats, axis: int) -> Floats:
    powers: Floats = np.exp(x - plain(x).max(axis, keepdims=True))
    return powers / total(powers, (axis,))


def _cumulative_sum(x: Array, axis: int, exclusive: bool, reversed: bool) -> Array:
    way = -1 if reversed else 1

    def running(terms: Array) -> Array:
        terms = np.moveaxis(terms, axis, 0)[::way]
        if exclusive:
            terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
        return np.moveaxis(terms.cumsum(0)[::way], 0, axis)

    return summed(running, x, terms=x.shape[axis])


def _reduced_shape(x: TensorType, axes: Axes, keep_dimensions: bool) -> Shape:
    if keep_dimensions:
        return tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return tuple(size for axis, size in enumerate(x.shape) if axis not in axes)


def _per_term(each: int, besides: int = 0) -> Budget:
    return Budget(lambda x, axes: each * count(x.shape, axes) + besides)


def _few_factors(dtype: DType, terms: int) -> Data:
    units = whole(-1 if is_signed(dtype) else 1, 1, 2)
    return Data.all(Planted(base=units, at=(1, 6, 12, 29), values=(2, 3, 2, 3)))


_REDUCES = Group.REDUCTION | Group.AXIAL
_samples = partial(
    Samples,
    groups=_REDUCES,
    ordinary_shape=(1024, 24),
    variants=settings({}, {"axes": ()}, {"axes": (2, 0)}, {"axes": (1,), "keepDimensions": True}),
    twins={"axes": (0,)},
)
_reduction = partial(
    Operator,
    kind=Kind.COMPOSITE,
    parameters={"axes": parameters.axes(every_axis), "keepDimensions": flag(False)},
    shape=_reduced_shape,
)
_along = partial(Operator, arguments=("input", "axis"), ranks=HAS_AN_AXIS)
_sum = partial(_reduction, dtypes=SUMMABLE, one_sum=True, samples=_samples(exact=odd_terms))


def extreme(pick: Callable[[Array], Array], x: Array) -> Array:
    """A maximum or minimum with -0 below 0, as in IEEE 754. numpy's choice depends on the processor."""
    result = pick(x)
    return result if not is_float(x) or result.all() else np.copysign(result, pick(np.copysign(1, x)))


def _extreme(name: str, pick: Callable[..., Array], way: int, spellings: tuple[str, ...]) -> Operator:
    return _reduction(
        name,
        lambda x, axes: extreme(lambda values: pick(values, axes), x),
        kind=Kind.EXACT,
        dtypes=ANY,
        formula=lambda x, axes: x.through(lambda values: pick(values, axes)),
        unspecified=lambda x, axes: np.isnan(x).any(axes),
        samples=_samples(groups=_REDUCES | Group.OPEN_AT_NAN, decisive=way * 1000),
        spellings=spellings,
    )


def _position(name: str, find: Callable[..., Array], pick: Callable[..., Array], way: int) -> Operator:
    def tied(x: Array, axis: int) -> Array:
        """A NaN equals nothing, so it counts as no winner at all."""
        return np.asarray((x == pick(x, axis, keepdims=True)).sum(axis) != 1)

    def contenders(x: Array, axis: int) -> tuple[Array, Array]:
        """The first and last of a tie, which a flush may widen. In any other row, the whole axis."""
        flushed = flush(x)
        winners = (flushed == pick(flushed, axis, keepdims=True)) | np.expand_dims(~tied(x, axis), axis)
        return winners.argmax(axis), x.shape[axis] - 1 - np.flip(winners, axis).argmax(axis)

    def formula(x: Approx, axis: int) -> Approx:
        value, error = x.read()
        position = Approx(find(value, axis), None, x.arithmetic)
        if error is None:
            return position
        close = way * value + error >= (way * value - error).max(axis, keepdims=True)
        first, last = close.argmax(axis), x.shape[axis] - 1 - np.flip(close, axis).argmax(axis)
        reach = np.asarray(np.maximum(position.value - first, last - position.value), np.float64)
        return position.loosened(reach).opened(np.asarray(~(error < math.inf).all(axis)))

    return _along(
        name,
        lambda x, axis: find(x, axis),
        Kind.EXACT,
        dtypes=ANY,
        parameters={
            "axis": parameters.axis(),
            "keepDimensions": flag(False),
            "outputDataType": choice("int32", "int64"),
        },
        shape=lambda x, axis, keep_dimensions: _reduced_shape(x, (axis,), keep_dimensions),
        result=lambda x, output_data_type: DType(output_data_type),
        formula=formula,
        unspecified=tied,
        candidates=contenders,
        samples=_samples(
            groups=Group.SEARCH | Group.AXIAL,
            decisive=way * 1000,
            variants=settings(
                {"axis": 0}, {"axis": 1, "keepDimensions": True}, {"axis": 2, "outputDataType": "int64"}
            ),
            twins={"axis": 0},
        ),
    )


FAMILY = (
    _sum(
        "reduceSum",
        total,
        budget=_per_term(1),
        samples=_samples(POSITIVE_TERMS, groups=_REDUCES | Group.OPEN_AT_EXTREMES, exact=odd_terms),
        spellings=("torch.sum",),
    ),
    _reduction(
        "reduceMean",
        mean,
        budget=_per_term(1, 2),
        samples=_samples(POSITIVE_TERMS, decisive=64),
        spellings=("torch.mean",),
    ),
    _sum("reduceL1", lambda x, axes: total(abs(x), axes), budget=_per_term(1), bounds=NOT_NEGATIVE),
    _reduction(
        "reduceL2",
        lambda x, axes: norm(sum_over(axes), x, terms=count(x.shape, axes)),
        budget=_per_term(2, 2),
        bounds=NOT_NEGATIVE,
        samples=_samples(decisive=64),
    ),
    _sum(
        "reduceSumSquare",
        lambda x, axes: summed(lambda a, b: sum_over(axes)(a * b), x, x, terms=count(x.shape, axes)),
        budget=_per_term(2),
        bounds=NOT_NEGATIVE,
    ),
    _reduction(
        "reduceLogSum",
        _log_sum,
        budget=_per_term(1, 18),
        formula=lambda x, axes: np.log(total(x, axes)),
        samples=_samples(between(1.5, 5), decisive=64),
    ),
    _reduction(
        "reduceLogSumExp",
        log_sum_exp,
        budget=_per_term(2, 18),
        formula=_log_sum_exp_formula,
        samples=_samples(between(1.5, 5), decisive=6),
        spellings=("torch.logsumexp",),
    ),
    _reduction(
        "reduceProduct",
        _product,
        budget=_per_term(1),
        dtypes=SUMMABLE,
        formula=_product_formula,
        samples=_samples(
            Data.all(magnitudes(0.7, 1.4)),
            integers=lambda dtype: Data.all(whole(-7 if is_signed(dtype) else 1, 7, 2)),
            exact=_few_factors,
            decisive=5,
            ordinary_shape=(1024, 8),
        ),
        spellings=("onnx.ReduceProd", "torch.prod"),
    ),
    _extreme("reduceMax", np.max, 1, spellings=("torch.max", "torch.amax")),
    _extreme("reduceMin", np.min, -1, spellings=("torch.min", "torch.amin")),
    _position("argMax", np.argmax, np.max, 1),
    _position("argMin", np.argmin, np.min, -1),
    _along(
        "cumulativeSum",
        _cumulative_sum,
        Kind.COMPOSITE,
        Budget(lambda x, axis: x.shape[axis] - 1 if x.dtype.is_float else 0, in_graphs=False),
        SUMMABLE,
        parameters={"axis": parameters.axis(), "exclusive": flag(False), "reversed": flag(False)},
        one_sum=True,
        samples=Samples(
            POSITIVE_TERMS,
            Group.AXIAL | Group.OPEN_AT_EXTREMES,
            exact=odd_terms,
            variants=settings(
                {"axis": 0},
                {"axis": 1, "exclusive": True},
                {"axis": 1, "reversed": True},
                {"axis": 2, "exclusive": True, "reversed": True},
            ),
            twins={"axis": 0, "exclusive": True, "reversed": True},
        ),
        spellings=("onnx.CumSum", "torch.cumsum"),
    ),
    _along(
        "softmax",
        softmax,
        Kind.COMPOSITE,
        Budget(lambda x, axis: 3 * x.shape[axis] + 3),
        parameters={"axis": parameters.axis()},
        # A row that is masked throughout, or that holds infinity, divides one limit by another.
        unspecified=lambda x, axis: np.broadcast_to(np.isinf(x.max(axis, keepdims=True)), x.shape),
        bounds=within(0, 1),
        samples=Samples(
            between(-3, 3),
            Group.AXIAL,
            decisive=6,
            variants=settings({"axis": 0}, {"axis": 1}, {"axis": 2}),
            twins={"axis": 0},
        ),
    ),
)
