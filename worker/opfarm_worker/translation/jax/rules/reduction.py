"""Reductions, and the other operators that work along an axis."""

from functools import partial

from opfarm_worker.translation.jax.expressions import typed, wide
from opfarm_worker.translation.source import Operand, Rule, SourceCall, template

_REDUCTIONS = {
    "reduceL1": "jnp.sum(jnp.abs({x}), {over})",
    "reduceL2": "jnp.linalg.vector_norm({x}, {over})",
    "reduceLogSum": "jnp.log(jnp.sum({wide}, {over}))",
    "reduceLogSumExp": "jax.nn.logsumexp({x}, {over})",
    "reduceMax": "jnp.max({x}, {over})",
    "reduceMean": "jnp.mean({x}, {over})",
    "reduceMin": "jnp.min({x}, {over})",
    "reduceProduct": "jnp.prod({x}, {over})",
    "reduceSum": "jnp.sum({x}, {over})",
    "reduceSumSquare": "jnp.sum(jnp.square({wide}), {over})",
}


def _reduced(text: str, call: SourceCall, x: Operand) -> str:
    over = f"axis={call.step.integers('axes')}, keepdims={call.step.flag('keepDimensions')}"
    return typed(call, text.format(x=x, wide=wide(x), over=over))


def _top(call: SourceCall, x: Operand) -> list[str]:
    """lax.top_k finds only the largest. Negation would leave the lowest integer of a type the lowest."""
    step = call.step
    sign = "" if step.flag("largest") else "-" if x.dtype.is_float else "~"
    values, indices = call.body.assign(
        f"lax.top_k({sign}{x}, {step.integer('k')}, axis={step.integer('axis')})", 2
    )
    return [f"{sign}{values}", f"{indices}.astype(jnp.{step.text('outputDataType')})"]


def _cumulative_sum(call: SourceCall, x: Operand) -> str:
    axis, backwards = call.step.integer("axis"), call.step.flag("reversed")
    terms = str(x)
    if call.step.flag("exclusive"):
        shift = (-1, 1, 0) if backwards else (1, -1, 0)
        widths = [shift if each == axis else (0, 0, 0) for each in range(len(x.shape))]
        terms = f"lax.pad({x}, np.zeros((), {x}.dtype), {widths})"
    return f"lax.cumsum({terms}, {axis}, reverse={backwards})"


RULES: dict[str, Rule] = {
    **{operator: partial(_reduced, text) for operator, text in _REDUCTIONS.items()},
    "argMax": template("jnp.argmax({0}, {axis}, keepdims={keepDimensions}).astype(jnp.{outputDataType})"),
    "argMin": template("jnp.argmin({0}, {axis}, keepdims={keepDimensions}).astype(jnp.{outputDataType})"),
    "cumulativeSum": _cumulative_sum,
    "logSoftmax": template("jax.nn.log_softmax({0}, {axis})"),
    "softmax": template("jax.nn.softmax({0}, {axis})"),
    "topK": _top,
}
