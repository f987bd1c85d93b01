"""Pieces of source that several rules need."""

from collections.abc import Sequence

from opfarm_suites.dtypes import format_of
from opfarm_suites.tensor import DType
from opfarm_worker.translation.source import Operand, SourceCall


def scalar(value: float, like: Operand) -> str:
    """A Python integer would have to fit JAX's default type, which has 32 bits and a sign."""
    return f"np.array({value}, jnp.{like.dtype})"


def wide(x: Operand) -> str:
    """For a formula that is ours and not JAX's: a narrow float as float32, so that no part overflows."""
    return f"{x}.astype(jnp.float32)" if x.dtype.is_float and x.dtype is not DType.FLOAT32 else str(x)


def typed(call: SourceCall, expression: str) -> str:
    """In the output's type, for a value that is float32 or JAX's default integer."""
    dtype = call.output.dtype
    return expression if dtype is DType.FLOAT32 else f"({expression}).astype(jnp.{dtype})"


def as_float8(call: SourceCall, expression: str) -> str:
    """JAX's conversion never saturates, so its users clip first."""
    limits = format_of(call.output.dtype.numpy)
    if call.step.flag("saturate"):
        expression = f"jnp.clip({expression}, {limits.lowest}, {limits.highest})"
    return typed(call, expression)


def spread(values: Operand, axes: Sequence[int], rank: int) -> str:
    """The values, whose axes stand for these axes of a tensor of that rank, lined up with that tensor."""
    order = tuple(sorted(range(len(axes)), key=axes.__getitem__))
    ordered = str(values) if list(axes) == sorted(axes) else f"{values}.transpose({order})"
    sizes = dict(zip(axes, values.shape, strict=True))
    return f"{ordered}.reshape({tuple(sizes.get(axis, 1) for axis in range(rank))})"
