"""Reductions, and the other operators that work along an axis."""

from functools import partial

from opfarm_worker.translation.source import Operand, Rule, SourceCall

_REDUCTIONS = {
    "reduceL1": "jnp.sum(jnp.abs({x}), {over})",
    "reduceL2": "jnp.linalg.vector_norm({x}, {over})",
    "reduceLogSum": "jnp.log(jnp.sum({x}, {over}))",
    "reduceLogSumExp": "jax.nn.logsumexp({x}, {over})",
    "reduceMax": "jnp.max({x}, {over})",
    "reduceMean": "jnp.mean({x}, {over})",
    "reduceMin": "jnp.min({x}, {over})",
    "reduceProduct": "jnp.prod({x}, {over})",
    "reduceSum": "jnp.sum({x}, {over})",
    "reduceSumSquare": "jnp.sum(jnp.square({x}), {over})",
}


def _reduced(template: str, call: SourceCall, x: Operand) -> str:
    over = f"axis={call.step.integers('axes')}, keepdims={call.step.flag('keepDimensions')}"
    result = template.format(x=x, over=over)
    # JAX widens a sum or a product of integers to its default integer type.
    return result if x.dtype.is_float else f"{result}.astype(jnp.{x.dtype})"


def _position(function: str, call: SourceCall, x: Operand) -> str:
    axis, keep = call.step.integer("axis"), call.step.flag("keepDimensions")
    return f"jnp.{function}({x}, {axis}, keepdims={keep}).astype(jnp.{call.output.dtype})"


def _cumulative_sum(call: SourceCall, x: Operand) -> str:
    axis, backwards = call.step.integer("axis"), call.step.flag("reversed")
    terms = str(x)
    if call.step.flag("exclusive"):
        shift = (-1, 1, 0) if backwards else (1, -1, 0)
        widths = [shift if each == axis else (0, 0, 0) for each in range(len(x.shape))]
        terms = f"lax.pad({x}, np.zeros((), {x}.dtype), {widths})"
    return f"lax.cumsum({terms}, {axis}, reverse={backwards})"


RULES: dict[str, Rule] = {
    **{operator: partial(_reduced, template) for operator, template in _REDUCTIONS.items()},
    "argMax": partial(_position, "argmax"),
    "argMin": partial(_position, "argmin"),
    "cumulativeSum": _cumulative_sum,
    "softmax": lambda call, x: f"jax.nn.softmax({x}, {call.step.integer('axis')})",
}
