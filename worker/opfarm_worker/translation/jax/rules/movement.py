"""Operators that move elements, by their positions or as another tensor tells them to.

WebNN clamps an index that is out of range, where JAX by default reads a filler and drops an update.
"""

from functools import partial
from itertools import accumulate

from opfarm_suites.tensor import DType, Shape
from opfarm_worker.translation.jax.expressions import scalar
from opfarm_worker.translation.source import Operand, Rule, SourceCall, template


def _concat(call: SourceCall, *parts: Operand) -> str:
    return f"jnp.concatenate([{', '.join(map(str, parts))}], {call.step.integer('axis')})"


def _split(call: SourceCall, x: Operand) -> list[str]:
    splits = call.step.options["splits"]
    cuts = splits if isinstance(splits, int) else list(accumulate(call.step.integers("splits")[:-1]))
    parts = call.let(f"jnp.split({x}, {cuts}, {call.step.integer('axis')})")
    return [f"{parts}[{index}]" for index in range(len(call.step.outputs))]


def _pad(call: SourceCall, x: Operand) -> str:
    step = call.step
    widths = list(zip(step.integers("beginningPadding"), step.integers("endingPadding"), strict=True))
    filling = {
        "constant": f"constant_values={scalar(step.number('value'), x)}",
        "edge": "mode='edge'",
        "reflection": "mode='reflect'",
    }
    return f"jnp.pad({x}, {widths or 0}, {filling[step.text('mode')]})"


def _slice(call: SourceCall, x: Operand) -> str:
    starts, sizes, strides = map(call.step.integers, ("starts", "sizes", "strides"))
    return f"lax.slice({x}, {starts}, {tuple(map(sum, zip(starts, sizes, strict=True)))}, {strides})"


def _triangular(call: SourceCall, x: Operand) -> str:
    """JAX adds the diagonal to an int32 index, so one that lies outside the matrix is brought to its edge."""
    rows, columns = x.shape[-2:]
    diagonal = min(max(call.step.integer("diagonal"), -rows), columns)
    return f"jnp.{'triu' if call.step.flag('upper') else 'tril'}({x}, {diagonal})"


def _narrowable(indices: Operand, sizes: int | Shape) -> str:
    """JAX casts indices to int32 before it clips them, so those of another type are clipped first."""
    if indices.dtype is DType.INT32:
        return str(indices)
    highest = f"np.array({sizes}, jnp.{indices.dtype})"
    return f"jnp.clip({indices}, {0 if indices.dtype is DType.UINT32 else f'-{highest}'}, {highest})"


def _along_axis(text: str, call: SourceCall, x: Operand, indices: Operand, *updates: Operand) -> str:
    axis = call.step.integer("axis")
    return text.format(x, _narrowable(indices, x.shape[axis]), *updates, axis=axis, skipped=":, " * axis)


def _by_coordinates(text: str, call: SourceCall, x: Operand, indices: Operand, *updates: Operand) -> str:
    coordinates = f"jnp.unstack({_narrowable(indices, x.shape[: indices.shape[-1]])}, axis=-1)"
    return text.format(x, coordinates, *updates)


RULES: dict[str, Rule] = {
    "concat": _concat,
    "expand": template("jnp.broadcast_to({0}, {newShape})"),
    # jnp.take would clip a negative index to 0, which is to count from the end.
    "gather": partial(_along_axis, "{0}.at[{skipped}{1}].get(mode='clip')"),
    "gatherElements": partial(_along_axis, "jnp.take_along_axis({0}, {1}, {axis}, mode='clip')"),
    "gatherND": partial(_by_coordinates, "{0}.at[{1}].get(mode='clip')"),
    "pad": _pad,
    "reshape": template("jnp.reshape({0}, {newShape})"),
    "reverse": template("jnp.flip({0}, {axes})"),
    "scatterElements": partial(
        _along_axis, "jnp.put_along_axis({0}, {1}, {2}, {axis}, inplace=False, mode='clip')"
    ),
    "scatterND": partial(_by_coordinates, "{0}.at[{1}].set({2}, mode='clip')"),
    "slice": _slice,
    "split": _split,
    "tile": template("jnp.tile({0}, {repetitions})"),
    "transpose": template("jnp.transpose({0}, {permutation})"),
    "triangular": _triangular,
}
