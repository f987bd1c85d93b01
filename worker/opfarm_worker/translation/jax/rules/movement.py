"""Operators that move elements, by their positions or as another tensor tells them to.

WebNN clamps an index that is out of range, where JAX by default reads a filler and drops an update.
"""

from itertools import accumulate

from opfarm_worker.translation.jax.rules.elementwise import scalar
from opfarm_worker.translation.source import Operand, Rule, SourceCall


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
    """JAX adds the diagonal to an int32 index, and one that lies outside the matrix says no more than its edge."""
    rows, columns = x.shape[-2:]
    diagonal = min(max(call.step.integer("diagonal"), -rows), columns)
    return f"jnp.{'triu' if call.step.flag('upper') else 'tril'}({x}, {diagonal})"


def _gather(call: SourceCall, x: Operand, indices: Operand) -> str:
    """jnp.take would clip a negative index to 0, which is to count from the end."""
    return f"{x}.at[{':, ' * call.step.integer('axis')}{indices}].get(mode='clip')"


def _gather_elements(call: SourceCall, x: Operand, indices: Operand) -> str:
    return f"jnp.take_along_axis({x}, {indices}, {call.step.integer('axis')}, mode='clip')"


def _scatter_elements(call: SourceCall, x: Operand, indices: Operand, updates: Operand) -> str:
    axis = call.step.integer("axis")
    return f"jnp.put_along_axis({x}, {indices}, {updates}, {axis}, inplace=False, mode='clip')"


def _slices(x: Operand, indices: Operand) -> str:
    return f"{x}.at[jnp.unstack({indices}, axis=-1)]"


RULES: dict[str, Rule] = {
    "concat": _concat,
    "expand": lambda call, x: f"jnp.broadcast_to({x}, {call.shape})",
    "gather": _gather,
    "gatherElements": _gather_elements,
    "gatherND": lambda call, x, indices: f"{_slices(x, indices)}.get(mode='clip')",
    "pad": _pad,
    "reshape": lambda call, x: f"jnp.reshape({x}, {call.shape})",
    "reverse": lambda call, x: f"jnp.flip({x}, {call.step.integers('axes')})",
    "scatterElements": _scatter_elements,
    "scatterND": lambda call, x, indices, updates: f"{_slices(x, indices)}.set({updates}, mode='clip')",
    "slice": _slice,
    "split": _split,
    "tile": lambda call, x: f"jnp.tile({x}, {call.step.integers('repetitions')})",
    "transpose": lambda call, x: f"jnp.transpose({x}, {call.step.integers('permutation')})",
    "triangular": _triangular,
}
