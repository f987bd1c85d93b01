"""Finds a target's traits with a few small graphs, which any backend runs as it would a case.

Each experiment has few possible answers. Any other answer, or none, leaves its trait unknown.
A runtime that picks its kernels by size may compute large tensors in another way. No experiment is in
bfloat16, and float16's range ends that of its accumulator at 28 bits.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import TypeAlias

import numpy as np

from opfarm_results.records.traits import Arithmetic, MultiplyAdd, Subnormals, Traits
from opfarm_suites.dtypes import float_format
from opfarm_suites.graph import Graph, Option, Step
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import Array, DType, TensorType

Experiment: TypeAlias = tuple[Graph, Mapping[str, Array]]
RunExperiments: TypeAlias = Callable[[Sequence[Experiment]], Iterable[Mapping[str, Array]]]
"""Gives each experiment's outputs, and an empty mapping for one that did not run."""

_LARGE = 2.0**14
"""Twice this still fits float16, which some devices keep float32 in."""
_GAPS = (1, 4, 8, 16, 32, 64)
"""A vectorised dot product fuses only the terms that meet in one lane."""


def measure_traits(run: RunExperiments) -> Traits:
    single, half = _Experiments.of(DType.FLOAT32), _Experiments.of(DType.FLOAT16)
    experiments = [*single.graphs, *half.graphs]
    found = [_output(graph, arrays) for (graph, _), arrays in zip(experiments, run(experiments), strict=True)]
    count = len(single.graphs)
    return Traits(float32=single.read(*found[:count]), float16=half.read(*found[count:]))


@dataclass(frozen=True)
class _Experiments:
    near_one: Array
    """1 + 2^-k, for each k that the type holds."""
    small: Array
    """`_LARGE` times 2^-k, as far as float64's width or the type's normal range."""
    tiny: float
    """The least normal number."""
    epsilon: float
    """Rounding the square of 1 + epsilon to the type loses the square of epsilon."""
    graphs: tuple[Experiment, ...]

    @staticmethod
    @cache
    def of(dtype: DType) -> "_Experiments":
        layout = float_format(dtype.numpy)
        steps = 2.0 ** -np.arange(layout.mantissa + 1)
        tiny, epsilon = layout.smallest_normal, 2.0 ** -(layout.mantissa // 2 + 2)
        small = _LARGE * 2.0 ** -np.arange(54)
        small = small[small >= tiny]
        # Whatever the order of summing, in one of these the small term meets the large one first.
        sums = np.array([terms for term in small for terms in permutations((_LARGE, term, -_LARGE))])
        rows, columns = _dot_products(epsilon, 1 + steps, sums)
        graphs = (
            _experiment(dtype, "add", np.ones_like(steps), steps),
            _experiment(dtype, "mul", [*(1 + steps), tiny, tiny / 2], [*np.ones_like(steps), 0.5, 2]),
            _experiment(dtype, "matmul", rows, columns),
            _experiment(dtype, "reduceSum", sums, axes=(1,)),
        )
        return _Experiments(1 + steps, small, tiny, epsilon, graphs)

    def read(self, add: Array, mul: Array, matmul: Array, reduce_sum: Array) -> Arithmetic:
        squares, product, copies, sums = np.split(matmul, np.cumsum([len(_GAPS), 1, self.near_one.size]))
        kept = [_bits(got, self.near_one) for got in (add, mul[:-2], copies[:, 0])]
        summed = [_bits(got, self.small) for got in (reduce_sum, sums[:, 0])]
        # With fewer bits the device never sees epsilon.
        precise = kept[-1] == self.near_one.size - 1
        return Arithmetic(
            mantissa_bits=_fewest(kept),
            subnormals=self._subnormals(mul[-2:]) if kept[1] is not None else None,
            multiply_add=self._multiply_add(squares[:, 1], product[0, 2]) if precise else None,
            accumulator_bits=_fewest(summed),
        )

    def _subnormals(self, got: Array) -> Subnormals | None:
        right = got == (self.tiny / 2, self.tiny)
        if right.all():
            return Subnormals.KEPT
        return Subnormals.FLUSHED if (right | (got == 0)).all() else None

    def _multiply_add(self, squares: Array, product: float) -> MultiplyAdd | None:
        lost = self.epsilon**2
        if not np.isin(abs(np.append(squares, product)), (0, lost)).all():
            return None
        if squares.any():
            return MultiplyAdd.FUSED
        return MultiplyAdd.WIDER if product else MultiplyAdd.SEPARATE


def _dot_products(epsilon: float, near_one: Array, sums: Array) -> tuple[Array, Array]:
    """One matmul holds them all. With x = 1 + epsilon, its rows are, in order:

    x * x - x * x in column 1, which is 0 unless one product is rounded and the other is not;
    x * x - (1 + 2 * epsilon) in column 2, which is 0 if the product is rounded;
    and each of `near_one`, and the sum of each row of `sums`, in column 0.
    """
    x, length = 1 + epsilon, 2 * max(_GAPS)
    squares = [[x, *[0] * (gap - 1), -x] for gap in _GAPS]
    starts = [*squares, [x, -1], *near_one[:, np.newaxis], *sums]
    rows = np.zeros((len(starts), length))
    for row, start in zip(rows, starts, strict=True):
        row[: len(start)] = start
    columns = np.ones((length, 4))
    columns[:, 1] = x
    columns[:2, 2] = x, 1 + 2 * epsilon
    return rows, columns


def _experiment(dtype: DType, operator: str, *operands: object, **options: Option) -> Experiment:
    inputs = {name: np.array(values, dtype.numpy) for name, values in zip("ab", operands, strict=False)}
    types = {name: TensorType(dtype=dtype, shape=array.shape) for name, array in inputs.items()}
    step = Step(operator=operator, inputs=tuple(inputs), options=options, outputs=("y",))
    return resolve_steps(types, [step], step.outputs), inputs


def _output(graph: Graph, arrays: Mapping[str, Array]) -> Array:
    """All NaN where there is no answer, which no reading takes for one."""
    shape = graph.types["y"].shape
    with np.errstate(invalid="ignore"):
        answered = "y" in arrays and arrays["y"].shape == shape
        return arrays["y"].astype(np.float64) if answered else np.full(shape, np.nan)


def _bits(got: Array, wanted: Array) -> int | None:
    """The last k up to which `wanted[k]` came back exactly. `got` may hold several tries of each."""
    exact = (got.reshape(wanted.size, -1) == wanted[:, np.newaxis]).all(axis=1)
    bits = int(np.append(exact, False).argmin()) - 1
    return bits if bits > 0 and np.isfinite(got).all() else None


def _fewest(bits: Iterable[int | None]) -> int | None:
    return min((count for count in bits if count is not None), default=None)
