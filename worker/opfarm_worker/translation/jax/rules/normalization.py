"""Normalizations, each of which is jax.nn.standardize with a scale and a bias."""

from collections.abc import Sequence

from opfarm_worker.translation.jax.expressions import spread
from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _standardized(call: SourceCall, x: Operand, statistics: str, axes: Sequence[int]) -> str:
    """The scale and the bias run along `axes`."""
    result = f"jax.nn.standardize({x}, {statistics}, epsilon={call.step.number('epsilon')})"
    for name, sign in (("scale", "*"), ("bias", "+")):
        if name in call.named:
            result += f" {sign} {spread(call.named[name], axes, len(x.shape))}"
    return result


def _batch(call: SourceCall, x: Operand, mean: Operand, variance: Operand) -> str:
    axes, rank = [call.step.integer("axis")], len(x.shape)
    statistics = f"mean={spread(mean, axes, rank)}, variance={spread(variance, axes, rank)}"
    return _standardized(call, x, statistics, axes)


def _instance(call: SourceCall, x: Operand) -> str:
    layout = call.step.text("layout")
    return _standardized(call, x, f"axis={layout.index('h'), layout.index('w')}", [layout.index("c")])


def _layer(call: SourceCall, x: Operand) -> str:
    axes = call.step.integers("axes")
    return _standardized(call, x, f"axis={axes}", axes)


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "layerNormalization": _layer,
}
